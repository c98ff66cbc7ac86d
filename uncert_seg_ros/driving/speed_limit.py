"""From the free space and the verdict to the speed from which the robot can still stop."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from uncert_seg_ros.driving.hidden_obstacles import Mark, still_hidden
from uncert_seg_ros.driving.odometer import STANDING, Odometer, Pose
from uncert_seg_ros.driving.path import Path
from uncert_seg_ros.driving.settings import DrivingSettings
from uncert_seg_ros.geometry.free_space import FreeSpace
from uncert_seg_ros.odd.status import ALARMS, OddStatus

_WINDOW = 0.35  # seconds of frames that vote on the clear distance
_VOTERS = 3  # at least, however slow the camera
_MINORITY = 0.4  # of them cannot shorten it
_STALE = 1.0  # seconds after which a free space says nothing
_IN_VIEW = 1.1  # the robot stops this times as far from an obstacle as the view begins
_SAME_THING = 0.5  # metres along the path
_MAX_MARKS = 60


def stopping_speed(room: float, delay: float, braking: float) -> float:
    """The v for which v·delay + v²/(2·braking) is `room`."""
    return braking * (math.sqrt(delay**2 + 2 * max(room, 0.0) / braking) - delay)


@dataclass(frozen=True)
class SpeedLimit:
    """The distances are NaN without a fresh free space."""

    speed_limit: float
    clear_distance: float
    person_distance: float
    reason: str
    path: Path | None = None
    front: float = 0.0

    def outline(self, free: FreeSpace) -> np.ndarray:
        """The clear part of the path, as a polygon in shares of the picture."""
        if self.path is None or not self.clear_distance:
            return np.zeros((0, 2), np.float32)
        return self.path.outline(free, self.front + self.clear_distance)


@dataclass(frozen=True)
class _Sighting:
    """What one frame shows of the path, in metres from the camera."""

    taken: float
    travelled: float
    distance: float
    foot: list[list[float]]  # of what ends it: x and y in the odometer's frame, and `Mark.low`


@dataclass
class _Memory:
    odometer: Odometer = field(default_factory=Odometer)
    window: list[_Sighting] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    # From here on, as of the newest frame.
    distance: float = 0.0
    is_hidden: bool = False  # a remembered obstacle sets that distance
    blind: float = 0.0
    person_distance: float | None = None
    lag: float = 0.0  # seconds by which `distance` is older still


class SpeedLimiter:
    """A pure state machine. All times are seconds on one steady clock of the caller's choice."""

    def __init__(self, settings: DrivingSettings) -> None:
        self.settings, self._memory = settings, _Memory()

    def snapshot(self) -> dict[str, Any]:
        return asdict(self._memory)

    def restore(self, snapshot: dict[str, Any]) -> None:
        odometer = snapshot["odometer"]
        parts: dict[str, Any] = {
            "odometer": Odometer(**odometer | {"pose": Pose(**odometer["pose"])}),
            "window": [_Sighting(**sighting) for sighting in snapshot["window"]],
            "marks": [Mark(**mark) for mark in snapshot["marks"]],
        }
        self._memory = _Memory(**snapshot | parts)

    def move(self, forward: float, turn: float, now: float) -> None:
        """Odometry, in m/s and rad/s. A value that is not finite counts as no message."""
        if math.isfinite(forward + turn):
            self._memory.odometer.hear(
                -forward if self.settings.rear_camera else forward, turn, now
            )

    def observe(self, free: FreeSpace, taken: float) -> None:
        memory, odometer = self._memory, self._memory.odometer
        has_odometry = odometer.heard is not None and -_STALE < taken - odometer.heard < _STALE / 2
        if not has_odometry:
            odometer.assume(self._safe_speed(0.0, 0.0), self.settings.braking, taken)
            memory.marks = [mark.not_passed(odometer.pose) for mark in memory.marks]
        if odometer.heard is None:  # a gap in the odometry must not free the robot
            oldest = taken - self.settings.forget_after
            memory.marks = [mark for mark in memory.marks if mark.seen >= oldest]
        pose, path = odometer.at(taken), Path(odometer.curvature, self.settings.robot_width)
        memory.blind = _blind_distance(free)
        memory.person_distance = free.person_distance if free.person_distance < math.inf else None
        recent = [old for old in memory.window if 0 <= taken - old.taken <= _STALE]
        young = sum(taken - old.taken < _WINDOW for old in recent)
        memory.window = [*recent[-max(young, _VOTERS - 1) :], self._sight(free, path, pose, taken)]

        def left(sighting: _Sighting) -> float:
            return sighting.distance - has_odometry * (pose.travelled - sighting.travelled)

        # One frame alone neither stops the robot nor lets it go, and a flickering obstacle counts.
        votes = sorted(memory.window, key=left)
        agreed = votes[max(1, int(_MINORITY * len(votes))) if len(votes) >= _VOTERS else 0]
        memory.distance, memory.lag = left(agreed), 0.0 if has_odometry else taken - agreed.taken

        marks = (still_hidden(mark, free, pose, taken) for mark in memory.marks)
        hidden = [mark for mark in marks if mark][-_MAX_MARKS:]
        foot = agreed.foot if len(votes) >= _VOTERS else []
        memory.marks = hidden + [Mark(x, y, taken, bool(low)) for x, y, low in foot]
        x, y = np.reshape([pose.to_robot(mark.x, mark.y) for mark in hidden], (-1, 2)).T
        remembered = float(path.distances(x, y).min()) if hidden else math.inf
        memory.is_hidden = remembered < memory.distance
        memory.distance = min(memory.distance, remembered)

    def limit(self, status: OddStatus, now: float) -> SpeedLimit:
        memory, settings, odometer = self._memory, self.settings, self._memory.odometer
        if not memory.window or not abs(age := now - memory.window[-1].taken) <= _STALE:
            return SpeedLimit(0.0, math.nan, math.nan, "there is no fresh free space")
        driven = odometer.at(now).travelled - memory.window[-1].travelled
        driven = max(0.0, driven) if odometer.is_live(now) else 0.0
        clear = max(0.0, memory.distance - driven - settings.robot_front)
        speed = self._safe_speed(max(0.0, age), driven)
        reason = "the way is clear" if speed == settings.max_speed else f"{clear:.1f} m are clear"
        if memory.is_hidden:
            reason += ", up to an obstacle that went out of view: reverse until its place shows"
        if status.state != "in_odd":
            signals = {status.signal, *status.out}
            is_mild = status.state in ALARMS and signals <= set(settings.slow_signals)
            if (cap := settings.cautious_speed * is_mild) <= speed:
                speed, reason = cap, status.reason
        person = math.inf if memory.person_distance is None else memory.person_distance
        path = Path(odometer.curvature, settings.robot_width)
        return SpeedLimit(speed, clear, person, reason, path, settings.robot_front)

    def _safe_speed(self, age: float, driven: float) -> float:
        """It must hold from where the picture was taken, and from where the robot is by now."""
        memory, settings = self._memory, self.settings
        # An obstacle that stays in view can be seen to leave.
        stop_at = max(settings.robot_front + settings.stop_margin, _IN_VIEW * memory.blind)
        room, delay = memory.distance - stop_at, settings.reaction_time
        return min(
            settings.max_speed,
            stopping_speed(room, delay + age + memory.lag, settings.braking),
            stopping_speed(room - driven, delay, settings.braking),
        )

    def _sight(self, free: FreeSpace, path: Path, pose: Pose, taken: float) -> _Sighting:
        x, y, along = path.obstacles(free)
        nearest, foot = float(along.min()), []
        if (free.cut_off & (along < np.inf)).any():
            nearest = 0.0  # its foot may be anywhere under the picture
        elif nearest < math.inf:
            thing = np.flatnonzero(along <= nearest + _SAME_THING)
            ends = sorted({thing[0], along.argmin(), thing[-1]})
            foot = [
                [*pose.to_world(float(x[i]), float(y[i])), bool(free.ground_behind[i])]
                for i in ends
            ]
        # A robot that stands on an arc out of its view must still be able to start.
        ahead = path if self._memory.odometer.speed >= STANDING else Path(0.0, path.width)
        distance = min(nearest, ahead.sight(free, self._memory.blind))
        return _Sighting(taken, pose.travelled, distance, foot)


def _blind_distance(free: FreeSpace) -> float:
    """Where the view begins, straight ahead."""
    ahead = np.abs(free.view.bearings) <= max(0.1, free.view.step)
    blind = float(free.nearest[ahead].min(initial=np.inf))
    return blind if blind < free.max_range else 0.0
