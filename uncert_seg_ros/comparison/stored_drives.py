"""The drives of a stored result, which is one replay or a fleet, and pairing those of two."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from uncert_seg_ros.replay.results import (
    FLEET_FILE,
    SUMMARY_FILE,
    Summary,
    read_fleet,
    read_summary,
)
from uncert_seg_ros.replay.samples import SAMPLE_FILE, Samples


@dataclass(eq=False)
class StoredDrive:
    name: str
    folder: Path
    summary: Summary = field(default_factory=dict)
    error: str = ""  # of a fleet's drive whose replay failed; it has no summary

    @property
    def classes(self) -> list[str]:
        return [kind["name"] for kind in self.summary["classes"]]

    @property
    def duration(self) -> float:
        return float(self.summary["figures"]["duration"])

    def samples(self) -> Samples | None:
        """None for a result of version 1, or where only summary.json was kept."""
        is_there = (self.folder / SAMPLE_FILE).is_file()
        return Samples(self.folder, len(self.classes)) if is_there else None


def _read_drive(path: Path, name: str = "") -> StoredDrive:
    summary = read_summary(path)
    return StoredDrive(name or summary["input"], path if path.is_dir() else path.parent, summary)


def read_drives(path: Path) -> tuple[list[StoredDrive], bool]:
    """The drives, and whether they are a fleet. Any folder of replays' folders is one."""
    if (path / FLEET_FILE).is_file():
        listed = [(x["name"], path / x["folder"], x["error"]) for x in read_fleet(path)]
        return [
            StoredDrive(name, folder, error=error) if error else _read_drive(folder, name)
            for name, folder, error in listed
        ], True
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
