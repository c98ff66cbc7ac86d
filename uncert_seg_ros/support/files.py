"""Finding shipped files, reading YAML, and writing so that nothing is left half-written."""

import fcntl
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from uncert_seg_ros.support.errors import InputError

DRAFT_PREFIX = ".partial-uncert_seg-"


def shipped(relative: str) -> Path:
    """A file under models/ or config/, in a checkout or in an install prefix."""
    parents = Path(__file__).resolve().parents
    for root in (parents[2], *(parent / "share" / "uncert_seg_ros" for parent in parents)):
        if (root / "package.xml").is_file():
            return root / relative
    raise InputError(f"this install lacks share/uncert_seg_ros/{relative}: reinstall the package")


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = YAML(typ="safe", pure=True).load(path.read_bytes())
    except YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold 'key: value' lines")
    return content


@contextmanager
def locked(folder: Path, wait: bool = False) -> Iterator[None]:
    """Make the folder, and hold it. The kernel keeps the lock, so a killed holder blocks nobody.

    Without `wait`, raises BlockingIOError if another holds it.
    """
    while True:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except FileExistsError as error:  # also if its last holder removes it meanwhile
            if os.path.islink(error.filename) or os.path.isfile(error.filename):
                raise
        with ExitStack() as stack:
            try:
                stack.callback(os.close, descriptor := os.open(folder, os.O_DIRECTORY))
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                if not os.path.samestat(folder.stat(), os.fstat(descriptor)):
                    continue
            except FileNotFoundError:
                continue  # its last holder has just removed it
            yield
            return


@contextmanager
def drafting(parent: Path, name: str = "", wait: bool = False) -> Iterator[Path]:
    """A hidden folder to work in, which is removed at the end. A `name` has one user at a time."""
    folder = parent / f"{DRAFT_PREFIX}{name or uuid.uuid4().hex[:12]}"
    with locked(folder, wait):
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """Yield a path to build a file or folder at; it becomes `destination` only on success."""
    with drafting(destination.parent, wait=True) as folder:
        draft = folder / destination.name
        yield draft
        if draft.is_dir() and destination.is_dir():
            destination.rename(folder / f"{destination.name}.replaced")
        os.replace(draft, destination)


def to_json(content: Any, indent: int | None = None) -> str:
    """Strict JSON: a figure that is NaN or infinite becomes null."""
    return json.dumps(json.loads(json.dumps(content), parse_constant=lambda _: None), indent=indent)


def write_text(path: Path, text: str) -> None:
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, to_json(content, indent=1) + "\n")


def remove_drafts(folder: Path) -> None:
    """Delete the drafts of killed processes. A living writer holds the lock of its own."""
    for draft in folder.glob(f"{DRAFT_PREFIX}*"):
        with suppress(BlockingIOError), locked(draft):
            shutil.rmtree(draft, ignore_errors=True)
