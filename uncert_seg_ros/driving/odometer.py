"""Dead reckoning over the few metres for which an obstacle is remembered."""

import math
from dataclasses import dataclass

STANDING = 0.05  # m/s
_TURNING = 0.1  # rad/s
_STALE = 0.5  # seconds


@dataclass(frozen=True)
class Pose:
    x: float = 0.0
    y: float = 0.0
    heading: float = 0.0
    travelled: float = 0.0  # falls in reverse

    def moved(self, metres: float, radians: float) -> "Pose":
        middle = self.heading + radians / 2
        x, y = self.x + metres * math.cos(middle), self.y + metres * math.sin(middle)
        return Pose(x, y, self.heading + radians, self.travelled + metres)

    def to_world(self, ahead: float, left: float) -> tuple[float, float]:
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        return self.x + ahead * cos - left * sin, self.y + ahead * sin + left * cos

    def to_robot(self, x: float, y: float) -> tuple[float, float]:
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        return (x - self.x) * cos + (y - self.y) * sin, (y - self.y) * cos - (x - self.x) * sin


@dataclass
class Odometer:
    pose: Pose = Pose()
    time: float | None = None  # of the pose
    heard: float | None = None  # when odometry last came
    speed: float = 0.0
    turn: float = 0.0
    curvature: float = 0.0

    def is_live(self, now: float) -> bool:
        return self.heard is not None and abs(now - self.heard) <= _STALE

    def at(self, time: float) -> Pose:
        """A little before or after the last message."""
        elapsed = 0.0 if self.time is None else max(-1.0, min(1.0, time - self.time))
        return self.pose.moved(self.speed * elapsed, self.turn * elapsed)

    def hear(self, speed: float, turn: float, now: float) -> None:
        if self.is_live(now):
            self.speed, self.turn = (self.speed + speed) / 2, (self.turn + turn) / 2
        self._advance(speed, turn, now)
        self.heard = now
        # A robot that stopped for something on its arc would otherwise creep up to it.
        if speed >= STANDING:
            self.curvature = turn / speed
        elif speed <= -STANDING or abs(turn) >= _TURNING:
            self.curvature = 0.0

    def assume(self, limit: float, braking: float, now: float) -> None:
        """Without odometry: straight ahead, and as fast as a robot that obeys its limit can be."""
        elapsed = math.inf if self.time is None else abs(now - self.time)
        self._advance(max(limit, self.speed - braking * elapsed), 0.0, now)
        self.curvature = 0.0

    def _advance(self, speed: float, turn: float, now: float) -> None:
        self.pose, self.time, self.speed, self.turn = self.at(now), now, speed, turn
