"""What the report shows of each frame: the monitor's signals, the speed limit, and the truth."""

from dataclasses import dataclass

from uncert_seg_ros.odd.signals.table import SIGNALS
from uncert_seg_ros.replay.figures import Unit
from uncert_seg_ros.replay.judging import Judged


@dataclass(frozen=True)
class Lane:
    key: str
    title: str
    explanation: str
    unit: Unit
    low_is_bad: bool = True
    is_plotted: bool = True  # on the timeline, and not only beside the picture


_DRIVING = (
    Lane(
        "speed_limit",
        "Speed limit",
        "The speed from which the robot can still stop within the clear distance.",
        "speed",
    ),
    Lane(
        "clear_distance",
        "Clear distance",
        "How far the ground is surely drivable along the robot's path.",
        "metres",
    ),
    Lane("person_distance", "Nearest person", "", "metres", is_plotted=False),
)
_TRUTH = (
    Lane("accuracy", "True accuracy", "The share of pixels that match your labels.", "share"),
    Lane("certain_errors", "Wrong, and certain", "", "share", low_is_bad=False, is_plotted=False),
)


def lanes() -> list[Lane]:
    signals = (
        Lane(s.figure, s.title, s.explanation, "share" if s.is_share else "number", s.low_is_bad)
        for s in SIGNALS
        if s.figure
    )
    return [*_DRIVING, *signals, *_TRUTH]


def values_of(judged: Judged) -> dict[str, float]:
    """By each lane's key; NaN where it was not measured."""
    signals = {s.figure: judged.status.figure(s.figure) for s in SIGNALS if s.figure}
    return signals | {lane.key: getattr(judged, lane.key) for lane in (*_DRIVING, *_TRUTH)}
