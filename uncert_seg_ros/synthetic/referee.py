"""Whether the robot hit something, and whether it could have braked.

It knows the truth, and shares no geometry with the product, so one mistake cannot fool both.
"""

import math
from collections.abc import Iterable

import numpy as np

from uncert_seg_ros.synthetic.robots import BRAKE_DELAY, BRAKING, PERIOD, Robot
from uncert_seg_ros.synthetic.route import Route

_STEP, _HORIZON = 0.02, 60.0  # metres


def outline(polygons: Iterable[np.ndarray]) -> np.ndarray:
    """Points (x, z) close together along the edges of polygons of (x, z)."""
    points = [
        np.linspace(a, b, 2 + int(math.dist(a, b) / _STEP))
        for corners in polygons
        for a, b in zip(corners, np.roll(corners, -1, axis=0), strict=True)
    ]
    every = np.concatenate([np.zeros((0, 2)), *points])
    return every[np.unique(np.rint(every / _STEP), axis=0, return_index=True)[1]]


class Referee:
    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self.hit_at: float | None = None  # m/s
        self.gap = math.inf  # metres to the first touch, on the way that the planner asks for
        self.entry: tuple[float, float] | None = None  # gap and speed when that way was blocked
        self._swept: tuple[Route, bytes] | None = None
        self._touches = np.zeros(0)

    @property
    def could_brake(self) -> bool:
        """With perfect sight, but the same camera rate, latency and brakes."""
        if self.entry is None:
            return self.hit_at is None
        gap, speed = self.entry
        return gap >= speed * (2 * PERIOD + BRAKE_DELAY) + speed**2 / (2 * BRAKING)

    def watch(self, way: Route, travelled: float, speed: float, solid: np.ndarray) -> None:
        """`solid` holds the points (x, z) that the robot must not touch."""
        if self._swept != (way, solid.tobytes()):
            self._swept = way, solid.tobytes()
            places = (
                np.arange(math.floor(travelled / _STEP), (travelled + _HORIZON) / _STEP) * _STEP
            )
            self._touches = places[self._covers(way, places, solid)]
        ahead = self._touches[self._touches > travelled - _STEP]
        self.gap = max(0.0, float(ahead[0]) - travelled) if len(ahead) else math.inf
        if self.gap < _STEP and self._covers(way, np.array([travelled]), solid)[0]:
            self.hit_at = speed
        else:
            self.entry = (self.entry or (self.gap, speed)) if len(ahead) else None

    def _covers(self, way: Route, places: np.ndarray, solid: np.ndarray) -> np.ndarray:
        """For each place on the way, whether the robot's body has one of the points in it."""
        robot, covers = self._robot, np.zeros(len(places), bool)
        if len(solid):
            x, z, course = way.at(places)
            reach = math.hypot(max(robot.front, robot.rear), robot.width / 2)
            (left, near), (right, far) = solid.min(axis=0) - reach, solid.max(axis=0) + reach
            close = (x > left) & (x < right) & (z > near) & (z < far)
            dx, dz = solid[:, :1] - x[close], solid[:, 1:] - z[close]
            sin, cos = np.sin(course[close] - way.crab), np.cos(course[close] - way.crab)
            ahead, aside = dx * sin + dz * cos, dx * cos - dz * sin
            inside = (ahead <= robot.front) & (ahead >= -robot.rear)
            covers[close] = (inside & (np.abs(aside) < robot.width / 2)).any(axis=0)
        return covers
