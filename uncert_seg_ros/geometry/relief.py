"""What depth alone says of the ground: what stands up or hangs low, drops away, or is missing."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from uncert_seg_ros.geometry.middle import middle
from uncert_seg_ros.support.errors import InputError

_GRADE = 0.2  # the steepest ground, against the robot's own
_STEP, _STEP_BY_RANGE = (
    0.1,
    0.012,
)  # a step counts from this many metres, or this share of its range
_SPREADS, _HIGHEST_STEP = 7, 0.4  # or this many spreads of the depth's noise, but always from this
_NEAR, _HILL = 6, 0.035  # heights of the camera, from where the ground may bend away by this grade
_SMALLEST, _SMALLEST_PIT = (2, 2), (4, 5)  # rows and bearings; less than this is noise
_RAGGED, _WHITE = 0.3, 250  # a share of holes, and a grey level
_STEREO_NOISE = 0.01  # metres
_DROP = 0.07  # metres, so that a kerb counts
_HOLE = 0.2  # metres: a hole counts if it could hide a thing of this height
_FLAT = 0.04  # metres by which a mark may lie over or under the ground around it
_FAR = np.float32(1e4)


@dataclass(frozen=True, eq=False)
class Relief:
    """Each array is on the polar grid."""

    ranges: np.ndarray  # level metres from the camera; 0 without depth
    heights: np.ndarray  # over the ground under the robot
    raised: np.ndarray  # it stands up, or hangs under the robot's height
    stands: np.ndarray  # also if the robot fits under it
    sunken: np.ndarray
    holes: np.ndarray
    reached: np.ndarray  # the range of the ground at this row, also across a hole
    is_noisy: bool

    def is_flat(self, box: tuple[slice, slice], patch: np.ndarray, around: np.ndarray) -> bool:
        """Whether depth shows `patch` level with the ground `around` it, row by row."""
        measured, heights = self.ranges[box] > 0, self.heights[box]
        inside, around = patch & measured, around & measured
        if inside.sum() < 0.8 * patch.sum() or around.any(axis=1).sum() < 3:
            return False
        rows = np.indices(patch.shape)[0]
        level = np.polyval(np.polyfit(rows[around], heights[around], 1), rows[inside])
        return bool((np.abs(heights[inside] - level) > _FLAT).mean() < 0.05)


class NearGround(NamedTuple):
    """The nearer half of the sure ground, as depth measures it."""

    height: float = math.nan  # of the camera over it
    noise: float = 0.0  # the spread of its heights
    plane: tuple[float, float, float] | None = None  # its fall ahead and to the left, and height


def near_ground(
    ranges: np.ndarray, slopes: np.ndarray, bearings: np.ndarray, sure: np.ndarray
) -> NearGround:
    """Refuses depth that is upside down."""
    ranges, slopes, bearings = ranges[::4, ::4], slopes[::4, ::4], bearings[::4]
    is_ground, under = sure[::4, ::4] & (ranges > 0) & (slopes > 0.02), ranges * slopes
    rows, columns = np.nonzero(is_ground)
    if (half := len(rows) // 2) < 20:
        return NearGround()
    pairs = is_ground[1:] & is_ground[:-1]
    if np.count_nonzero(pairs & (ranges[1:] < 0.99 * ranges[:-1])) > 0.7 * np.count_nonzero(pairs):
        raise InputError(
            "this is no depth, as the ground gets nearer towards the horizon: "
            "if it is disparity, convert it to metres"
        )
    steps = np.abs(under[1:] - under[:-1])[pairs]
    near, bearings = (rows[:half], columns[:half]), bearings[columns[:half]]
    under, terms = (
        under[near],
        np.array([np.cos(bearings), np.sin(bearings), slopes[near]]) / slopes[near],
    )
    height = float(middle(under))
    misfit = under - height
    for _ in range(2):
        weighted = terms / (1 + (misfit / _FLAT) ** 2)
        plane = np.linalg.solve(weighted @ terms.T + 1e-3 * np.eye(3), weighted @ under)
        misfit = under - plane @ terms
    noise = float(middle(steps[:half])) if len(steps) else 0.0
    return NearGround(height, noise, tuple(plane.tolist()))


def _running(operation: np.ufunc, values: np.ndarray) -> np.ndarray:
    """`accumulate` from row to row in place, by doubling, which is several times faster."""
    step = 1
    while step < len(values):
        values[step:] = operation(values[step:], values[:-step])
        step *= 2
    return values


def _solid(cells: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Without the parts that are under `size`."""
    kernel = np.ones(size, np.uint8)
    core = cv2.erode(cells.view(np.uint8), kernel, anchor=(0, 0), borderValue=0)
    return cv2.dilate(core, kernel, anchor=(size[1] - 1, size[0] - 1)).view(bool)


