"""Replay results on disk: their format, and reading them."""

import json
from pathlib import Path
from typing import Any

from uncert_seg_ros.support.errors import InputError

RESULT_FORMAT_VERSION = 2
SUMMARY_FILE = "summary.json"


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
