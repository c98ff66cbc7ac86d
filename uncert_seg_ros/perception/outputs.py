"""Fields of ROS messages, for the node and for bags alike."""

from types import SimpleNamespace
from typing import Any

import numpy as np


def image_fields(pixels: np.ndarray) -> dict[str, int | str]:
    """Those of a sensor_msgs/Image, less its header and data."""
    return {
        "height": pixels.shape[0],
        "width": pixels.shape[1],
        "encoding": "rgb8" if pixels.ndim == 3 else "mono8",
        "is_bigendian": 0,
        "step": pixels[0].size,
    }


def header_of(message: Any) -> Any:
    """A CompressedVideo has a header's fields, but no header."""
    if hasattr(message, "header"):
        return message.header
    return SimpleNamespace(stamp=message.timestamp, frame_id=message.frame_id)


def stamp_seconds(stamp: object) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)  # type: ignore[attr-defined]
