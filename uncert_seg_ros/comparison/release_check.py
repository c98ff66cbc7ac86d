"""The release check: an old and a new result, each of one drive or of a fleet."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from uncert_seg_ros.comparison.drive_change import DriveChange, drive_change
from uncert_seg_ros.comparison.gates import Gate, missing_verdict
from uncert_seg_ros.comparison.pooling import Compared, pooled_figures
from uncert_seg_ros.comparison.stored_drives import StoredDrive, pair_drives, read_drives
from uncert_seg_ros.replay.figures import FIGURES, PAIR_FIGURES, true_classes
from uncert_seg_ros.support.errors import InputError

COMPARISON_FORMAT_VERSION = 1
_OF_BOTH_MODELS = (*PAIR_FIGURES, "agreement")
_NOTABLE_SHARE = 0.001  # of all pixels: a rarer class comes and goes by chance


def _as_gated(name: str, found: Compared) -> dict[str, float]:
    if name.partition(".")[0] in _OF_BOTH_MODELS:
        return {name: found.change}
    changes = {f"{name}.{part}": x for part, x in vars(found).items() if part.startswith("change")}
    return {name: found.new} | changes


def _where(drive: StoredDrive) -> str:
    return f"{drive.name} ({drive.folder})"


@dataclass(frozen=True)
class Comparison:
    paths: tuple[Path, Path]
    drives: tuple[list[StoredDrive], list[StoredDrive]]
    pairs: list[tuple[StoredDrive, StoredDrive]]
    changes: list[DriveChange]  # of the pairs in which both replays succeeded

    @classmethod
    def read(cls, old_path: Path, new_path: Path) -> "Comparison":
        (old, old_is_fleet), (new, new_is_fleet) = map(read_drives, (old_path, new_path))
        pairs = pair_drives(old, new) if old_is_fleet or new_is_fleet else [(old[0], new[0])]
        changes = [drive_change(a, b) for a, b in pairs if a.summary and b.summary]
        if not changes:
            raise InputError(
                f"{old_path} and {new_path} have no replayed drive in common: "
                "replay the same recordings with both models"
            )
        return cls((old_path, new_path), (old, new), pairs, changes)

    @cached_property
    def figures(self) -> dict[str, Compared]:
        return pooled_figures(self.changes)

    @cached_property
    def pixel_shares(self) -> dict[tuple[str, str], float]:
        """The share of all pixels that has each old class and each new class, largest first."""
        pixels = Counter[tuple[str, str]]()
        for change in self.changes:
            pixels.update(change.pixels)
        return {pair: count / pixels.total() for pair, count in pixels.most_common()}

    @cached_property
    def classes(self) -> list[str]:
        summaries = (drive.summary for x in self.changes for drive in (x.old, x.new))
        return list(dict.fromkeys(kind["name"] for x in summaries for kind in x["classes"]))

    def notable_classes(self, figure: str) -> list[str]:
        """What * stands for: the classes that the true labels show, or that a model often gives."""
        if figure == "iou":
            summaries = (drive.summary for x in self.changes for drive in (x.old, x.new))
            notable = {name for summary in summaries for name in true_classes(summary)}
        else:
            shares = Counter[str]()
            for pair, share in self.pixel_shares.items():
                shares.update(dict.fromkeys(pair, share))
            notable = {name for name, share in shares.items() if share >= _NOTABLE_SHARE}
        return [name for name in self.classes if name in notable]

    def settings(self) -> list[tuple[str, str, str]]:
        """Each setting that differs, with its old and its new value."""
        both = [(x.old.summary["settings"], x.new.summary["settings"]) for x in self.changes]
        rows = (
            (name, str(old.get(name)), str(new.get(name)))
            for old, new in both
            for name in old | new
            if old.get(name) != new.get(name)
        )
        return list(dict.fromkeys(rows))

    def faults(self) -> Iterator[str]:
        """Why the figures cannot clear a model. Any of these fails every gate."""
        paired = {drive for pair in self.pairs for drive in pair}
        for drive in (*self.drives[0], *self.drives[1]):
            if drive.error:
                yield f"{_where(drive)}: its replay failed: {drive.error}"
            elif blind := missing_verdict(drive.summary["figures"]):
                cause = drive.summary.get("verdict", {}).get("text")
                yield ". ".join(filter(None, [f"{_where(drive)}: {blind}", cause]))
            if drive not in paired:
                yield f"{_where(drive)}: the other result lacks this drive, or has two like it"
        labelled = self.figures.get("labelled_frames", Compared())
        both_have_labels = labelled.old > 0 and labelled.new > 0
        for change in self.changes:
            counts = [x.summary["figures"].get("labelled_frames") for x in (change.old, change.new)]
            if not change.is_same_recording:
                yield f"{_where(change.new)}: the two results are not of the same frames"
            elif both_have_labels and counts[0] != counts[1]:
                yield f"{_where(change.new)}: the two results have labels for different frames"

    def notes(self) -> Iterator[str]:
        if "model_sha256" not in [name for name, _, _ in self.settings()]:
            yield "both results come from the same model file"
        for drive in (x for change in self.changes for x in (change.old, change.new)):
            if drive.unusable_table:
                yield f"{drive.folder / 'frames.csv'} is not as replay wrote it, and is left out"
        if bare := sum(x.is_same_recording and not x.pixels for x in self.changes):
            yield (
                f"{bare} of {len(self.changes)} drives have no samples.zip in one result, so their "
                "labels are not compared: replay them again with this release"
            )

    def failures(self, gates: Sequence[Gate]) -> list[str]:
        """A line for each gate that fails. Raises InputError for one that names nothing."""
        for gate in gates:
            gate.check_figure(
                [*FIGURES, *PAIR_FIGURES], ["iou", "agreement"], "see docs/compare.md"
            )
            if gate.kind not in ("", "*", *self.classes):
                raise InputError(
                    f"--fail-on names '{gate.kind}', which the models lack; "
                    f"their classes are {', '.join(self.classes)}"
                )
            if gate.part and gate.figure in _OF_BOTH_MODELS:
                raise InputError(f"--fail-on: {gate.figure} is of both models: drop .{gate.part}")
        values = {
            name: value
            for figure, found in self.figures.items()
            for name, value in _as_gated(figure, found).items()
            if not math.isnan(value)
        }
        failed = [x for g in gates for x in g.failures(values, self.notable_classes(g.figure))]
        return [*self.faults(), *failed] if gates else []

    def stored(self) -> dict[str, Any]:
        """As comparison.json holds it."""
        drives = [
            {
                "name": change.new.name,
                "old": str(change.old.folder.resolve()),
                "new": str(change.new.folder.resolve()),
                "figures": {
                    name: {"old": x.old, "new": x.new, "change": x.change}
                    for name, x in pooled_figures([change]).items()
                },
                "alarms_gained": change.gained,
                "alarms_lost": change.lost,
            }
            for change in self.changes
        ]
        return {
            "format_version": COMPARISON_FORMAT_VERSION,
            "old": str(self.paths[0].resolve()),
            "new": str(self.paths[1].resolve()),
            "figures": {name: asdict(found) for name, found in self.figures.items()},
            "drives": drives,
            "settings": self.settings(),
            "faults": list(self.faults()),
            "notes": list(self.notes()),
        }
