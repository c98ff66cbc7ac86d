"""The one rule for replacing files.

A command replaces only what it wrote itself and is unchanged since, unless it is given
--overwrite. It works inside the folder, and never moves the folder or another's file.
A second writer is refused at once.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import DRAFT_PREFIX, drafting, locked, remove_drafts, staged

RECORD_FILE = ".uncert_seg_files.json"
RECORD_FORMAT_VERSION = 1

Record = dict[str, list[str]]  # by relative path: the command that wrote the file, and its hash
T = TypeVar("T")


def _hold(stack: ExitStack, lock: AbstractContextManager[T], destination: Path) -> T:
    try:
        return stack.enter_context(lock)
    except BlockingIOError as error:
        raise InputError(
            f"another command is writing {destination}: wait, or name another --out"
        ) from error


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Makes the folder if there is none, and removes it again if it stays empty."""
    is_new = not folder.exists()
    if not is_new and not folder.is_dir():
        raise InputError(f"{folder} is a file: name a folder")
    with ExitStack() as stack:
        _hold(stack, locked(folder), folder)
        try:
            yield
        finally:
            if is_new:
                with suppress(OSError):
                    folder.rmdir()


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def _record(folder: Path) -> Record:
    try:
        record = json.loads((folder / RECORD_FILE).read_bytes())
        return dict(record["files"]) if record["format_version"] <= RECORD_FORMAT_VERSION else {}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}  # so no file counts as ours


@contextmanager
def _recording(folder: Path, written: Record, removed: Collection[str] = ()) -> Iterator[None]:
    """The new record counts from the end on. It is written first, as the disk may be full."""
    # The writers of single files share it, so they take turns.
    with drafting(folder, "record", wait=True), staged(folder / RECORD_FILE) as draft:
        files, gone = _record(folder), set(removed)
        kept = {name: x for name, x in files.items() if name not in gone}
        content = {"format_version": RECORD_FORMAT_VERSION, "files": kept | written}
        draft.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
        yield


def _files(folder: Path) -> Iterator[str]:
    """Relative paths, without the record and without drafts. A link counts as a file."""
    for path in sorted(folder.iterdir()):
        if path.name == RECORD_FILE or path.name.startswith(DRAFT_PREFIX):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from (f"{path.name}/{name}" for name in _files(path))
        else:
            yield path.name


def _is_ours(path: Path, entry: list[str] | None, command: str) -> bool:
    return path.is_file() and entry == [command, _digest(path)]


def _refusal(path: Path, command: str) -> InputError:
    return InputError(
        f"{path} was not written by {command}, or has changed since: "
        "name another --out, or give --overwrite"
    )


def _earlier_result(folder: Path, command: str, overwrite: bool) -> list[str]:
    """The files that may be removed. Without `overwrite`, the folder may hold no others."""
    record, ours = _record(folder), []
    # With `overwrite` the folder may be a whole disk, so only the record's files are looked at.
    for name in record if overwrite else _files(folder):
        path = folder / name
        if path.resolve() == path and _is_ours(path, record.get(name), command):
            ours.append(name)
        elif not overwrite:
            raise _refusal(path, command)
    return ours


def _check_room(folder: Path, names: list[str]) -> None:
    inner = {folder / parent for name in names for parent in list(Path(name).parents)[:-1]}
    in_the_way = [path for path in inner if path.is_symlink() or path.is_file()]
    for path in in_the_way + [folder / name for name in names if (folder / name).is_dir()]:
        raise InputError(f"{path} is in the way of the result: move it, or name another --out")


def _exchange(folder: Path, draft: Path, old: list[str], new: Record) -> None:
    """It may be repeated. At each step the record lists all that is there of ours."""
    with _recording(folder, new, old):
        while old:
            path = folder / old[-1]
            path.unlink(missing_ok=True)
            with suppress(OSError):
                while (path := path.parent) != folder:
                    path.rmdir()
            old.pop()
    for name in new:
        if (draft / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(draft / name, folder / name)


@contextmanager
def owned_folder(
    destination: Path, command: str, overwrite: bool, last: str = ""
) -> Iterator[Path]:
    """Yield a draft, whose files take the place of the earlier result's on success.

    The file `last` goes first and comes last, so that it is never there beside half a result.
    """
    folder = destination.resolve()
    with sole_writer(folder):
        remove_drafts(folder)
        _earlier_result(folder, command, overwrite)
        with drafting(folder, wait=True) as drafts:
            (draft := drafts / "result").mkdir()
            yield draft
            names = sorted(_files(draft), key=last.__eq__)
            new = {name: [command, _digest(draft / name)] for name in names}
            # Asked again, since the user may have worked there meanwhile.
            old = sorted(_earlier_result(folder, command, overwrite), key=last.__eq__)
            _check_room(folder, names)
            try:
                _exchange(folder, draft, old, new)
            except (KeyboardInterrupt, SystemExit):
                _exchange(folder, draft, old, new)
                raise


@contextmanager
def owned_file(destination: Path, command: str, overwrite: bool) -> Iterator[Path]:
    """Like `owned_folder`, for one file. Its record is kept in the folder that holds it."""
    folder, name = destination.parent, destination.name

    def check() -> None:
        if destination.is_dir():
            raise InputError(f"{destination} is a folder: name a file")
        is_free = overwrite or not destination.exists()
        if not is_free and not _is_ours(destination, _record(folder).get(name), command):
            raise _refusal(destination, command)

    with ExitStack() as stack:
        lock = drafting(folder, hashlib.sha256(os.fsencode(name)).hexdigest()[:16])
        drafts = _hold(stack, lock, destination)
        check()
        (draft := drafts / name).unlink(missing_ok=True)  # a killed writer's
        yield draft
        check()
        with _recording(folder, {name: [command, _digest(draft)]}):
            os.replace(draft, destination)
