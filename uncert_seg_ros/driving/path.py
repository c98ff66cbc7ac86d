"""The strip that the robot sweeps along its arc, and how much of it one frame shows clear."""

import math
from dataclasses import dataclass

import numpy as np

from uncert_seg_ros.geometry.free_space import FreeSpace

_STEPS = np.linspace(0, 1, 101)[1:]


@dataclass(frozen=True)
class Path:
    """It starts under the camera, along x. Distances run along its middle."""

    curvature: float  # 1/m, positive to the left
    width: float

    def points(self, along: np.ndarray, left: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        if abs(self.curvature) < 1e-6:
            return along, np.full_like(along, left)
        radius, turned = 1 / self.curvature, along * self.curvature
        return (radius - left) * np.sin(turned), radius - (radius - left) * np.cos(turned)

    def distances(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """How far along the path each point lies; infinite beside it or behind the camera."""
        along, beside, bend = x, y, abs(self.curvature)
        if bend >= 1e-6:
            inwards = 1 / bend - y * math.copysign(1, self.curvature)
            along, beside = np.arctan2(x, inwards) / bend, np.hypot(x, inwards) - 1 / bend
        return np.where((np.abs(beside) <= self.width / 2) & (along >= 0), along, np.inf)

    def obstacles(self, free: FreeSpace) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each bearing, where the ground is blocked: x, y, and the distance along the path."""
        x, y = free.ranges * np.cos(free.view.bearings), free.ranges * np.sin(free.view.bearings)
        return x, y, np.where(free.blocked, self.distances(x, y), np.inf)

    def sight(self, free: FreeSpace, blind: float) -> float:
        """How far its middle stays on sure ground: it may turn out of view, or behind something."""
        along = blind + (free.max_range - blind) * _STEPS
        x, y = self.points(along)
        columns, inside = free.view.column(x, y)
        seen = inside & (np.hypot(x, y) <= free.ranges[columns] + 1e-6)
        if seen.all():
            return free.max_range
        first = seen.argmin()
        at_obstacle = inside[first] and free.blocked[columns[first]]  # which has a finer distance
        return float(along[first] if at_obstacle else along[first - 1] if first else 0.0)

    def outline(self, free: FreeSpace, distance: float) -> np.ndarray:
        """The path up to `distance`, as a polygon in shares of the picture."""
        along = np.geomspace(min(float(free.nearest.min()), distance), distance, 16)
        left, right = (self.points(along, side * self.width / 2) for side in (1, -1))
        return np.vstack([free.in_picture(*left), free.in_picture(*right)[::-1]])