def relief_of(
    ranges: np.ndarray,
    slopes: np.ndarray,
    bearings: np.ndarray,
    watched: np.ndarray,
    sure: np.ndarray,
    brightness: np.ndarray,
    height: float,
    headroom: float,
    near: NearGround,
) -> Relief:
    """Goes out along each bearing, from the ground under the robot.

    A stereo camera invents depth among many holes, and where the picture is white. Where the
    network is `sure` of ground, such depth counts as missing, and white ground is left to it.
    """
    heights = np.float32(height) - slopes * ranges
    least = np.float32(min(max(_STEP, _SPREADS * near.noise), _HIGHEST_STEP))
    step = np.maximum(least, np.float32(_STEP_BY_RANGE) * ranges)
    # It must be off the plane of the near ground. Far away, a hill may hide that.
    ahead, left, under = near.plane or (0.0, 0.0, height)
    fall = (ahead * np.cos(bearings) + left * np.sin(bearings)).astype(np.float32)
    over_plane = heights + np.float32(under - height) + fall / np.maximum(slopes, np.float32(0.05))
    off_plane = step - np.float32(_HILL) * np.maximum(ranges - np.float32(_NEAR * height), 0)
    off_level = step + np.float32(_HILL) * ranges
    is_high = (over_plane > off_plane) | (heights > off_level)
    is_low = (over_plane < -off_plane) | (heights < -off_level)
    holed = cv2.blur((watched & (ranges == 0)).view(np.uint8) * np.uint8(255), (15, 15))
    is_white = sure & (brightness >= _WHITE) & (is_noisy := near.noise > _STEREO_NOISE)
    is_invented = sure & (holed > _RAGGED * 255) & (is_high | is_low)
    measured = (ranges > 0) & ~is_invented & ~(is_white & is_low)
    # And the ground is nowhere higher than the steepest slope from any nearer point.
    over_slope = heights - np.float32(_GRADE) * ranges + _FAR * ~measured
    lowest = np.minimum(_running(np.minimum, over_slope.copy()), 0)
    # A thing whose foot is under the picture shows too little of its face for that.
    columns = np.arange(ranges.shape[1])
    starts = np.float32(height) / np.maximum(slopes[watched.argmax(axis=0), columns], 1e-3)
    is_cut_off = (ranges < starts) & (over_plane > off_plane) & (heights > step)
    stands = measured & is_high & ((over_slope - lowest > step) | is_cut_off)

    is_ground = measured & ~stands
    rows = np.arange(len(ranges), dtype=np.int16)[:, None]
    last = _running(np.maximum, (rows + np.int16(1)) * is_ground) - np.int16(1)
    index, is_known = last.astype(np.intp) * len(columns) + columns, last >= 0
    reached, level = ranges.take(index) * is_known, heights.take(index) * is_known
    # Two rows back, since a depth camera smears an edge.
    before, level_before = np.zeros_like(reached), np.zeros_like(level)
    before[2:], level_before[2:] = reached[:-2], level[:-2]
    expected = (np.float32(height) - level_before) / np.maximum(slopes, np.float32(1e-3))
    fall = level_before - heights - np.float32(_GRADE / 2) * np.abs(expected - before)
    least = np.float32(min(max(_DROP, _SPREADS * near.noise), _HIGHEST_STEP))
    sunken = is_ground & (fall > np.maximum(least, np.float32(_STEP_BY_RANGE) * before))
    # An edge runs aslant through the rows, so it is thickened before its width is judged.
    is_low |= heights < np.float32(-0.6) * least - np.float32(_HILL / 2) * ranges
    edges = cv2.dilate(sunken.view(np.uint8), np.ones((4 * _SMALLEST_PIT[1] + 1, 1), np.uint8))
    sunken &= _solid(is_low & measured if is_noisy else edges.view(bool), _SMALLEST_PIT)

    hidden = np.float32(height) - level - slopes * (reached + starts * ~is_known)
    missing = watched & ~measured & ~is_white
    # A hole begins at its lowest row, though only a higher one shows that it is large.
    is_small = ~missing | (hidden <= _HOLE)
    large = _running(np.minimum, (last + np.int16(2 * len(rows)) * is_small)[::-1])[::-1]
    holes = _solid(missing & (large == last), _SMALLEST_PIT)
    raised = _solid(stands, _SMALLEST) & (heights < headroom)
    # Across a hole, the ground is taken to go on level, and never to fall.
    flat = np.minimum(np.float32(height) - level, height) / np.maximum(slopes, np.float32(1e-3))
    reached = np.where(is_ground, ranges, np.maximum(flat, reached))
    return Relief(ranges * measured, heights, raised, stands, sunken, holes, reached, is_noisy)
