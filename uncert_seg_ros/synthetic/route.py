"""Where the planner takes the robot: arcs, one after another.

Places are the street's: x to the right, z along it. A positive angle turns right.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

LANE = 1.2  # metres to the right of the road's centre


@dataclass(frozen=True)
class Leg:
    length: float = math.inf
    curvature: float = 0.0


def turn(radius: float, degrees: float) -> Leg:
    return Leg(radius * math.radians(abs(degrees)), math.copysign(1 / radius, degrees))


@dataclass(frozen=True)
class Route:
    """The way of the axle's middle. Its last leg never ends."""

    legs: tuple[Leg, ...] = (Leg(),)
    x: float = LANE
    z: float = 0.0
    course: float = 0.0
    crab: float = 0.0  # the robot moves this far to the right of where it faces

    def at(self, travelled: float | np.ndarray) -> np.ndarray:
        """x, z and course."""
        x, z, course, left = self.x, self.z, self.course, np.asarray(travelled, float)
        for index, leg in enumerate(self.legs, 1):
            way = left if index == len(self.legs) else np.minimum(left, leg.length)
            half = way * leg.curvature / 2
            chord = 2 * np.sin(half) / leg.curvature if leg.curvature else way
            x, z = x + chord * np.sin(course + half), z + chord * np.cos(course + half)
            course, left = course + 2 * half, left - way
        return np.array([x, z, course])

    def place(self, points: np.ndarray, travelled: float) -> np.ndarray:
        """In the street, the N×2 points that are so far right and ahead of a spot of the route."""
        x, z, course = self.at(travelled)
        cos, sin = math.cos(course), math.sin(course)
        return np.asarray(points) @ np.array([[cos, -sin], [sin, cos]]) + (x, z)

    def known_at(self, travelled: float) -> "Route":
        """As far as the planner has shown it: the leg at `travelled` goes on for ever."""
        ends = np.cumsum([leg.length for leg in self.legs])
        return replace(self, legs=self.legs[: 1 + int(np.searchsorted(ends, travelled, "right"))])

    def changed_at(self, travelled: float, legs: tuple[Leg, ...]) -> "Route":
        *done, last = self.known_at(travelled).legs
        cut = replace(last, length=travelled - sum(leg.length for leg in done))
        return replace(self, legs=(*done, cut, *legs))
