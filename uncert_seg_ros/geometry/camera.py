"""The camera as it stood over the ground in one frame."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from uncert_seg_ros.geometry.mount import Mount
from uncert_seg_ros.geometry.polar_grid import PolarGrid, first_rows, shares_of
from uncert_seg_ros.geometry.pose import Placement


@dataclass(frozen=True, eq=False)
class Watched:
    """The cells of a polar grid that are in the picture, and not ignored."""

    cells: np.ndarray

    @cached_property
    def first(self) -> np.ndarray:
        """Each bearing's lowest row; the number of rows if it has none."""
        return first_rows(self.cells)

    @cached_property
    def last(self) -> np.ndarray:
        return np.asarray(len(self.cells) - 1 - self.cells[::-1].argmax(axis=0))


@dataclass(frozen=True, eq=False)
class Camera:
    grid: PolarGrid = field(repr=False)
    mount: Mount
    watched: Watched = field(repr=False)
    lean: np.ndarray = field(repr=False)  # radians by which each bearing dips beyond the grid's
    reach: float  # the range up to which the ground is trusted

    @property
    def height(self) -> float:
        return self.mount.height

    @cached_property
    def lean_ahead(self) -> float:
        return float(np.interp(0, self.grid.bearings, self.lean))

    @cached_property
    def on_robot(self) -> Placement:
        return Placement(complex(*self.mount.position[:2]), self.mount.yaw)

    def slope(self, rows: np.ndarray, lower: float | np.ndarray = 0.0) -> np.ndarray:
        """Metres down for one metre outwards, at one row of each bearing, or some rows lower."""
        dips = self.grid.dips.take(rows, mode="clip") + (self.lean + lower * self.grid.row_step)
        return np.asarray(np.tan(np.minimum(dips, 1.5)))

    def flat_range(self, slopes: np.ndarray) -> np.ndarray:
        return np.asarray(self.height / np.maximum(slopes, 1e-6))

    def range_error(self, ranges: np.ndarray) -> np.ndarray:
        """By how much a range on flat ground changes from one row to the next."""
        return (ranges * ranges + self.height**2) * (self.grid.row_step / self.height)

    def shares(self, points: np.ndarray) -> np.ndarray:
        """N×2 shares of the picture, for points on the ground as the camera's frame has them."""
        lean = np.interp(np.angle(points), self.grid.bearings, self.lean)
        level = np.array([points.real, points.imag, lean * np.abs(points) - self.height]).T
        return shares_of(level @ self.grid.to_level, self.grid.lens)
