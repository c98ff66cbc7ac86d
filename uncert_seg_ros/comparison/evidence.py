"""Which stored frames show why a gate failed, and where else the models differ most."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from uncert_seg_ros.comparison.drive_change import DriveChange
from uncert_seg_ros.comparison.frame_change import FrameChange
from uncert_seg_ros.comparison.release_check import ReleaseCheck

_OF_A_GATE, _MOST_CHANGED, _OF_CLASSES = 3, 4, 3
_MOMENTS = 10  # of a drive, so that the frames are not all of one
_MOST_GATES = 8


@dataclass(frozen=True)
class Evidence:
    title: str
    topic: str
    is_of_gate: bool
    frames: list[tuple[DriveChange, FrameChange]]


def _worst(
    changes: list[DriveChange], topic: str, of_change: bool, count: int
) -> list[tuple[DriveChange, FrameChange]]:
    of_moment: dict[tuple[int, int], tuple[tuple[float, float], DriveChange, FrameChange]] = {}
    for drive, change in enumerate(changes):
        frames = change.new.summary["figures"]["frames"]
        for frame in change.frames:
            old, new = frame.badness.get(topic, (0, 0))
            rank = new - old * of_change, frame.badness.get("disagreement", (0, 0))[1]
            moment = drive, frame.frame * _MOMENTS // frames
            if rank[0] > 0 and (moment not in of_moment or rank > of_moment[moment][0]):
                of_moment[moment] = rank, change, frame
    # Each drive's worst comes before any drive's second worst.
    taken, ranked = Counter[int](), []
    for rank, change, frame in sorted(of_moment.values(), key=lambda x: x[0], reverse=True):
        ranked.append((taken[id(change)], -rank[0], change, frame))
        taken[id(change)] += 1
    return [(change, frame) for *_, change, frame in sorted(ranked, key=lambda x: x[:2])[:count]]


def evidence(check: ReleaseCheck) -> Iterator[Evidence]:
    """A failed gate has its entry even where no stored frame shows the failure."""
    comparison, changes = check.comparison, check.comparison.changes
    failed = {finding.topic: finding for finding in reversed(check.failures) if finding.topic}
    for topic, finding in list(failed.items())[::-1][:_MOST_GATES]:
        frames = _worst(changes, topic, finding.is_of_change, _OF_A_GATE)
        yield Evidence(finding.title, topic, True, frames)
    # A small class never changes the most pixels, so the worst classes get a frame each.
    for topic in [x for x in comparison.worst_classes()[:_OF_CLASSES] if x not in failed]:
        title = f"The class {topic.partition('.')[2]}"
        yield Evidence(title, topic, False, _worst(changes, topic, True, 1))
    if "disagreement" not in failed:
        frames = _worst(changes, "disagreement", True, _MOST_CHANGED)
        yield Evidence("The most changed frames", "disagreement", False, frames)
