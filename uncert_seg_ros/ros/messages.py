"""Building ROS messages."""

import array
from collections.abc import Mapping
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from sensor_msgs.msg import Image, LaserScan, PointCloud2, PointField

from uncert_seg_ros.geometry.clouds import cloud_fields
from uncert_seg_ros.odd.status import LEVELS
from uncert_seg_ros.perception.outputs import image_fields


def with_data(message: Any, content: bytes | np.ndarray) -> Any:
    data = array.array("B")  # any other type is checked byte by byte on Humble
    data.frombytes(memoryview(content))  # type: ignore[arg-type]
    message.data = data
    return message


def image_message(pixels: np.ndarray, header: Any) -> Image:
    return with_data(Image(header=header, **image_fields(pixels)), pixels.ravel())


def cloud_message(points: np.ndarray, header: Any) -> PointCloud2:
    fields = cloud_fields(points)
    fields["fields"] = [PointField(**field) for field in fields["fields"]]
    return with_data(PointCloud2(header=header, **fields), points.view(np.uint8))


def scan_message(fields: Mapping[str, Any], header: Any) -> LaserScan:
    arrays = {name: array.array("f", fields[name].tobytes()) for name in ("ranges", "intensities")}
    return LaserScan(header=header, **{**fields, **arrays})


def diagnostic_message(
    header: Any, name: str, state: str, values: Mapping[str, str]
) -> DiagnosticArray:
    status = DiagnosticStatus(
        level=bytes([LEVELS[state]]),
        name=name,
        message=state,
        hardware_id=header.frame_id,
        values=[KeyValue(key=key, value=value) for key, value in values.items()],
    )
    return DiagnosticArray(header=header, status=[status])
