"""Where each bearing lies in the picture.

Everything upright at one bearing stands in one column of the polar grid, however the camera is
mounted and whatever its lens. Bearings rise to the left, from where the camera looks. Rows go from
near to far, and on upwards.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from uncert_seg_ros.geometry.lens import Lens, rays
from uncert_seg_ros.geometry.mount import Mount
from uncert_seg_ros.perception.scaling import Size
from uncert_seg_ros.support.errors import InputError

_MAX_BEARINGS, _MAX_ROWS = 360, 200
_PIXELS_A_ROW, _PIXELS_A_BEARING = 2, 3  # of the network's input
_STEEPEST = 1.45  # radians down; under the camera all bearings meet
_HILL, _HIGHEST = 0.08, 0.8  # radians up, to which depth is followed in every row, and at all
_ROWS_OVERHEAD = 20  # at most


@dataclass(frozen=True, eq=False)
class PolarGrid:
    lens: Lens
    to_level: np.ndarray  # turns the optical frame so that x is at bearing 0, and z up
    bearings: np.ndarray
    dips: np.ndarray  # of each row, in radians under the horizon
    pixel: float  # radians that a pixel of the network's input spans

    @cached_property
    def step(self) -> float:
        return float(self.bearings[1] - self.bearings[0])

    @cached_property
    def row_step(self) -> float:
        return float(self.dips[0] - self.dips[1])

    @cached_property
    def rows(self) -> np.ndarray:
        """Their numbers, as a column."""
        return np.arange(len(self.dips), dtype=np.int16)[:, None]

    @cached_property
    def columns(self) -> np.ndarray:
        return np.arange(len(self.bearings))

    @cached_property
    def directions(self) -> np.ndarray:
        """Of the bearings, as complex numbers of length 1."""
        return np.exp(1j * self.bearings)

    @cached_property
    def optical_rays(self) -> np.ndarray:
        """Rows × bearings × 3, each one level metre long."""
        level = np.cos(self.bearings), np.sin(self.bearings), -np.tan(self.dips)[:, None]
        return np.dstack(np.broadcast_arrays(*level)) @ self.to_level

    def column(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The bearing nearest to each point on the ground, and whether the grid has it."""
        index = np.rint(
            (np.arctan2(points.imag, points.real) - self.bearings[0]) / self.step
        ).astype(int)
        inside = (index >= 0) & (index < len(self.bearings))
        return index * inside, inside

    def sample(self, plane: np.ndarray, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
        """A plane of any size that covers the picture, on this grid."""
        pixels = _pixels(self, plane.shape[:2], interpolation == cv2.INTER_NEAREST)
        return cv2.remap(plane, *pixels, interpolation, borderMode=cv2.BORDER_REPLICATE)

    def visible(self) -> np.ndarray:
        return np.asarray(((self.shares >= 0) & (self.shares <= 1)).all(axis=2))

    @cached_property
    def shares(self) -> np.ndarray:
        """Rows × bearings × (x, y), in shares of the picture."""
        return np.nan_to_num(shares_of(self.optical_rays, self.lens), nan=-1).clip(-1, 2)

    def cells_of(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row and the column nearest to each ray x/z, y/z. The row is -1 outside the grid."""
        ahead, left, up = np.tensordot(self.to_level, np.nan_to_num([x, y, np.ones_like(x)]), 1)
        place = (np.arctan2(left, ahead) - self.bearings[0]) / self.step
        dips = np.arctan2(-up, np.hypot(ahead, left))
        rows = np.rint(np.interp(-dips, -self.dips, np.arange(len(self.dips)))).astype(int)
        inside = np.isfinite(x) & (dips >= self.dips[-1] - self.row_step)
        return np.where(inside, rows, -1), np.rint(place).clip(0, len(self.bearings) - 1).astype(
            int
        )


def first_rows(cells: np.ndarray) -> np.ndarray:
    """The first true row of each bearing, or the number of rows."""
    countdown = np.arange(len(cells), 0, -1, dtype=np.uint8)[:, None]  # so under 256 rows
    return np.asarray(len(cells) - (cells.view(np.uint8) * countdown).max(axis=0).astype(int))


def shares_of(optical: np.ndarray, lens: Lens) -> np.ndarray:
    """Where points of the optical frame are, in shares of the picture. NaN behind the camera."""
    z = np.where(optical[..., 2] > 1e-3, optical[..., 2], np.nan)
    pixels = np.stack(lens.project(optical[..., 0] / z, optical[..., 1] / z), axis=-1)
    return ((pixels + 0.5) / lens.size[::-1]).astype(np.float32)


@lru_cache(maxsize=32)
def _pixels(grid: PolarGrid, size: Size, nearest: bool) -> tuple[np.ndarray, np.ndarray]:
    pixels = grid.shares * np.array(size[::-1], np.float32) - np.float32(0.5)
    return cv2.convertMaps(pixels, None, cv2.CV_16SC2, nninterpolation=nearest)  # type: ignore


@lru_cache(maxsize=8)
def polar_grid(lens: Lens, size: Size, roll: float, pitch: float, overhead: bool) -> PolarGrid:
    """For a network input of `size`. With `overhead`, it goes on over the horizon."""
    to_level = np.reshape(Mount.looking(0, pitch, roll=roll).rotation, (3, 3))
    x, y = rays(lens, (size[0] // 2 + 1, size[1] // 4 + 1), (1, 1))
    ahead, left, up = np.tensordot(to_level, [x, y, np.ones_like(x)], 1)
    dips = np.arctan2(-up, np.hypot(ahead, left))
    highest = max(float(np.nan_to_num(dips).min(initial=0)), -_HIGHEST)
    ground = (dips > -_HILL * overhead) & (dips < _STEEPEST)
    if ground.sum() < x.shape[1]:
        raise InputError("the camera sees no ground: its pitch is positive when it looks down")
    pixel = lens.size[0] / size[0] / lens.matrix[4]
    seen, dips = np.arctan2(left, ahead)[ground], dips[ground]
    count = np.clip(np.ptp(seen) / pixel / _PIXELS_A_BEARING, 8, _MAX_BEARINGS)
    bearings = np.linspace(float(seen.min()), float(seen.max()), int(count))
    count = np.clip(np.ptp(dips) / pixel / _PIXELS_A_ROW, 8, _MAX_ROWS)
    dips = np.linspace(float(dips.max()), float(dips.min()), int(count))
    if overhead:
        step = max(2 * (dips[0] - dips[1]), (dips[-1] - highest) / _ROWS_OVERHEAD)
        dips = np.r_[dips, np.arange(dips[-1] - step, highest, -step)]
    return PolarGrid(lens, to_level, bearings, dips, pixel)
