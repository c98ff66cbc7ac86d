"""The message types that bags are read with. They are the same in every distribution."""

from functools import cache
from typing import Any

import zstandard
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from uncert_seg_ros.perception.scaling import MAX_PIXELS
from uncert_seg_ros.recordings.bag_storage import Topic

VIDEO_TYPES = {
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": "std_msgs/Header header, int32 width, "
    "int32 height, string encoding, uint64 pts, uint8 flags, bool is_bigendian, uint8[] data",
    "foxglove_msgs/msg/CompressedVideo": "builtin_interfaces/Time timestamp, string frame_id, "
    "uint8[] data, string format",
}
CAMERA_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage", *VIDEO_TYPES)
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MAX_MESSAGE_BYTES = 8 * MAX_PIXELS + 2**20


@cache
def typestore(ros1: bool = False) -> Any:
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    for name, fields in VIDEO_TYPES.items():
        store.register(get_types_from_msg(fields.replace(", ", "\n"), name))
    return store


def deserialise(data: bytes, topic: Topic) -> Any:
    """Bytes after the last field are passed over: writers pad, and RealSense adds a number."""
    store = typestore(topic.is_ros1)
    definition = store.get_msgdef(topic.kind)
    if topic.is_ros1:
        return definition.deserialize_ros1(data, 0, definition.cls, store)[0]
    if data[:4] == _ZSTD_MAGIC:
        data = zstandard.ZstdDecompressor().stream_reader(data).read(_MAX_MESSAGE_BYTES)
    if data[:2] not in (b"\0\0", b"\0\1"):
        raise ValueError("it is not CDR")
    read = definition.deserialize_cdr_le if data[1] else definition.deserialize_cdr_be
    return read(memoryview(data)[4:], 0, definition.cls, store)[0]
