"""ROS messages from our own values, for the node and for bags alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from uncert_seg_ros.geometry.clouds import cloud_fields
from uncert_seg_ros.odd.status import LEVELS
from uncert_seg_ros.perception.outputs import image_fields

Message = Any  # rclpy's or rosbags'


class Make(Protocol):
    def __call__(self, kind: str, /, **fields: object) -> Message:
        """`kind` is like "std_msgs/Bool". Long arrays are NumPy's."""


@dataclass(frozen=True)
class Messages:
    make: Make

    def time(self, nanoseconds: int) -> Message:
        seconds, rest = divmod(nanoseconds, 10**9)
        return self.make("builtin_interfaces/Time", sec=seconds, nanosec=rest)

    def header(self, nanoseconds: int, frame_id: str) -> Message:
        return self.make("std_msgs/Header", stamp=self.time(nanoseconds), frame_id=frame_id)

    def number(self, value: float) -> Message:
        return self.make("std_msgs/Float32", data=float(value))

    def image(self, pixels: np.ndarray, header: Message) -> Message:
        fields = image_fields(pixels)
        return self.make("sensor_msgs/Image", header=header, data=pixels.ravel(), **fields)

    def cloud(self, points: np.ndarray, header: Message) -> Message:
        fields = cloud_fields(points) | {"header": header, "data": points.view(np.uint8)}
        fields["fields"] = [self.make("sensor_msgs/PointField", **x) for x in fields["fields"]]
        return self.make("sensor_msgs/PointCloud2", **fields)

    def geometry(self, kind: str, *values: float) -> Message:
        """A Point, Vector3 or Quaternion."""
        fields = dict(zip("xyzw", map(float, values), strict=False))
        return self.make(f"geometry_msgs/{kind}", **fields)

    def grid(self, fields: Mapping[str, Any], nanoseconds: int) -> Message:
        x, y, heading = fields["origin"]
        turn = self.geometry("Quaternion", 0, 0, np.sin(heading / 2), np.cos(heading / 2))
        place = self.geometry("Point", x, y, 0)
        about = self.make(
            "nav_msgs/MapMetaData",
            map_load_time=self.time(nanoseconds),
            origin=self.make("geometry_msgs/Pose", position=place, orientation=turn),
            **{name: fields[name] for name in ("resolution", "width", "height")},
        )
        header = self.header(nanoseconds, fields["frame"])
        return self.make("nav_msgs/OccupancyGrid", header=header, info=about, data=fields["data"])

    def diagnostic(
        self, header: Message, name: str, state: str, values: Mapping[str, str]
    ) -> Message:
        pairs = [self.make("diagnostic_msgs/KeyValue", key=k, value=v) for k, v in values.items()]
        status = self.make(
            "diagnostic_msgs/DiagnosticStatus",
            level=LEVELS[state],
            name=name,
            message=state,
            hardware_id=header.frame_id,
            values=pairs,
        )
        return self.make("diagnostic_msgs/DiagnosticArray", header=header, status=[status])
