"""What the report shows of each frame: the monitor's signals, the speed limit, and the truth."""

from dataclasses import dataclass

from uncert_seg_ros.odd.signals.table import SIGNALS
from uncert_seg_ros.pipeline.outcome import Outcome
from uncert_seg_ros.replay.figures import Unit


@dataclass(frozen=True)
class Lane:
    key: str
    title: str
    explanation: str
    unit: Unit
    low_is_bad: bool = True
    is_plotted: bool = True  # on the timeline, and not only beside the picture
    within: str = ""  # the lane that it is drawn into, if it has none of its own
    when_empty: str = "not measured"


_DRIVING = (
    Lane(
        "speed_limit",
        "Speed limit",
        "The speed from which the robot can still stop within the clear distance.",
        "speed",
    ),
    Lane(
        "driven_speed",
        "Driven speed",
        "How fast the robot really went, by its odometry.",
        "speed",
        low_is_bad=False,
        within="speed_limit",
    ),
    Lane(
        "clear_distance",
        "Clear distance",
        "How far the ground is surely drivable along the robot's path.",
        "metres",
    ),
    Lane(
        "person_distance", "Nearest person", "", "metres", is_plotted=False, when_empty="none seen"
    ),
)
_TRUTH = (
    Lane(
        "accuracy",
        "True accuracy",
        "The share of pixels that match your labels.",
        "share",
        when_empty="no labels",
    ),
    Lane(
        "certain_errors",
        "Wrong, and certain",
        "",
        "share",
        low_is_bad=False,
        is_plotted=False,
        when_empty="no labels",
    ),
)


def lanes() -> list[Lane]:
    signals = (
        Lane(s.figure, s.title, s.explanation, "share" if s.is_share else "number", s.low_is_bad)
        for s in SIGNALS
        if s.figure
    )
    return [*_DRIVING, *signals, *_TRUTH]


def values_of(outcome: Outcome) -> dict[str, float]:
    """By each lane's key; NaN where it was not measured."""
    values = {s.figure: outcome.status.figure(s.figure) for s in SIGNALS if s.figure}
    values |= {lane.key: getattr(outcome.speed, lane.key) for lane in _DRIVING}
    return values | {lane.key: getattr(outcome, lane.key) for lane in _TRUTH}
