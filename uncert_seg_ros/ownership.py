"""The one rule for replacing files.

A command replaces only what it wrote itself and is unchanged since, unless it is given
--overwrite. A second writer is refused at once.
"""

import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.files import staged, write_json

RECORD_FILE = ".uncert_seg_files.json"
RECORD_FORMAT_VERSION = 1

# Asked of a file that no record lists, as are those of the first release: is it ours, untouched?
Vouch = Callable[[Path], bool]


def nothing(path: Path) -> bool:
    return False


@contextmanager
def sole_writer(destination: Path) -> Iterator[None]:
    """The kernel holds the lock, so a killed writer blocks nobody."""
    destination = destination.resolve()
    destination.parent.mkdir(parents=True, exist_ok=True)
    path = destination.with_name(f".{destination.name[:200]}.lock")
    refusal = InputError(f"another command is writing {destination}: wait, or name another --out")
    with path.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not os.path.samestat(path.stat(), os.fstat(lock.fileno())):
                raise refusal  # its holder removed it just as we opened it
        except (BlockingIOError, FileNotFoundError) as error:
            raise refusal from error
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def _record(folder: Path) -> dict[str, list[str]]:
    """For each file by its relative path: the command that wrote it, and its hash."""
    try:
        record = json.loads((folder / RECORD_FILE).read_bytes())
        return dict(record["files"]) if record["format_version"] <= RECORD_FORMAT_VERSION else {}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}  # which vouches for nothing


def _save_record(folder: Path, files: dict[str, list[str]]) -> None:
    write_json(folder / RECORD_FILE, {"format_version": RECORD_FORMAT_VERSION, "files": files})


def _files(folder: Path) -> dict[str, Path]:
    found = (p for p in sorted(folder.rglob("*")) if p.is_symlink() or not p.is_dir())
    return {p.relative_to(folder).as_posix(): p for p in found if p != folder / RECORD_FILE}


def _is_ours(path: Path, entry: list[str] | None, command: str, vouch: Vouch) -> bool:
    return path.is_file() and (entry == [command, _digest(path)] if entry else vouch(path))


def _refusal(path: Path, command: str, more: int = 0) -> InputError:
    others = f" (and {more} other files)" if more else ""
    return InputError(
        f"{path}{others} is not as {command} left it, and would be lost: "
        "name another --out, or give --overwrite"
    )


def _others_files(folder: Path, command: str, overwrite: bool, vouch: Vouch) -> dict[str, Path]:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file: name a folder")
    record = _record(folder)
    vouch = nothing if record else vouch
    others = {
        name: path
        for name, path in _files(folder).items()
        if not _is_ours(path, record.get(name), command, vouch)
    }
    if others and not overwrite:
        raise _refusal(next(iter(others.values())), command, len(others) - 1)
    return others


@contextmanager
def owned_folder(
    destination: Path, command: str, overwrite: bool, vouch: Vouch = nothing
) -> Iterator[Path]:
    """Yield a draft that replaces `destination` on success.

    Even with `overwrite`, a file of the user's stays unless the draft has one of its name.
    """
    destination = destination.resolve()
    with sole_writer(destination):
        _others_files(destination, command, overwrite, vouch)
        with staged(destination) as draft:
            draft.mkdir()
            yield draft
            _save_record(draft, {n: [command, _digest(p)] for n, p in _files(draft).items()})
            # Asked again, since the user may have worked there meanwhile.
            for name, path in _others_files(destination, command, overwrite, vouch).items():
                if not os.path.lexists(draft / name):
                    (draft / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(path, draft / name, follow_symlinks=False)


@contextmanager
def owned_file(
    destination: Path, command: str, overwrite: bool, vouch: Vouch = nothing
) -> Iterator[Path]:
    """Like `owned_folder`, for one file. Its record is kept in the folder that holds it."""
    folder, name = destination.parent, destination.name

    def check() -> None:
        if destination.is_dir():
            raise InputError(f"{destination} is a folder: name a file")
        is_free = overwrite or not destination.exists()
        if not is_free and not _is_ours(destination, _record(folder).get(name), command, vouch):
            raise _refusal(destination, command)

    with sole_writer(destination):
        check()
        with staged(destination) as draft:
            yield draft
            check()
            entry = [command, _digest(draft)]
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)  # other files' writers share the record
            _save_record(folder, _record(folder) | {name: entry})
        finally:
            os.close(descriptor)
