"""A bag's topics and messages, whatever files hold them."""

import itertools
import math
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from uncert_seg_ros.perception.outputs import stamp_seconds
from uncert_seg_ros.recordings.bag_storage import (
    Topic,
    Topics,
    Unpacker,
    is_compressed,
    read_records,
    read_topics,
    storage_files,
)
from uncert_seg_ros.recordings.message_types import deserialise
from uncert_seg_ros.support.errors import InputError, exhausted, one_line
from uncert_seg_ros.support.files import read_yaml

_READ_AHEAD = 8  # messages, among which a late one is still found
_MAX_LATENESS = 1.0  # seconds; a larger step back is a jump of the clock


def _damage(error: Exception) -> str:
    """Damage shows as any error of the storage libraries, but a full disk is none."""
    if exhausted(error) and not isinstance(error, MemoryError):  # a damaged length gives that
        raise error
    return one_line(error)


def _listed(path: Path) -> tuple[list[str], Topics]:
    """The files and topics that metadata.yaml names. The storage files alone are enough."""
    try:
        about = read_yaml(path / "metadata.yaml")["rosbag2_bagfile_information"]
        topics = {
            t["topic_metadata"]["name"]: Topic(t["topic_metadata"]["type"], t["message_count"])
            for t in about["topics_with_message_count"]
        }
        return [Path(name).name for name in about["relative_file_paths"]], topics
    except (OSError, InputError, KeyError, TypeError):
        return [], {}


class Bag:
    def __init__(self, path: Path) -> None:
        self.path, self.files, self._unpacked = path, storage_files(path), Unpacker()
        self.notes: list[str] = []
        names, self.topics = _listed(path)
        # Asking each compressed file would unpack it once more.
        if set(names) != {file.name for file in self.files if is_compressed(file)} or not names:
            self.topics = self._stored_topics()
        self.notes += [f"{name} is missing" for name in names if not (path / name).exists()]

    def _stored_topics(self) -> Topics:
        topics = Topics()
        for file in list(self.files):
            try:
                found = read_topics(self._unpacked(file))
            except Exception as error:
                self.files.remove(file)
                self.notes.append(f"{file.name} cannot be read ({_damage(error)})")
                continue
            for name, topic in found.items():
                before = topics[name].total if name in topics else 0
                total = None if before is None or topic.total is None else before + topic.total
                topics[name] = topic._replace(total=total)
        if not self.files:
            raise InputError(f"{self.path}: {'; '.join(self.notes)}")
        return topics

    def _message(self, data: bytes, topic: str) -> Any:
        try:
            return deserialise(data, self.topics[topic])
        except Exception as error:
            return InputError(f"the message is damaged ({_damage(error)})")

    def records(
        self, topics: Collection[str], notes: list[str]
    ) -> Iterator[tuple[str, float, Any]]:
        """(topic, time of recording, message), with an InputError in place of a damaged message."""
        count, last = 0, math.nan
        for file in self.files if topics else ():
            try:
                for topic, time, data in read_records(self._unpacked(file), topics):
                    count, last = count + 1, time / 1e9
                    yield topic, last, self._message(data, topic)
            except Exception as error:
                notes.append(
                    f"{file.name} is cut off or damaged ({_damage(error)}): "
                    f"reading stopped after {count} frames, at {last:.3f} s"
                )

    def messages(self, topic: str, notes: list[str] | None = None) -> Iterator[tuple[float, Any]]:
        found = self.records({topic}, self.notes if notes is None else notes)
        return ((time, message) for _, time, message in found)

    def sound_messages(self, topic: str, notes: list[str] | None = None) -> Iterator[Any]:
        found = self.messages(topic, [] if notes is None else notes)
        return (message for _, message in found if not isinstance(message, InputError))

    def named(self, topic: str, kinds: tuple[str, ...] = ("",)) -> str:
        """`kinds` are the endings of the types that it may carry."""
        for name, (kind, _, _) in self.topics.items():
            if name.strip("/") == topic.strip("/"):
                if not kind.endswith(kinds):
                    raise InputError(f"{name} carries {kind}, and no {kinds[0].strip('/')}")
                return name
        raise InputError(f"{self.path} has no topic {topic}: it has {', '.join(self.topics)}")


class Follower:
    """Another topic's message nearest to each of a rising run of stamps."""

    def __init__(self, bag: Bag, topic: str, kinds: tuple[str, ...]) -> None:
        topic = bag.named(topic, kinds)
        self._messages = ((stamp_seconds(m.header.stamp), m) for m in bag.sound_messages(topic))
        self._ahead: list[tuple[float, Any]] = []  # as they were recorded
        self._taken = 0

    def nearest(self, stamp: float, within: float = math.inf) -> Any:
        while True:
            self._ahead += itertools.islice(self._messages, _READ_AHEAD - len(self._ahead))
            if not self._ahead or math.isnan(stamp):
                return None
            gaps = [abs(own - stamp) for own, _ in self._ahead]
            ties = [place for place, gap in enumerate(gaps) if gap == min(gaps)]
            self._taken = place = ties[-1] if min(gaps) else ties[0]
            found, message = self._ahead[place]
            early = [x for x in self._ahead[:place] if found < x[0] <= found + _MAX_LATENESS]
            if len(early) == place:
                return message if gaps[place] <= within else None
            self._ahead[:place] = early

    def advance(self) -> None:
        """Past the message that `nearest` found last."""
        del self._ahead[self._taken : self._taken + 1]
