"""What two models did differently on one stored frame."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from uncert_seg_ros.comparison.stored_drives import StoredDrive
from uncert_seg_ros.metrics.people import missed_people
from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.scaling import scale_nearest
from uncert_seg_ros.replay.frame_rows import FrameRow
from uncert_seg_ros.replay.samples import Samples

_NEAR_PERSON = 0.002  # of the picture: about 40 rows high at 640×480

Box = list[float]  # left, top, right and bottom, in shares of the picture
ClassPairs = dict[tuple[str, str], float]  # by old and new class


@dataclass
class FrameChange:
    frame: int
    rows: Sequence[FrameRow] = ()  # the old and the new, if both results have frames.csv
    moves: ClassPairs = field(default_factory=dict)  # the commonest, as shares of its pixels
    # How bad the frame is with the old and the new model, by each topic that a gate can have.
    badness: dict[str, tuple[float, float]] = field(default_factory=dict)
    boxes: dict[str, list[Box]] = field(default_factory=dict)  # by topic: what the new one misses


class FrameComparer:
    """Classes go by their names, since a new model may number them in another order."""

    def __init__(self, drives: Sequence[StoredDrive], samples: Sequence[Samples]) -> None:
        self._samples = samples
        self._names = list(dict.fromkeys(name for drive in drives for name in drive.classes))
        self._ids = np.full((2, 256), VOID_ID, np.uint8)
        for ids, drive in zip(self._ids, drives, strict=True):
            ids[: len(drive.classes)] = [self._names.index(name) for name in drive.classes]
        people = {name for drive in drives for name in drive.summary["settings"]["people_classes"]}
        self._is_person = np.isin(range(256), [i for i, x in enumerate(self._names) if x in people])
        self.pixels = np.zeros((len(self._names),) * 2)  # frames' worth, by old and new class
        self.people = dict.fromkeys(("sure_people", "people_lost", "people_gained"), 0)

    def __call__(self, frame: int, rows: Sequence[FrameRow]) -> FrameChange:
        size, count = self._samples[0].grey(frame, "labels").shape, len(self._names)

        def planes(name: str) -> list[np.ndarray]:
            return [scale_nearest(side.grey(frame, name), size) for side in self._samples]

        old, new = (ids[plane] for ids, plane in zip(self._ids, planes("labels"), strict=True))
        pairs = np.bincount((old.astype(np.uint16) * count + new).ravel(), minlength=count**2)
        self.pixels += (shares := pairs.reshape(count, count) / old.size)
        moves = {pair: x for pair, x in self.named(shares).items() if pair[0] != pair[1]}
        change = FrameChange(frame, rows, dict(heapq.nlargest(3, moves.items(), lambda x: x[1])))
        change.badness = {"disagreement": (0, sum(moves.values())), **_of_verdicts(rows)}
        for name in {name for pair in moves for name in pair}:
            change.badness[f"agreement.{name}"] = 0, sum(moves[x] for x in moves if name in x)
        if "truth" in self._samples[0].pictures(frame):
            truth = self._ids[0][self._samples[0].grey(frame, "truth")]
            self._add_errors(change, truth, old, new)
        else:
            self._add_sure_people(change, old, new, planes("doubt"))
        return change

    def named(self, shares: np.ndarray) -> ClassPairs:
        names = self._names
        return {(names[a], names[b]): float(shares[a, b]) for a, b in np.argwhere(shares)}

    def _add_errors(self, change: FrameChange, truth: np.ndarray, *labels: np.ndarray) -> None:
        errors = []
        for side in labels:
            wrong = (truth != side) & (truth != VOID_ID)
            both = np.concatenate([truth[wrong], side[wrong]])
            errors.append(np.bincount(both, minlength=len(self._names)) / truth.size)
        for name, old, new in zip(self._names, *errors, strict=True):
            change.badness[f"iou.{name}"] = old, new
        change.badness["accuracy"] = errors[0].sum(), errors[1].sum()
        old, new = (missed_people(self._is_person[truth], self._is_person[x])[1] for x in labels)
        change.badness["people"] = len(old), len(new)
        change.boxes["people"] = [box for box in new if box not in old] or new

    def _add_sure_people(
        self, change: FrameChange, old: np.ndarray, new: np.ndarray, doubts: list[np.ndarray]
    ) -> None:
        """Without labels, the near people that one model is sure of are the truth for the other."""
        before, after = self._is_person[old], self._is_person[new]
        sure, lost = missed_people(before & (doubts[0] == 0), after, _NEAR_PERSON)
        _, gained = missed_people(after & (doubts[1] == 0), before, _NEAR_PERSON)
        # A corner of a car at the side of the picture is often taken for a person.
        lost, gained = ([x for x in boxes if 0 < x[0] < x[2] < 1] for boxes in (lost, gained))
        for name, count in zip(self.people, (sure, len(lost), len(gained)), strict=True):
            self.people[name] += count
        change.badness["people"], change.boxes["people"] = (0, len(lost)), lost


def _of_verdicts(rows: Sequence[FrameRow]) -> dict[str, tuple[float, float]]:
    if not rows:
        return {}
    old, new = rows
    is_out = old.state != "in_odd", new.state != "in_odd"
    return {
        "in_odd": is_out,
        "alarms_lost": (0, is_out[0] and not is_out[1]),
        "stops": (old.is_stopped, new.is_stopped or 0.5 * (new.speed_limit < old.speed_limit / 2)),
        "speed": (0, np.nan_to_num(old.speed_limit - new.speed_limit)),
    }
