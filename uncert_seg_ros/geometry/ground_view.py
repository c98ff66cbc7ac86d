"""What one frame says of the ground: for each bearing, where it ends, and why."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from uncert_seg_ros.geometry.mount import Mount
from uncert_seg_ros.geometry.polar_grid import PolarGrid, shares_of
from uncert_seg_ros.geometry.pose import Placement
from uncert_seg_ros.geometry.relief import Relief
from uncert_seg_ros.geometry.sure_ground import Why

_NOISY_CREDIT = 0.3  # of what only a noisy depth shows; a real thing was hardly ever seen as free
_RIMS = (-3, 3)  # bearings
_INTO_THING = 4  # rows from the end of the sure ground to where the label is the thing's own


@dataclass(frozen=True, eq=False)
class Camera:
    """The camera as it stood over the ground in one frame."""

    grid: PolarGrid = field(repr=False)
    mount: Mount
    watched: np.ndarray = field(repr=False)  # the cells that are in the picture and not ignored
    lean: np.ndarray = field(repr=False)  # radians by which each bearing dips beyond the grid's
    reach: float  # the range up to which the ground is trusted

    @property
    def height(self) -> float:
        return self.mount.height

    @cached_property
    def on_robot(self) -> Placement:
        return Placement(complex(*self.mount.position[:2]), self.mount.yaw)

    def slope(self, rows: np.ndarray) -> np.ndarray:
        """Metres down for one metre outwards, at one row of each bearing, or between two."""
        dips = np.interp(rows, np.arange(len(self.grid.dips)), self.grid.dips)
        return np.asarray(np.tan(np.minimum(dips + self.lean, 1.5)))

    def flat_range(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self.height / np.maximum(self.slope(rows), 1e-6))

    def range_error(self, ranges: np.ndarray) -> np.ndarray:
        """By how much a range on flat ground changes from one row to the next."""
        return (ranges**2 + self.height**2) / self.height * self.grid.row_step

    def shares(self, points: np.ndarray) -> np.ndarray:
        """N×2 shares of the picture, for points on the ground as the camera's frame has them."""
        lean = np.interp(np.angle(points), self.grid.bearings, self.lean)
        level = np.c_[points.real, points.imag, lean * np.abs(points) - self.height]
        return shares_of(level @ self.grid.to_level, self.grid.lens)


