"""Building rclpy's messages."""

import array
from functools import cache
from importlib import import_module

import numpy as np

from uncert_seg_ros.pipeline.messages import Message, Messages


@cache
def message_type(kind: str) -> type:
    package, name = kind.split("/")
    found: type = getattr(import_module(f"{package}.msg"), name)
    return found


def _field(name: str, value: object) -> object:
    if isinstance(value, np.ndarray):  # any other type is checked item by item on Humble
        items = array.array(value.dtype.char)
        items.frombytes(np.ascontiguousarray(value).data.cast("B"))
        return items
    return bytes([value]) if name == "level" and isinstance(value, int) else value


def message(kind: str, /, **fields: object) -> Message:
    return message_type(kind)(**{name: _field(name, value) for name, value in fields.items()})


MESSAGES = Messages(message)
