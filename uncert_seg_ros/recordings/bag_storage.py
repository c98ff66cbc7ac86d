"""Raw messages from one storage file. None of this needs metadata.yaml or a finished index."""

import shutil
import sqlite3
import tempfile
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import zstandard
from mcap.reader import SeekingReader
from mcap.records import Channel, Message, Schema
from mcap.stream_reader import StreamReader

from uncert_seg_ros.perception.image_files import natural_key
from uncert_seg_ros.recordings import ros1_storage
from uncert_seg_ros.recordings.cut_sqlite import CutDatabase

Record = tuple[str, int, bytes]  # topic, nanoseconds when recorded, payload
Topics = dict[str, tuple[str, int | None]]  # type, and the count where it is known

_ENDINGS = (".db3", ".mcap", ".db3.zstd", ".mcap.zstd")
_MCAP_MAGIC = b"\x89MCAP0\r\n"


def is_ros1(path: Path) -> bool:
    return path.name.lower().endswith((".bag", ".bag.active"))


def storage_files(path: Path) -> list[Path]:
    if path.name == "metadata.yaml":
        path = path.parent
    if not path.is_dir():
        return [path] if is_ros1(path) or path.name.lower().endswith(_ENDINGS) else []
    found = [p for p in path.iterdir() if p.name.lower().endswith(_ENDINGS) and p.name[0] != "."]
    # A recorder that was killed while compressing leaves a file in both forms.
    return sorted((p for p in found if p.with_suffix("") not in found), key=natural_key)


@contextmanager
def _uncompressed(path: Path) -> Iterator[Path]:
    if path.suffix.lower() != ".zstd":
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder) / path.stem
        with zstandard.open(path) as source, plain.open("wb") as copy:
            shutil.copyfileobj(source, copy)
        yield plain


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
    return {name: (kind, None if counts is None else counts.get(i, 0)) for i, name, kind in topics}


def _sqlite_records(path: Path, wanted: Collection[str]) -> Iterator[Record]:
    with _database(path) as database, path.open("rb") as file:
        names = {i: n for i, n in database.execute("SELECT id, name FROM topics") if n in wanted}
        query = "SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({}) ORDER BY id"
        cut = CutDatabase(file)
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


def _mcap_topics(path: Path) -> Topics:
    with path.open("rb") as file:
        summary = SeekingReader(file).get_summary() if _mcap_is_whole(path) else None
        if summary and summary.statistics and summary.channels:
            counts = summary.statistics.channel_message_counts
            return {
                channel.topic: (summary.schemas[channel.schema_id].name, counts.get(index, 0))
                for index, channel in summary.channels.items()
                if channel.schema_id
            }
        file.seek(0)
        schemas, topics = {}, Topics()
        try:
            for record in StreamReader(file).records:
                if isinstance(record, Schema):
                    schemas[record.id] = record.name
                elif isinstance(record, Channel):
                    topics[record.topic] = schemas.get(record.schema_id, ""), None
        except Exception:  # the cut is reported when the messages are read
            if not topics:
                raise
        return topics


def _mcap_records(path: Path, wanted: Collection[str]) -> Iterator[Record]:
    with path.open("rb") as file:
        names = {}
        for record in StreamReader(file).records:
            if isinstance(record, Channel) and record.topic in wanted:
                names[record.id] = record.topic
            elif isinstance(record, Message) and record.channel_id in names:
                yield names[record.channel_id], record.log_time, record.data


def read_topics(path: Path) -> Topics:
    if is_ros1(path):
        return ros1_storage.read_topics(path)
    with _uncompressed(path) as plain:
        return (_mcap_topics if plain.suffix.lower() == ".mcap" else _sqlite_topics)(plain)


def read_records(path: Path, wanted: Collection[str]) -> Iterator[Record]:
    """In the order of recording. Raises where the file is cut off or damaged."""
    if is_ros1(path):
        yield from ros1_storage.read_records(path, wanted)
        return
    with _uncompressed(path) as plain:
        read = _mcap_records if plain.suffix.lower() == ".mcap" else _sqlite_records
        yield from read(plain, wanted)
