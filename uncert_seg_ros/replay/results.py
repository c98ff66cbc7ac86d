"""Replay results on disk: their format, and reading them."""

import json
import re
from pathlib import Path
from typing import Any

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.ownership import Vouch, nothing

RESULT_FORMAT_VERSION = 2
SUMMARY_FILE = "summary.json"

_FIRST_RELEASE_NAMES = re.compile(
    r"(labels|uncertainty_mask)/(?P<frame>\d{6,})\.png|bag/(metadata\.yaml|bag\w*\.db3)|[^/]+"
)
_COPYING_SECONDS = 2  # a copy that keeps no times gives each file its own


def read_summary(path: Path) -> dict[str, Any]:
    path = path / SUMMARY_FILE if path.is_dir() else path
    try:
        summary: dict[str, Any] = json.loads(path.read_bytes())
        version, _ = int(summary["format_version"]), summary["figures"]["frames"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is missing or is not a replay's summary") from error
    if version > RESULT_FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer release: upgrade uncert_seg_ros")
    return summary


def first_release_files(folder: Path) -> Vouch:
    """That release kept no hashes. It wrote summary.json last, so a newer file has been changed."""
    try:
        summary = read_summary(folder)
    except InputError:
        return nothing
    written = (folder / SUMMARY_FILE).stat().st_mtime + _COPYING_SECONDS

    def vouch(path: Path) -> bool:
        name = path.relative_to(folder.resolve()).as_posix()
        found = _FIRST_RELEASE_NAMES.fullmatch(name)
        if not found or name.partition("/")[0] not in summary.get("files", []):
            return False
        return (
            int(found["frame"] or 0) < summary["figures"]["frames"]
            and path.stat().st_mtime <= written
        )

    return vouch
