"""A speed limit with the motion that it was computed for, and what it says of other motions."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

from uncert_seg_ros.driving.footprint import Footprint
from uncert_seg_ros.driving.settings import DrivingSettings

SLACK = 0.05  # metres round the swept footprint that were checked too
_ANOTHER_WAY = 0.5  # of a point's velocity, with the fastest at 1: then nothing carries over
_BETWEEN_LIMITS = 0.1  # seconds that reaction_time already allows for


@dataclass(frozen=True)
class Clearance:
    """The node's answer to a command. `~/clearance` holds these numbers, in this order.

    Only the motion's direction counts. Speeds are those of the footprint's fastest point.
    """

    forward: float  # m/s, in base_frame
    left: float
    turn: float  # rad/s
    limit: float  # the speed limit
    limit_past_unseen: float  # the same if unseen ground were free, as another camera may know
    max_speed: float
    braking: float
    reaction_time: float
    front: float  # the footprint, in metres from base_frame
    rear: float
    half_width: float

    @classmethod
    def none(cls, robot: DrivingSettings) -> "Clearance":
        """It allows nothing, and so names no motion."""
        outline = Footprint.of(robot, None)
        footprint = outline.front, outline.rear, outline.width / 2
        return cls(0, 0, 0, 0, 0, robot.max_speed, robot.braking, robot.reaction_time, *footprint)

    @property
    def is_sound(self) -> bool:
        is_finite = all(abs(number) < 1e9 for number in astuple(self))
        least = min(self.limit, self.limit_past_unseen, self.reaction_time)
        return is_finite and least >= 0 and min(self.max_speed, self.braking, self.half_width) > 0

    def is_about(self, motion: Sequence[float]) -> bool:
        return not (self.forward or self.left or self.turn) or self.shared_way(motion) > 0

    def fastest_point(self, motion: Sequence[float]) -> float:
        forward, left, turn = motion
        across = max(abs(left + turn * self.front), abs(left - turn * self.rear))
        return math.hypot(abs(forward) + abs(turn) * self.half_width, across)

    def shared_way(self, motion: Sequence[float]) -> float:
        """The metres for which this motion keeps the footprint within SLACK of the checked one."""
        checked = self.forward, self.left, self.turn
        pace, checked_pace = self.fastest_point(motion), self.fastest_point(checked)
        if not (pace and checked_pace):
            return 0.0
        apart = [a / pace - b / checked_pace for a, b in zip(motion, checked, strict=True)]
        if not (drift := self.fastest_point(apart)) <= _ANOTHER_WAY:
            return 0.0
        # After s metres, no point is further off than drift·s + |turn|·s²/2.
        rate = drift + math.sqrt(drift**2 + 2 * abs(apart[2]) * SLACK)
        return 2 * SLACK / rate if rate else math.inf

    def allows(self, motion: Sequence[float]) -> tuple[float, float]:
        """What is left of the two limits for this motion."""
        most = self._stopping_speed(self.shared_way(motion))
        return min(self.limit, most), min(self.limit_past_unseen, most)

    def aged(self, seconds: float) -> "Clearance":
        """When the next one is late, the robot uses up the room that this one promised."""
        if (late := seconds - _BETWEEN_LIMITS) <= 0:
            return self
        limit, past_unseen = (
            self._stopping_speed(speed * (self.reaction_time - late + speed / (2 * self.braking)))
            for speed in (self.limit, self.limit_past_unseen)
        )
        return replace(self, limit=limit, limit_past_unseen=past_unseen)

    def _stopping_speed(self, room: float) -> float:
        root = math.sqrt(self.reaction_time**2 + 2 * max(room, 0.0) / self.braking)
        return self.braking * (root - self.reaction_time) if room > 0 else 0.0
