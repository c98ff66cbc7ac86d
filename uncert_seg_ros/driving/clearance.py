"""A speed limit with the motion that it was computed for, and what it says of other motions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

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

    def allows(self, limit: float, motion: Sequence[float], age: float) -> float:
        """What is left of one of the two limits for this motion, `age` seconds later."""
        room = limit * self.reaction_time + limit**2 / (2 * self.braking)
        left = min(room - limit * max(0.0, age - _BETWEEN_LIMITS), self.shared_way(motion))
        if left >= room:
            return limit
        root = math.sqrt(self.reaction_time**2 + 2 * max(left, 0.0) / self.braking)
        return self.braking * (root - self.reaction_time)
