"""Raw messages from one storage file. None of this needs metadata.yaml or a finished index."""

import shutil
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import zstandard
from mcap.reader import SeekingReader
from mcap.records import Channel, Message, Schema
from mcap.stream_reader import StreamReader

from uncert_seg_ros.perception.image_files import IMAGE_SUFFIXES, natural_key
from uncert_seg_ros.recordings import ros1_storage
from uncert_seg_ros.recordings.cut_sqlite import CutDatabase

Record = tuple[str, int, bytes]  # topic, nanoseconds when recorded, payload


class Topic(NamedTuple):
    kind: str
    total: int | None  # of its messages, where that is known
    is_ros1: bool = False


Topics = dict[str, Topic]

_ENDINGS = (".db3", ".mcap", ".db3.zstd", ".mcap.zstd")
_MCAP_MAGIC = b"\x89MCAP0\r\n"


def is_ros1(path: Path) -> bool:
    return path.name.lower().endswith((".bag", ".bag.active"))


def storage_files(path: Path) -> list[Path]:
    if path.name == "metadata.yaml":
        path = path.parent
    if not path.is_dir():
        return [path] if is_ros1(path) or path.name.lower().endswith(_ENDINGS) else []
    files = [p for p in path.iterdir() if p.name[0] != "." and p.is_file()]
    found = [p for p in files if p.name.lower().endswith(_ENDINGS)]
    if not found and not any(p.suffix.lower() in IMAGE_SUFFIXES for p in files):
        found = [p for p in files if is_ros1(p) and not p.stem.endswith(".orig")]
    # A recorder that was killed while compressing leaves a file in both forms.
    return sorted((p for p in found if p.with_suffix("") not in found), key=natural_key)


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".zstd"


class Unpacker:
    """Keeps the last two files that it unpacked, which is all that a pass over a bag has open."""

    def __init__(self) -> None:
        self._folders: dict[Path, tempfile.TemporaryDirectory[str]] = {}

    def __call__(self, path: Path) -> Path:
        if not is_compressed(path):
            return path
        if path not in self._folders:
            for old in list(self._folders)[:-1]:
                self._folders.pop(old).cleanup()
            folder = tempfile.TemporaryDirectory()
            with zstandard.open(path) as source, Path(folder.name, path.stem).open("wb") as copy:
                shutil.copyfileobj(source, copy)
            self._folders[path] = folder
        return Path(self._folders[path].name, path.stem)


def _has_log(path: Path) -> bool:
    return Path(f"{path}-wal").exists()


def _database(path: Path) -> closing[sqlite3.Connection]:
    # A power loss leaves the last messages in the -wal file, which `immutable` would skip.
    mode = "mode=ro" if _has_log(path) else "immutable=1"
    database = sqlite3.connect(
        f"{path.resolve().as_uri()}?{mode}", uri=True, check_same_thread=False
    )
    database.execute("PRAGMA writable_schema = ON")  # opens a file shorter than its header says
    return closing(database)


def _sqlite_topics(path: Path) -> Topics:
    with _database(path) as database:
        topics = database.execute("SELECT id, name, type FROM topics").fetchall()
        counts = None
        with suppress(sqlite3.DatabaseError):
            counts = dict(database.execute("SELECT topic_id, COUNT(*) FROM messages GROUP BY 1"))
    return {n: Topic(kind, None if counts is None else counts.get(i, 0)) for i, n, kind in topics}


def _sqlite_records(path: Path, wanted: Collection[str]) -> Iterator[Record]:
    with _database(path) as database, path.open("rb") as file:
        names = {i: n for i, n in database.execute("SELECT id, name FROM topics") if n in wanted}
        cut = CutDatabase(file)
        query = "SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({}) ORDER BY "
        query += "id" if cut.is_cut else "timestamp, id"  # a cut takes the index of times first
        rows = (
            cut.messages(names)
            if cut.needs_salvage and not _has_log(path)
            else database.execute(query.format(",".join(map(str, names))))
        )
        for topic, time, data in rows:
            yield names[topic], time, data


def _mcap_is_whole(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(_MCAP_MAGIC)))
        return file.read() == _MCAP_MAGIC


def _mcap_topic(schema: Schema | None, total: int | None) -> Topic:
    package, _, name = (schema.name if schema else "").replace("/msg/", "/").partition("/")
    is_ros1 = schema is not None and schema.encoding == "ros1msg"
    return Topic(f"{package}/msg/{name}" if name else package, total, is_ros1)


def _mcap_topics(path: Path) -> Topics:
    with path.open("rb") as file:
        summary = SeekingReader(file).get_summary() if _mcap_is_whole(path) else None
        if summary and summary.statistics and summary.channels:
            counts = summary.statistics.channel_message_counts
            totals: Counter[str] = Counter()
            for index, channel in summary.channels.items():  # one for each publisher
                totals[channel.topic] += counts.get(index, 0)
            return {
                c.topic: _mcap_topic(summary.schemas[c.schema_id], totals[c.topic])
                for c in summary.channels.values()
                if c.schema_id
            }
        file.seek(0)
        schemas, topics = {}, Topics()
        try:
            for record in StreamReader(file).records:
                if isinstance(record, Schema):
                    schemas[record.id] = record
                elif isinstance(record, Channel):
                    topics[record.topic] = _mcap_topic(schemas.get(record.schema_id), None)
        except Exception:  # the cut is reported when the messages are read
            if not topics:
                raise
        return topics


def _mcap_records(path: Path, wanted: Collection[str]) -> Iterator[Record]:
    with path.open("rb") as file:
        reader = SeekingReader(file) if _mcap_is_whole(path) else None
        if reader and (summary := reader.get_summary()) and summary.chunk_indexes:
            for _, channel, message in reader.iter_messages(wanted, log_time_order=True):
                yield channel.topic, message.log_time, message.data
            return
        file.seek(0)
        names = {}
        for record in StreamReader(file).records:
            if isinstance(record, Channel) and record.topic in wanted:
                names[record.id] = record.topic
            elif isinstance(record, Message) and record.channel_id in names:
                yield names[record.channel_id], record.log_time, record.data


def read_topics(path: Path) -> Topics:
    if is_ros1(path):
        return {name: Topic(*about, True) for name, about in ros1_storage.read_topics(path).items()}
    return (_mcap_topics if path.suffix.lower() == ".mcap" else _sqlite_topics)(path)


def read_records(path: Path, wanted: Collection[str]) -> Iterator[Record]:
    """By their time of recording, if the file has its index. Raises where it is cut or damaged."""
    if is_ros1(path):
        return ros1_storage.read_records(path, wanted)
    return (_mcap_records if path.suffix.lower() == ".mcap" else _sqlite_records)(path, wanted)
