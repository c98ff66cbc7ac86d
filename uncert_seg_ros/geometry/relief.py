"""What depth alone says of the ground: what stands up or hangs low, drops away, or is missing."""

from dataclasses import dataclass

import cv2
import numpy as np

from uncert_seg_ros.support.errors import InputError

_GRADE = 0.2  # the steepest ground, against the robot's own
_STEP, _NOISE = 0.1, 0.012  # a step counts from this height in metres, or this share of its range
_HOLE = 0.2  # metres: a hole counts if it could hide a thing of this height
_FLAT = 0.04  # metres by which a mark may lie over or under the ground around it
_FAR = np.float32(1e4)
_SOLID = np.ones((2, 2), np.uint8)  # less than this is noise


@dataclass(frozen=True, eq=False)
class Relief:
    """Each array is on the polar grid."""

    ranges: np.ndarray  # level metres from the camera; 0 without depth
    heights: np.ndarray  # over the ground under the robot
    raised: np.ndarray  # it stands up, or hangs under the robot's height
    sunken: np.ndarray
    holes: np.ndarray
    reached: np.ndarray  # the range of the last ground up to this row; 0 before any

    def is_flat(self, box: tuple[slice, slice], patch: np.ndarray, around: np.ndarray) -> bool:
        """Whether depth shows `patch` level with the ground `around` it, row by row."""
        measured, heights = self.ranges[box] > 0, self.heights[box]
        inside, around = patch & measured, around & measured
        if inside.sum() < 0.8 * patch.sum() or around.sum() < 8:
            return False
        rows = np.indices(patch.shape)[0]
        level = np.polyval(np.polyfit(rows[around], heights[around], 1), rows[inside])
        off = np.abs(heights[inside] - level) > _FLAT
        return bool(off.mean() < 0.05 and not (self.raised[box] & patch).any())


def height_of_camera(ranges: np.ndarray, slopes: np.ndarray, sure: np.ndarray) -> float:
    """From the nearest sure ground; NaN without enough. Refuses depth that is upside down."""
    rows, columns = np.nonzero((sure & (ranges > 0) & (slopes > 0.02))[::2, ::4])
    if len(rows) < 30:
        return np.nan
    found, slopes, third = (
        ranges[2 * rows, 4 * columns],
        slopes[2 * rows, 4 * columns],
        len(rows) // 3,
    )
    near, far = np.median(found[:third]), np.median(found[-third:])
    if far < 0.7 * near and slopes[-third:].mean() < 0.7 * slopes[:third].mean():
        raise InputError(
            "this is no depth, as the ground gets nearer towards the horizon: "
            "if it is disparity, convert it to metres"
        )
    return float(np.median((found * slopes)[:third]))


def _running(operation: np.ufunc, values: np.ndarray) -> np.ndarray:
    """`accumulate` from row to row, which NumPy's own does several times slower."""
    for row in range(1, len(values)):
        operation(values[row - 1], values[row], out=values[row])
    return values


def _solid(cells: np.ndarray) -> np.ndarray:
    core = cv2.erode(cells.view(np.uint8), _SOLID, anchor=(0, 0), borderValue=0)
    return cv2.dilate(core, _SOLID, anchor=(1, 1)).view(bool)


def relief_of(
    ranges: np.ndarray, slopes: np.ndarray, watched: np.ndarray, height: float, headroom: float
) -> Relief:
    """Goes out along each bearing, from the ground under the robot."""
    measured, heights = ranges > 0, np.float32(height) - slopes * ranges
    step = np.maximum(np.float32(_STEP), np.float32(_NOISE) * ranges)
    # The ground is nowhere higher than the steepest slope from any nearer point.
    over_slope = np.where(measured, heights - np.float32(_GRADE) * ranges, _FAR)
    lowest = np.minimum(_running(np.minimum, over_slope.copy()), 0)
    stands = measured & (over_slope - lowest > step)

    is_ground = measured & ~stands
    rows, columns = np.arange(len(ranges), dtype=np.int32)[:, None], np.arange(ranges.shape[1])
    last = _running(np.maximum, np.where(is_ground, rows, np.int32(-1)))
    index, is_known = last * len(columns) + columns, last >= 0
    reached, level = ranges.take(index) * is_known, heights.take(index) * is_known
    # Two rows back, since a depth camera smears an edge.
    before, level_before = np.zeros_like(reached), np.zeros_like(level)
    before[2:], level_before[2:] = reached[:-2], level[:-2]
    expected = (np.float32(height) - level_before) / np.maximum(slopes, np.float32(1e-3))
    fall = level_before - heights - np.float32(_GRADE) * np.abs(expected - before)
    sunken = is_ground & (fall > np.maximum(np.float32(_STEP), np.float32(_NOISE) * before))

    lowest_slope = slopes[watched.argmax(axis=0), columns]
    hidden = np.where(
        is_known,
        np.float32(height) - level - slopes * reached,
        height * (1 - slopes / np.maximum(lowest_slope, 1e-3)),
    )
    missing = watched & ~measured
    # A hole begins at its lowest row, though only a higher one shows that it is large.
    large = _running(np.maximum, np.where(missing & (hidden > _HOLE), -last, -len(rows))[::-1])
    holes = missing & (large[::-1] == -last)
    raised = _solid(stands & (heights < headroom))
    return Relief(ranges, heights, raised, _solid(sunken), _solid(holes), reached)
