"""A bag's camera as a Recording."""

import math
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import zstandard
from rosbags.typesys import Stores, get_typestore

from uncert_seg_ros.errors import InputError, one_line
from uncert_seg_ros.files import read_yaml
from uncert_seg_ros.perception.decoding import decode, is_depth, is_video
from uncert_seg_ros.perception.outputs import stamp_seconds
from uncert_seg_ros.perception.scaling import MAX_PIXELS
from uncert_seg_ros.recordings.bag_storage import (
    Topics,
    is_ros1,
    read_records,
    read_topics,
    storage_files,
)
from uncert_seg_ros.recordings.recording import Frame, Recording

_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_VIDEO_TYPES = ("FFMPEGPacket", "CompressedVideo")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MAX_MESSAGE_BYTES = 8 * MAX_PIXELS + 2**20


@cache
def typestore(ros1: bool = False) -> Any:
    """The image types are the same in every distribution, so a bag's own are never needed."""
    return get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)


class Bag:
    def __init__(self, path: Path) -> None:
        self.path, self.files, self.topics = path, storage_files(path), Topics()
        self.notes: list[str] = []
        for file in list(self.files):
            try:
                found = read_topics(file)
            except Exception as error:  # damage shows as any error of the storage libraries
                self.files.remove(file)
                self.notes.append(f"{file.name} cannot be read ({one_line(error)})")
                continue
            for name, (kind, count) in found.items():
                before = self.topics.get(name, (kind, 0))[1]
                self.topics[name] = (
                    kind,
                    None if before is None or count is None else before + count,
                )
        if not self.files:
            raise InputError(f"{path}: {'; '.join(self.notes)}")
        self.notes += self._missing_files()

    def _missing_files(self) -> list[str]:
        try:
            about = read_yaml(self.path / "metadata.yaml")["rosbag2_bagfile_information"]
            listed = [Path(name).name for name in about["relative_file_paths"]]
        except (OSError, InputError, KeyError, TypeError):
            return []  # the storage files alone are enough
        return [f"{name} is missing" for name in listed if not (self.path / name).exists()]

    def _deserialise(self, data: bytes, kind: str) -> Any:
        try:
            if is_ros1(self.path):
                return typestore(ros1=True).deserialize_ros1(data, kind)
            if data[:4] == _ZSTD_MAGIC:
                data = zstandard.ZstdDecompressor().stream_reader(data).read(_MAX_MESSAGE_BYTES)
            return typestore().deserialize_cdr(data, kind)
        except Exception as error:  # as above
            return InputError(f"the message is damaged ({one_line(error)})")

    def messages(self, topic: str) -> Iterator[tuple[float, Any]]:
        """(time of recording, message), with an InputError in place of a damaged message."""
        count, last = 0, math.nan
        for file in self.files:
            records = read_records(file, {topic})
            while True:
                try:
                    record = next(records, None)
                except Exception as error:  # as above
                    self.notes.append(
                        f"{file.name} is cut off or damaged ({one_line(error)}): "
                        f"reading stopped after {count} frames, at {last:.3f} s"
                    )
                    break
                if record is None:
                    break
                count, last = count + 1, record[1] * 1e-9
                yield last, self._deserialise(record[2], self.topics[topic][0])

    def _kind(self, topic: str) -> str:
        kind, count = self.topics[topic]
        if kind.endswith(_VIDEO_TYPES):
            return "video"
        if kind not in _IMAGE_TYPES or count == 0:
            return "other"
        first = next((m for _, m in self.messages(topic) if not isinstance(m, InputError)), None)
        if first is None:
            return "other"
        return "depth" if is_depth(first) else "video" if is_video(first) else "camera"

    def named(self, topic: str) -> str:
        for name in self.topics:
            if name.strip("/") == topic.strip("/"):
                return name
        raise InputError(f"{self.path} has no topic {topic}: it has {', '.join(self.topics)}")

    def camera_topic(self, wanted: str | None, excluded: str | None) -> str:
        names = [self.named(wanted)] if wanted else [t for t in self.topics if t != excluded]
        notes = list(self.notes)
        kinds = {name: self._kind(name) for name in names}
        cameras = [name for name in names if kinds[name] == "camera"]
        if len(cameras) == 1:
            self.notes[:] = notes  # the reading proper notes any damage again
            return cameras[0]
        if cameras:
            raise InputError(f"{self.path} has several cameras; give --topic: {', '.join(cameras)}")
        for name in names:
            if kinds[name] == "video":
                raise InputError(
                    f"{name} is H.264 or H.265 video, which is not decoded: play the bag through "
                    "`ros2 run image_transport republish` and record its raw or compressed output"
                )
        found = [f"{n} ({'depth' if kinds[n] == 'depth' else self.topics[n][0]})" for n in names]
        lack = f"has no camera images among: {', '.join(found) or 'no topics'}"
        raise InputError("; ".join([f"{self.path} {lack}", *self.notes]))


def _refuse(error: InputError) -> np.ndarray:
    raise error


def open_bag(
    path: Path, topic: str | None, channel_order: str, label_topic: str | None
) -> Recording:
    bag = Bag(path)
    camera = bag.camera_topic(topic, label_topic and bag.named(label_topic))

    def frames() -> Iterator[Frame]:
        for arrival, message in bag.messages(camera):
            if isinstance(message, InputError):
                yield Frame(math.nan, arrival, partial(_refuse, message))
            else:
                read, header = partial(decode, message, channel_order), message.header
                yield Frame(stamp_seconds(header.stamp), arrival, read, header=header)

    return Recording(path.resolve().name, frames, bag.topics[camera][1], camera, bag.notes)
