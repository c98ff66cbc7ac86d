"""What changed between an old and a new result, each of one drive or of a fleet."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from uncert_seg_ros.comparison.drive_change import DriveChange, drive_change
from uncert_seg_ros.comparison.gates import missing_verdict
from uncert_seg_ros.comparison.pooling import Compared, pooled_figures
from uncert_seg_ros.comparison.stored_drives import StoredDrive, pair_drives, read_drives
from uncert_seg_ros.replay.figures import words_of
from uncert_seg_ros.replay.results import drive_titles, model_name
from uncert_seg_ros.support.errors import InputError

_NOTABLE_SHARE = 0.001  # of all pixels: a rarer class comes and goes by chance
_LEAST_CHANGE = {"count": 0.5, "share": 0.01, "number": 0.01, "seconds": 0.5, "speed": 0.05}
_ALSO_SHOWN = ("unknown_things_blocked", "people_lost", "alarms_lost", "disagreement")
_SHOWN_CLASSES = 3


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
    def paired(self) -> list[StoredDrive]:
        return [drive for change in self.changes for drive in (change.old, change.new)]

    @cached_property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(name for drive in self.paired for name in drive.classes))

    @cached_property
    def titles(self) -> list[str]:
        """Of each of the `changes`."""
        drives = self.paired[1::2]
        return drive_titles([x.name for x in drives], [x.summary["path"] for x in drives])

    @property
    def models(self) -> list[str]:
        """The old one's name and the new one's."""
        sides = ({model_name(x.summary) for x in self.paired[side::2]} for side in (0, 1))
        return [" and ".join(sorted(names)) for names in sides]

    def count(self, name: str) -> int:
        """A figure of both models at once; 0 where it was not measured."""
        return round(self.figures[name].change) if name in self.figures else 0

    def changed_figures(self) -> list[str]:
        """The few main figures that changed, the worse ones first."""
        main = [x for x in self.figures if words_of(x).headline or x in _ALSO_SHOWN]
        main += [x for x in self.worst_classes()[:_SHOWN_CLASSES] if x.startswith("iou.")]
        changed = [
            x for x in main if abs(self.figures[x].change) >= _LEAST_CHANGE[words_of(x).unit]
        ]
        return sorted(changed, key=lambda name: self.figures[name].judgement != "worse")

    def worst_classes(self) -> list[str]:
        """The figures of those that lost most IoU or, without labels, that are least agreed."""
        figure, unchanged = ("iou", 0) if self.notable_classes("iou") else ("agreement", 1)
        names = (f"{figure}.{name}" for name in self.notable_classes(figure))
        worse = [x for x in names if x in self.figures and self.figures[x].change < unchanged]
        return sorted(worse, key=lambda name: self.figures[name].change)

    def notable_classes(self, figure: str) -> list[str]:
        """What * stands for: the classes that the true labels show, or that a model often gives."""
        if figure == "iou":
            kinds = (kind for drive in self.paired for kind in drive.summary["classes"])
            notable = {kind["name"] for kind in kinds if kind["labelled"]}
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
            (name, str(old[name]), str(new[name]))
            for old, new in both
            for name in old
            if name in new and old[name] != new[name]
        )
        return list(dict.fromkeys(rows))

    def faults(self) -> Iterator[str]:
        """Why the figures cannot clear a model. Any of these fails every gate."""
        paired = {drive for pair in self.pairs for drive in pair}
        for drive in (*self.drives[0], *self.drives[1]):
            if drive.error:
                yield f"{_where(drive)}: its replay failed: {drive.error}"
            elif blind := missing_verdict(drive.summary["figures"]):
                cause = drive.summary["verdict"]["text"]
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
            elif "stops" in change.old.summary["figures"].keys() - change.new.summary["figures"]:
                yield f"{_where(change.new)}: only the old result has a speed limit"

    def notes(self) -> Iterator[str]:
        if "model_sha256" not in [name for name, _, _ in self.settings()]:
            yield "both results come from the same model file"
        yield from (note for change in self.changes for note in change.notes)
        if bare := sum(x.is_same_recording and not x.pixels for x in self.changes):
            yield (
                f"{bare} of {len(self.changes)} drives have no samples.zip in one result, so their "
                "labels are not compared: replay them again with this release"
            )
