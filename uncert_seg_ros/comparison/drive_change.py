"""What two models did differently on one recording. None of it needs labels."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.comparison.stored_drives import FrameRow, StoredDrive
from uncert_seg_ros.perception.scaling import scale_nearest
from uncert_seg_ros.replay.samples import SAMPLE_FILE, Samples, open_samples

SHOWN_FRAMES = 8
_SAME_ALARM = 0.5  # seconds: alarms this near to each other are the same one
_SAME_PICTURE = 6  # grey levels, on average: scaling and JPEG give less
_MOMENT = 1.0  # seconds, of which one frame is shown

Alarm = Mapping[str, Any]


@dataclass(frozen=True)
class ChangedFrame:
    share: float  # of its pixels
    frame: int
    old: FrameRow | None
    new: FrameRow | None
    moves: dict[tuple[str, str], float]  # the commonest changes of class, as shares of its pixels


@dataclass
class DriveChange:
    old: StoredDrive
    new: StoredDrive
    is_same_recording: bool = False
    gained: list[Alarm] = field(default_factory=list)
    lost: list[Alarm] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)
    # For each old and new class, how many frames' worth of the drive's pixels have both.
    pixels: dict[tuple[str, str], float] = field(default_factory=dict)
    most_changed: list[ChangedFrame] = field(default_factory=list)
    most_changed_in: dict[str, tuple[float, ChangedFrame]] = field(default_factory=dict)


def alarms_missing_from(others: Sequence[Alarm], alarms: Sequence[Alarm]) -> list[Alarm]:
    """Those of `alarms` that overlap none of `others`, which are in time order."""
    ends = [other["end"] for other in others]
    nearest = np.searchsorted(ends, [alarm["start"] - _SAME_ALARM for alarm in alarms])
    return [
        alarm
        for alarm, at in zip(alarms, nearest, strict=True)
        if at == len(others) or others[at]["start"] > alarm["end"] + _SAME_ALARM
    ]


def _look_alike(old: Samples, new: Samples, frames: Sequence[int]) -> bool:
    """Names cannot tell two folders called `images` apart, nor know a renamed bag."""
    for frame in frames[:: max(1, len(frames) // 4)]:
        a, b = (
            cv2.resize(side.grey(frame, "camera"), (16, 12), interpolation=cv2.INTER_AREA)
            for side in (old, new)
        )
        if cv2.absdiff(a, b).mean() > _SAME_PICTURE:
            return False
    return bool(frames)


def _class_pairs(
    old: np.ndarray, new: np.ndarray, names: Sequence[Sequence[str]]
) -> dict[tuple[str, str], float]:
    """Classes go by their names, since a new model may number them in another order."""
    new, columns = scale_nearest(new, (old.shape[0], old.shape[1])), len(names[1])
    counts = np.bincount((old.astype(np.uint16) * columns + new).ravel())
    return {
        (names[0][pair // columns], names[1][pair % columns]): counts[pair] / old.size
        for pair in np.flatnonzero(counts).tolist()
    }


def _add_disagreement(
    change: DriveChange,
    samples: Sequence[Samples],
    frames: Sequence[int],
    rows: list[list[FrameRow]],
) -> None:
    names = [[kind["name"] for kind in x.summary["classes"]] for x in (change.old, change.new)]
    weight, total = (
        change.new.summary["figures"]["frames"] / len(frames),
        Counter[tuple[str, str]](),
    )
    of_moment: dict[float, ChangedFrame] = {}
    for frame in frames:
        old, new = (side.grey(frame, "labels") for side in samples)
        pairs = _class_pairs(old, new, names)
        total.update(pairs)
        moves = {pair: share for pair, share in pairs.items() if pair[0] != pair[1]}
        before, after = (side[frame] if side else None for side in rows)
        commonest = dict(heapq.nlargest(3, moves.items(), lambda move: move[1]))
        changed = ChangedFrame(sum(moves.values()), frame, before, after, commonest)
        moment = after.time // _MOMENT if after and len(frames) > 2 * SHOWN_FRAMES else frame
        if moves and (moment not in of_moment or changed.share > of_moment[moment].share):
            of_moment[moment] = changed
        for name in {name for pair in moves for name in pair}:
            moved = sum(share for pair, share in moves.items() if name in pair)
            if moved > change.most_changed_in.get(name, (0,))[0]:
                change.most_changed_in[name] = moved, changed
    change.pixels = {pair: weight * share for pair, share in total.items()}
    change.figures["disagreement"] = sum(x for (a, b), x in total.items() if a != b) / len(frames)
    change.most_changed = heapq.nlargest(SHOWN_FRAMES, of_moment.values(), lambda x: x.share)


def drive_change(old: StoredDrive, new: StoredDrive) -> DriveChange:
    change, rows = DriveChange(old, new), [old.frames(), new.frames()]
    before, after = old.summary["figures"], new.summary["figures"]
    if before["frames"] != after["frames"] or abs(before["duration"] - after["duration"]) > 1e-3:
        return change
    if all((drive.folder / SAMPLE_FILE).is_file() for drive in (old, new)):
        with open_samples(old.folder) as a, open_samples(new.folder) as b:
            if not _look_alike(a, b, frames := sorted(a.frames & b.frames)):
                return change
            _add_disagreement(change, (a, b), frames, rows)
    elif any(old.summary.get(key) != new.summary.get(key) for key in ("input", "topic")):
        return change
    change.is_same_recording = True
    change.gained = alarms_missing_from(old.summary["events"], new.summary["events"])
    change.lost = alarms_missing_from(new.summary["events"], old.summary["events"])
    change.figures |= {"alarms_gained": len(change.gained), "alarms_lost": len(change.lost)}
    if all(rows):
        differ = [
            (a.state == "in_odd") != (b.state == "in_odd") for a, b in zip(*rows, strict=True)
        ]
        change.figures["verdict_disagreement"] = float(np.mean(differ))
    return change
