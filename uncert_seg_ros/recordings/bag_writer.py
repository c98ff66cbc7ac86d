"""Writing rosbag2 folders that Humble and Jazzy both play."""

from pathlib import Path
from typing import Any

from uncert_seg_ros.pipeline.messages import Message, Messages
from uncert_seg_ros.recordings.message_types import typestore
from uncert_seg_ros.support.errors import InputError


def message(kind: str, /, **fields: object) -> Message:
    return typestore().types[kind.replace("/", "/msg/")](**fields)


MESSAGES = Messages(message)
header, image_message = MESSAGES.header, MESSAGES.image


def check_bag_path(folder: Path) -> None:
    """The writer hands the path to SQLite as a URI, which would then name another file."""
    if set("?#%") & set(str(folder)):
        raise InputError("a bag cannot be written under a path with ?, # or %: name another folder")


class BagWriter:
    def __init__(self, folder: Path) -> None:
        from rosbags.rosbag2 import Writer  # it is slow to load, and most replays write no bag

        check_bag_path(folder)
        self._writer = Writer(folder, version=8)
        self._writer.open()
        self._connections: dict[str, Any] = {}

    def write(self, topic: str, seconds: float, content: Message) -> None:
        kind, store = content.__msgtype__, typestore()
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(topic, kind, typestore=store)
        data = store.serialize_cdr(content, kind)
        self._writer.write(self._connections[topic], round(seconds * 1e9), data)

    def close(self) -> None:
        self._writer.close()
