"""Finding shipped files, reading YAML, and writing so that nothing is left half-written."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from uncert_seg_ros.errors import InputError


def shipped(relative: str) -> Path:
    """A file under models/ or config/, in a checkout or in an install prefix."""
    parents = Path(__file__).resolve().parents
    for root in (parents[1], *(parent / "share" / "uncert_seg_ros" for parent in parents)):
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
def staged(destination: Path) -> Iterator[Path]:
    """Yield a path to build a file or folder at; it becomes `destination` only on success."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=destination.parent) as folder:
        draft = Path(folder) / destination.name
        yield draft
        if draft.is_dir() and destination.is_dir():
            destination.rename(Path(folder) / f"{destination.name}.replaced")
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
    """Delete what a killed process left behind in `staged`."""
    for draft in folder.glob(".partial-*"):
        shutil.rmtree(draft, ignore_errors=True)
