"""The drives of a stored result, which is one replay or a fleet, and pairing those of two."""

import csv
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from uncert_seg_ros.odd.status import STATES
from uncert_seg_ros.replay.fleet import FLEET_FILE, FLEET_FORMAT_VERSION
from uncert_seg_ros.replay.results import SUMMARY_FILE, read_summary
from uncert_seg_ros.replay.state_time import StateTime
from uncert_seg_ros.support.errors import InputError

_NEEDED = ("frames", "duration", *(f"{state}_share" for state in STATES))
_SUMMARY_PARTS = {"input": str, "settings": dict, "events": list, "classes": list}


@dataclass(frozen=True)
class FrameRow:
    time: float
    state: str
    reason: str


@dataclass(eq=False)
class StoredDrive:
    name: str
    folder: Path
    summary: dict[str, Any] = field(default_factory=dict)
    error: str = ""  # of a fleet's drive whose replay failed; it has no summary
    unusable_table: bool = False  # known once `frames` was called

    def frames(self) -> list[FrameRow]:
        """Empty where only summary.json was kept, or a spreadsheet has rewritten frames.csv."""
        if not (path := self.folder / "frames.csv").is_file():
            return []
        try:
            with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
                rows = [
                    FrameRow(float(row["time"]), row["state"], row["reason"])
                    for row in csv.DictReader(file)
                ]
        except (KeyError, ValueError, TypeError, csv.Error):
            rows = []
        self.unusable_table = len(rows) != self.summary["figures"]["frames"]
        return [] if self.unusable_table else rows


def _read_drive(path: Path, name: str = "") -> StoredDrive:
    summary = read_summary(path)
    has_parts = all(isinstance(summary.get(part), kind) for part, kind in _SUMMARY_PARTS.items())
    if not has_parts or not all(
        isinstance(summary["figures"].get(x), int | float) for x in _NEEDED
    ):
        raise InputError(f"{path} is not a whole replay's summary: replay the drive again")
    drive = StoredDrive(name or summary["input"], path if path.is_dir() else path.parent, summary)
    if "stopped_seconds" not in summary["figures"] and (rows := drive.frames()):
        time = StateTime(summary["settings"]["camera_timeout"])
        for row in rows:
            time.add(row.time, row.state, row.reason)
        # Version 1 lacks the time stopped, and at first gave its shares in frames.
        summary["figures"] |= time.figures()
    return drive


def _read_fleet(folder: Path) -> list[StoredDrive]:
    path = folder / FLEET_FILE
    try:
        fleet = json.loads(path.read_bytes())
        is_newer = fleet["format_version"] > FLEET_FORMAT_VERSION
        listed = [] if is_newer else [(d["name"], d["folder"], d["error"]) for d in fleet["drives"]]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: run the fleet's replay again") from error
    if is_newer:
        raise InputError(f"{path} was written by a newer release: upgrade uncert_seg_ros")
    return [
        StoredDrive(name, folder / part, error=error) if error else _read_drive(folder / part, name)
        for name, part, error in listed
    ]


def read_drives(path: Path) -> tuple[list[StoredDrive], bool]:
    """The drives, and whether they are a fleet. Any folder of replays' folders is one."""
    if (path / FLEET_FILE).is_file():
        return _read_fleet(path), True
    inside = sorted(x for x in path.glob(f"*/{SUMMARY_FILE}") if x.parent.name[0] != ".")
    if inside and not (path / SUMMARY_FILE).exists():
        return [_read_drive(summary.parent) for summary in inside], True
    return [_read_drive(path)], False


def pair_drives(
    old: Sequence[StoredDrive], new: Sequence[StoredDrive]
) -> list[tuple[StoredDrive, StoredDrive]]:
    """By their folders, whose names come from the input's path; if that moved, by its name."""
    keys: list[Callable[[StoredDrive], object]] = [
        lambda drive: (drive.name, drive.folder.name),
        lambda drive: drive.name,
        lambda drive: (
            drive.name,
            *map(drive.summary.get("figures", {}).get, ("frames", "duration")),
        ),
    ]
    partner: dict[StoredDrive, StoredDrive] = {}
    for key in keys:
        taken = {*partner, *partner.values()}
        alike: dict[object, tuple[list[StoredDrive], ...]] = defaultdict(lambda: ([], []))
        for side, drives in enumerate((old, new)):
            for drive in drives:
                if drive not in taken:
                    alike[key(drive)][side].append(drive)
        partner |= {a[0]: b[0] for a, b in alike.values() if len(a) == len(b) == 1}
    return [(drive, partner[drive]) for drive in old if drive in partner]