@dataclass(frozen=True, eq=False)
class GroundView:
    """Each array has one value a bearing, unless it says otherwise. Ranges are level metres."""

    camera: Camera
    sure: np.ndarray = field(repr=False)  # the polar grid's cells that are no obstacle
    starts: np.ndarray  # where the view begins; the camera's reach if it never does
    ranges: np.ndarray  # where the sure ground ends
    why: np.ndarray  # CLEAR where only the reach or the picture ends it
    labels: np.ndarray  # the class of what ends it
    heights: np.ndarray  # of what ends it, as far as it is surely one thing
    hangs: np.ndarray  # it does not touch the ground
    cut_off: np.ndarray  # it reaches under the lower edge, so it may be nearer than it seems
    lower_slopes: np.ndarray  # of the picture's lower edge
    upper_slopes: np.ndarray
    cover_slopes: np.ndarray  # of the top of what covers the lower edge; else that edge's own
    flat_marks: np.ndarray  # the farthest range at which a mark was shown to be flat, or 0
    credit: np.ndarray  # for what share of a frame this sighting counts
    holes: np.ndarray | None = field(
        default=None, repr=False
    )  # cells before the end, without depth
    hole_starts: np.ndarray | None = None  # the range of the first; infinite without one
    person_distance: float = math.inf

    @cached_property
    def blocked(self) -> np.ndarray:
        return np.asarray(self.why != Why.CLEAR)

    def hole_outlines(self) -> list[np.ndarray]:
        """Polygons round the ground that has no depth, in the camera's frame."""
        if self.holes is None or not self.holes.any():
            return []
        camera, cells = self.camera, self.holes.view(np.uint8)
        outlines = cv2.findContours(cells, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        columns, rows = np.concatenate(outlines)[:, 0].T
        slopes = np.tan(camera.grid.dips[rows] + camera.lean[columns])
        ranges = camera.height / np.maximum(slopes, camera.height / camera.reach)
        ends = np.cumsum([len(outline) for outline in outlines])
        return np.split(ranges * camera.grid.directions[columns], ends[:-1])


def _first(cells: np.ndarray) -> np.ndarray:
    """The first true row of each bearing, or the number of rows."""
    rows = cells.argmax(axis=0)
    return np.where(cells[rows, np.arange(len(rows))], rows, len(cells))


def view_of(
    camera: Camera,
    doubted: np.ndarray,
    freed: np.ndarray,
    kinds: np.ndarray,
    labels: np.ndarray,
    relief: Relief | None,
) -> GroundView:
    """Goes out along each bearing to its first cell that is not sure ground."""
    watched, reach, height = camera.watched, camera.reach, camera.height
    count, columns = len(watched), np.arange(watched.shape[1])
    rows = np.arange(count, dtype=np.int16)[:, None]
    credit, by_network = np.ones(len(columns)), doubted
    if relief is not None:
        doubted = doubted | relief.raised | relief.sunken
    first, last = _first(watched), count - 1 - watched[::-1].argmax(axis=0)
    foot = _first(doubted)
    ends = foot < count
    top = _first((rows > foot.astype(np.int16)) & ~doubted)
    body = np.clip(np.minimum(foot + _INTO_THING, (foot + top) // 2), 0, count - 1)
    why = np.where(ends, kinds[body, columns], np.uint8(Why.CLEAR))
    cut_off, hangs = ends & (foot <= first), np.zeros(len(columns), bool)
    starts = np.where(first < count, np.minimum(camera.flat_range(first), reach), reach)
    ranges = camera.flat_range(np.where(ends, np.maximum(foot - 0.5, first), last))
    cover, holes, hole_starts = np.where(cut_off, top - 1, first), None, None

    if relief is not None:
        reached = relief.reached[np.clip(foot - 1, 0, count - 1), columns]
        ranges = np.where((reached > 0) & ~cut_off, reached, starts)
        holes = relief.holes & ~freed & (rows < foot.astype(np.int16))
        hole = _first(holes)
        hole_starts = relief.reached[np.minimum(hole, count - 1), columns]
        hole_starts = np.where(hole < count, np.maximum(hole_starts, starts), np.inf)
        why[ends & relief.sunken[np.minimum(foot, count - 1), columns]] = Why.DROP
        things = np.where(relief.raised, relief.ranges, np.float32(np.inf))
        at = things.argmin(axis=0), columns
        # A lorry's tail or a barrier is nearer than the end of the ground under it.
        is_thing = things[at] < ranges + camera.range_error(ranges) * (ranges < reach)
        hangs = is_thing & (things[at] < 0.8 * ranges) & (at[0] > first + _INTO_THING) & ~cut_off
        named = np.where(kinds[at] == Why.PERSON, Why.PERSON, Why.OBSTACLE)
        is_named = (why == Why.PERSON) | ((why == Why.UNKNOWN_THING) & ~hangs)
        why = np.where(is_thing & ~is_named, named, why).astype(np.uint8)
        ranges = np.where(is_thing, np.minimum(ranges, things[at]), ranges)
        cut_off &= ~is_thing
        if relief.is_noisy:
            credit[(why == Why.DROP) | (is_thing & ~by_network[at])] = _NOISY_CREDIT

    # A box must not get the height of the wall behind it. A person's labels are too mixed for this.
    other = _first((rows > body.astype(np.int16)) & (kinds != kinds[body, columns]))
    top = np.where(why == Why.PERSON, top, np.minimum(top, other))
    is_standing = (why == Why.PERSON) | (why == Why.OBSTACLE) | (why == Why.UNKNOWN_THING)
    heights = (height - camera.slope(top - 1) * ranges).clip(0, None) * is_standing
    if relief is not None:
        heights = np.where(hangs, relief.heights[at], heights)
    # The rim of a thing is blurred into doubt, but it stands and goes with the thing.
    for shift in _RIMS:
        beside = (columns + shift).clip(0, len(columns) - 1)
        is_rim = (why == Why.UNKNOWN_THING) & (heights[beside] > 2 * heights)
        is_rim &= np.abs(ranges[beside] - ranges) < 0.1 + 4 * camera.range_error(ranges)
        why[is_rim], heights[is_rim] = why[beside[is_rim]], heights[beside[is_rim]]
    is_out = (ranges >= reach) | (first == count)
    why[is_out] = Why.CLEAR
    marks = count - 1 - _first(freed[::-1]) if freed.any() else np.full(len(columns), -1)
    return GroundView(
        camera,
        sure=watched & ~doubted,
        starts=starts,
        ranges=np.where(starts < reach, np.minimum(ranges, reach), ranges * ~is_out),
        why=why,
        labels=labels[body, columns],
        heights=heights,
        hangs=hangs,
        cut_off=cut_off & ~is_out,
        lower_slopes=camera.slope(first),
        upper_slopes=camera.slope(last),
        cover_slopes=camera.slope(cover),
        flat_marks=camera.flat_range(marks + 1) * (marks >= 0),
        credit=credit,
        holes=holes,
        hole_starts=hole_starts,
    )
