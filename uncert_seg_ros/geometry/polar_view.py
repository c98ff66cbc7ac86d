"""Where each bearing lies in the picture.

Everything upright at one bearing stands in one column of the polar grid, however the camera is
pitched and whatever its lens. Bearings rise to the left. Rows go from near to far.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from uncert_seg_ros.geometry.lens import Lens, rays
from uncert_seg_ros.perception.scaling import Size

_MAX_BEARINGS, _MAX_ROWS = 360, 200
_PIXELS_A_ROW, _PIXELS_A_BEARING = 2, 3  # of the network's input
_STEEPEST = 1.45  # radians down; under the camera all bearings meet
_STEEPEST_HILL = 0.15  # radians up, to which depth is followed


def pinhole(fov: float, size: Size) -> Lens:
    """An ideal lens with a horizontal field of view of `fov` radians."""
    height, width = size
    focal = width / 2 / math.tan(fov / 2)
    return Lens(size, (focal, 0, (width - 1) / 2, 0, focal, (height - 1) / 2, 0, 0, 1), "", ())


@dataclass(frozen=True, eq=False)
class PolarView:
    bearings: np.ndarray
    slopes: np.ndarray  # of each row: metres down for one metre outwards
    places: np.ndarray  # rows × bearings × (x, y), in shares of the picture
    visible: np.ndarray
    range_per_depth: np.ndarray  # level metres for one metre along the optical axis

    def sample(self, plane: np.ndarray, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
        """A plane of any size that covers the picture, on the polar grid."""
        pixels = _pixels(self, plane.shape[:2])
        return cv2.remap(plane, *pixels, interpolation, borderMode=cv2.BORDER_REPLICATE)

    def column(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The bearing nearest to each point on the ground, and whether the view has it."""
        index = np.rint((np.arctan2(y, x) - self.bearings[0]) / self.step).astype(int)
        inside = (index >= 0) & (index < len(self.bearings))
        return index * inside, inside

    @cached_property
    def step(self) -> float:
        return float(self.bearings[1] - self.bearings[0])


@lru_cache(maxsize=32)
def _pixels(view: PolarView, size: Size) -> tuple[np.ndarray, np.ndarray]:
    x, y = (view.places[..., axis] * np.float32(size[1 - axis]) - 0.5 for axis in (0, 1))
    return x, y


@lru_cache(maxsize=8)
def polar_view(lens: Lens, size: Size, pitch: float, with_hills: bool) -> PolarView | None:
    """For a network input of `size`. None if the camera sees nothing under the horizon."""
    cos, sin = math.cos(pitch), math.sin(pitch)
    x, y = rays(lens, (size[0] // 2 + 1, size[1] // 4 + 1), (1, 1))
    ahead, down = cos - y * sin, sin + y * cos
    dips = np.arctan2(down, np.hypot(ahead, x))
    highest = -_STEEPEST_HILL if with_hills else 0.0
    ground = (dips > highest) & (dips < _STEEPEST)
    if ground.sum() < x.shape[1]:
        return None
    pixel = lens.size[0] / size[0] / lens.matrix[4]  # radians
    seen, dips = np.arctan2(-x, ahead)[ground], dips[ground]
    count = np.clip(np.ptp(seen) / pixel / _PIXELS_A_BEARING, 8, _MAX_BEARINGS)
    bearings = np.linspace(float(seen.min()), float(seen.max()), int(count))
    count = np.clip(np.ptp(dips) / pixel / _PIXELS_A_ROW, 8, _MAX_ROWS)
    slopes = np.tan(np.linspace(float(dips.max()), float(dips.min()), int(count)))

    ahead, right, down = np.broadcast_arrays(np.cos(bearings), -np.sin(bearings), slopes[:, None])
    along_axis = np.maximum(ahead * cos + down * sin, 1e-3)
    pixels = np.dstack(lens.project(right / along_axis, (down * cos - ahead * sin) / along_axis))
    places = np.nan_to_num((pixels + 0.5) / lens.size[::-1], nan=-1).clip(-1, 2).astype(np.float32)
    visible = ((places >= 0) & (places <= 1)).all(axis=2)
    return PolarView(bearings, slopes, places, visible, (1 / along_axis).astype(np.float32))
