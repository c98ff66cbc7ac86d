"""What two models did differently on one recording. None of it needs labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.comparison.frame_change import ClassPairs, FrameChange, FrameComparer
from uncert_seg_ros.comparison.stored_drives import StoredDrive
from uncert_seg_ros.replay.frame_rows import FrameRow, read_rows
from uncert_seg_ros.replay.samples import Samples

_SAME_EVENT = 0.5  # seconds: alarms or stops this near to each other are the same one
_SAME_PICTURE = 6  # grey levels, on average: scaling and JPEG give less

Event = Mapping[str, Any]  # an alarm or a stop


@dataclass
class DriveChange:
    old: StoredDrive
    new: StoredDrive
    is_same_recording: bool = False
    events: dict[str, list[Event]] = field(default_factory=dict)  # alarms_lost, stops_gained, …
    figures: dict[str, float] = field(default_factory=dict)
    pixels: ClassPairs = field(default_factory=dict)  # how many frames' worth of the drive's
    frames: list[FrameChange] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _missing_from(others: Sequence[Event], events: Sequence[Event]) -> list[Event]:
    """Those of `events` that overlap none of `others`, which are in time order."""
    ends = [other["end"] for other in others]
    nearest = np.searchsorted(ends, [event["start"] - _SAME_EVENT for event in events])
    return [
        event
        for event, at in zip(events, nearest, strict=True)
        if at == len(others) or others[at]["start"] > event["end"] + _SAME_EVENT
    ]


def _look_alike(old: Samples, new: Samples) -> bool:
    """Names cannot tell two folders called `images` apart, nor know a renamed bag."""
    frames = sorted(old.frames & new.frames)
    for frame in frames[:: max(1, len(frames) // 4)]:
        a, b = (
            cv2.resize(side.grey(frame, "camera"), (16, 12), interpolation=cv2.INTER_AREA)
            for side in (old, new)
        )
        if cv2.absdiff(a, b).mean() > _SAME_PICTURE:
            return False
    return bool(frames)


def _paired_rows(change: DriveChange) -> dict[int, Sequence[FrameRow]]:
    sides = []
    for drive in (change.old, change.new):
        sides.append(read_rows(drive.folder, drive.summary["figures"]["frames"]))
        if not sides[-1] and (table := drive.folder / "frames.csv").exists():
            change.notes.append(f"{table} is not as replay wrote it, and is left out")
    return {pair[0].frame: pair for pair in zip(*sides, strict=False)}


def _add_frames(
    change: DriveChange, old: Samples, new: Samples, rows: dict[int, Sequence[FrameRow]]
) -> None:
    compare = FrameComparer((change.old, change.new), (old, new))
    change.frames = [compare(x, rows.get(x, ())) for x in sorted(old.frames & new.frames)]
    shares = compare.pixels / len(change.frames)
    change.pixels = compare.named(shares * change.new.summary["figures"]["frames"])
    change.figures |= compare.people | {"disagreement": float(shares.sum() - shares.trace())}


def _add_unknown_things(change: DriveChange, rows: dict[int, Sequence[FrameRow]]) -> None:
    """Only a thing that lay on sure ground for both models tests both."""
    old, new = (
        {(x["frame"], *x["box"]): x["blocks"] for x in drive.summary["unknown_things"]}
        for drive in (change.old, change.new)
    )
    if not (both := sorted(old.keys() & new.keys())):
        return
    lost = [key for key in both if old[key] and not new[key]]
    change.figures |= {
        "unknown_things_of_both": len(both),
        "unknown_things_lost": len(lost),
        "unknown_things_gained": sum(new[key] and not old[key] for key in both),
    }
    for frame in {key[0] for key in both} if change.frames else ():
        here, topic = [key for key in both if key[0] == frame], "unknown_things"
        before, after = (sum(not side[key] for key in here) for side in (old, new))
        boxes = [list(key[1:]) for key in here if key in lost]
        shown = FrameChange(
            frame, rows.get(frame, ()), {}, {topic: (before, after)}, {topic: boxes}
        )
        change.frames.append(shown)


def drive_change(old: StoredDrive, new: StoredDrive) -> DriveChange:
    change, before, after = DriveChange(old, new), old.summary, new.summary
    lengths = [
        (x["figures"]["frames"], x["figures"]["duration"], x["start"]) for x in (before, after)
    ]
    if not np.allclose(lengths[0], lengths[1], rtol=0, atol=1e-3):
        return change
    rows = _paired_rows(change)
    if (old_samples := old.samples()) and (new_samples := new.samples()):
        if not _look_alike(old_samples, new_samples):
            return change
        _add_frames(change, old_samples, new_samples, rows)
    elif any(before.get(key) != after.get(key) for key in ("input", "topic")):
        return change
    change.is_same_recording = True
    _add_unknown_things(change, rows)
    for name, key in (("alarms", "events"), ("stops", "stops")):
        if all(name in summary["figures"] for summary in (before, after)):
            change.events[f"{name}_gained"] = _missing_from(before[key], after[key])
            change.events[f"{name}_lost"] = _missing_from(after[key], before[key])
    change.figures |= {name: len(events) for name, events in change.events.items()}
    if rows:
        differ = [(a.state == "in_odd") != (b.state == "in_odd") for a, b in rows.values()]
        change.figures["verdict_disagreement"] = float(np.mean(differ))
    return change
