"""Replay results on disk: their format, and reading those of every release."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from uncert_seg_ros.driving.settings import DrivingSettings
from uncert_seg_ros.geometry.settings import STREET_PEOPLE
from uncert_seg_ros.odd.status import STATES
from uncert_seg_ros.perception.classes import class_colour
from uncert_seg_ros.replay.frame_rows import read_rows
from uncert_seg_ros.replay.state_time import StateTime
from uncert_seg_ros.replay.stops import Stops
from uncert_seg_ros.support.errors import InputError

RESULT_FORMAT_VERSION, FLEET_FORMAT_VERSION = 3, 1
SUMMARY_FILE, FLEET_FILE, REPORT_FILE = "summary.json", "fleet.json", "report.html"

Summary = dict[str, Any]

# What the readers rely on. A list stands for any number of its one item.
_NUMBER, _NONE = int | float, type(None)
_SPAN = {"start": _NUMBER, "end": _NUMBER, "reason": str}
_SHARES = {f"{state}_share": _NUMBER for state in STATES}
_SUMMARY = {
    "input": str,
    "job": str,
    "path": str,
    "start": _NUMBER,
    "figures": {"frames": int, "duration": _NUMBER, "alarms": int, **_SHARES},
    "verdict": {"level": str, "text": str, "seconds": _NUMBER},
    "settings": {"model": str, "model_sha256": str, "people_classes": [str]},
    "notes": [str],
    "events": [_SPAN],
    "stops": [
        _SPAN | {"seconds": _NUMBER, "frames": [int], "limit_reason": str, "needless": bool | _NONE}
    ],
    "unknown_things": [{"frame": int, "box": [_NUMBER], "blocks": bool}],
    "classes": [
        {
            "name": str,
            "colour": [int],
            "iou": _NUMBER | _NONE,
            "labelled": _NUMBER,
            "union": _NUMBER,
        }
    ],
}
_FLEET = {"drives": [{"name": str, "folder": str, "error": str}]}


def _check(value: Any, shape: Any, name: str) -> None:
    kind: Any = type(shape) if isinstance(shape, dict | list) else shape
    if not isinstance(value, kind):
        raise ValueError(f"'{name}' is missing or of the wrong kind")
    if isinstance(shape, dict):
        for key, inner in shape.items():
            _check(value.get(key, ...), inner, key)
    elif isinstance(shape, list):
        for item in value:
            _check(item, shape[0], name)


def _migrated(summary: Summary, folder: Path) -> Summary:
    """Versions 1 and 2, with what they lack counted from frames.csv where that is possible."""
    figures, settings = summary["figures"], summary["settings"]
    time = StateTime(settings["camera_timeout"])
    stops = Stops(settings["camera_timeout"], DrivingSettings())
    for row in (rows := read_rows(folder, figures["frames"])):
        time.add(row)
        stops.add(row)
    if rows:  # version 1 lacks the time stopped, and at first gave its shares in frames
        figures |= (time.figures() if summary["format_version"] == 1 else {}) | stops.figures()
    for index, kind in enumerate(summary["classes"]):
        kind.setdefault("labelled", kind["iou"] or 0)  # an overlap shows that the class is there
        kind.setdefault("union", 0)
        kind.setdefault("colour", list(class_colour(kind["name"], index)))
    settings.setdefault("people_classes", list(STREET_PEOPLE))
    summary.setdefault("verdict", {"level": "", "text": "", "seconds": 0})
    return summary | {
        "start": 0,
        "path": str(folder),
        "stops": [stop.stored() for stop in stops.found],
        "unknown_things": [],
    }


def _read(path: Path, newest: int, shape: Any) -> Any:
    try:
        content = json.loads(path.read_bytes(), parse_constant=lambda _: None)
        _check(content, {"format_version": int}, "format_version")
        if (version := content["format_version"]) <= newest:
            is_old = shape is _SUMMARY and version < newest
            _check(content := _migrated(content, path.parent) if is_old else content, shape, "")
            return content
    except FileNotFoundError as error:
        raise InputError(f"{path} is missing: name the --out folder of a replay") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged ({cause}): replay again, with --overwrite") from error
    raise InputError(f"{path} was written by a newer release: upgrade uncert_seg_ros")


def read_summary(path: Path) -> Summary:
    """`path` is the file, or its folder. A result of any release comes back as a present one."""
    path = path / SUMMARY_FILE if path.is_dir() else path
    summary: Summary = _read(path, RESULT_FORMAT_VERSION, _SUMMARY)
    for name, value in summary["figures"].items():
        if not isinstance(value, _NUMBER | _NONE) or (name == "frames" and not value):
            raise InputError(f"{path} is damaged ('{name}' is no valid number): replay again")
    return summary


def read_fleet(folder: Path) -> list[dict[str, str]]:
    """Each drive's `name`, `folder`, and `error` if its replay failed."""
    return list(_read(folder / FLEET_FILE, FLEET_FORMAT_VERSION, _FLEET)["drives"])


def drive_titles(names: Sequence[str], paths: Sequence[str]) -> list[str]:
    """Drives of one name are told apart by the folders that hold them."""
    counts = Counter(names)
    return [
        "/".join(Path(path).parts[-2:]) if counts[name] > 1 else name
        for name, path in zip(names, paths, strict=True)
    ]


def model_name(summary: Summary) -> str:
    """With the start of its hash, since a new model often takes the old one's name."""
    settings = summary["settings"]
    name = Path(settings["model"]).name or "the shipped model"
    return f"{name} ({settings['model_sha256'][:6]})"
