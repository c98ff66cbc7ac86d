"""What one frame says of the ground: for each bearing, where it ends, and why."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from uncert_seg_ros.geometry.camera import Camera
from uncert_seg_ros.geometry.polar_grid import first_rows
from uncert_seg_ros.geometry.relief import Relief
from uncert_seg_ros.geometry.sure_ground import Why

_INTO_THING = 4  # rows from the end of the sure ground to where the label is the thing's own
_SHOES = 0.35  # metres of a person of which the network is least sure
_RIMS = (-3, 3)  # bearings over which the side of a thing is blurred into doubt
_WEAK_CREDIT = 0.3  # of what is likely flat, or what only a noisy depth shows
_NO_GROUND = 0.1  # the chance of drivable ground, under which a thing is plain
_STANDS = np.array([why in (Why.PERSON, Why.OBSTACLE, Why.UNKNOWN_THING) for why in Why])


class Doubt(NamedTuple):
    """Cells of the polar grid where the network is not sure of the ground."""

    left: np.ndarray  # after specks and flat marks
    flat: np.ndarray
    likely_flat: np.ndarray


@dataclass(frozen=True, eq=False)
class GroundView:
    """Each array has one value a bearing, unless it says otherwise. Ranges are level metres."""

    camera: Camera
    doubted: np.ndarray = field(repr=False)  # the polar grid's cells that are an obstacle
    starts: np.ndarray  # where the view begins; the camera's reach if it never does
    ranges: np.ndarray  # where the sure ground ends
    why: np.ndarray  # CLEAR where only the reach or the picture ends it
    labels: np.ndarray  # the class of what ends it
    heights: np.ndarray  # of what ends it, as far as it is surely one thing
    cut_off: np.ndarray  # it reaches under the lower edge, so it may be nearer than it seems
    lower_slopes: np.ndarray  # of the picture's lower edge
    cover_slopes: np.ndarray  # of the top of what covers that edge; else the edge's own
    flat_marks: np.ndarray  # the farthest range at which a mark was shown to be flat, or 0
    hangs: np.ndarray  # what ends it does not touch the ground
    credit: np.ndarray  # for what share of a frame this sighting counts
    is_plain: np.ndarray  # the network is sure that a thing stands there, and not only in doubt
    holes: np.ndarray | None = field(
        default=None, repr=False
    )  # cells before the end, without depth
    hole_starts: np.ndarray | None = None  # the range of the first; infinite without one
    person_distance: float = math.inf

    @cached_property
    def blocked(self) -> np.ndarray:
        return self.why.astype(bool)

    @cached_property
    def sure(self) -> np.ndarray:
        """The polar grid's cells that are no obstacle."""
        return np.asarray(self.camera.watched.cells & ~self.doubted)

    def hole_outlines(self) -> list[np.ndarray]:
        """Polygons round the ground that has no depth, in the camera's frame."""
        if self.holes is None or not self.holes.any():
            return []
        camera, cells = self.camera, self.holes.view(np.uint8)
        outlines = cv2.findContours(cells, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        outlines = [outline[:: 1 + len(outline) // 100] for outline in outlines]
        columns, rows = np.concatenate(outlines)[:, 0].T
        slopes = np.tan(camera.grid.dips[rows] + camera.lean[columns])
        ranges = camera.height / np.maximum(slopes, 0.9 * camera.height / camera.reach)
        ends = np.cumsum([len(outline) for outline in outlines])
        return np.split(ranges * camera.grid.directions[columns], ends[:-1])


def view_of(
    camera: Camera,
    doubt: Doubt,
    chance: np.ndarray,
    kinds: np.ndarray,
    labels: np.ndarray,
    relief: Relief | None,
) -> GroundView:
    """Goes out along each bearing to its first cell that is in doubt, or off the ground by depth.

    `chance` is that of drivable ground, and `kinds` says what each cell is if it is no ground.
    """
    grid, first, reach = camera.grid, camera.watched.first, camera.reach
    count, columns, doubted = len(kinds), grid.columns, doubt.left
    if relief is not None:
        doubted = doubted | relief.raised | relief.sunken
    foot = first_rows(doubted)
    is_above = grid.rows > foot.astype(np.int16)
    ends, top = foot < count, first_rows(is_above & ~doubted)
    body = np.minimum(np.minimum(foot + _INTO_THING, (foot + top) // 2), count - 1)
    why, cut_off = kinds[body, columns] * ends, ends & (foot <= first)
    lower_slopes = camera.slope(first)
    starts = np.where(first < count, np.minimum(camera.flat_range(lower_slopes), reach), reach)
    end = camera.slope(np.where(ends, foot, camera.watched.last), 0.5 * (ends & ~cut_off))
    ranges = camera.flat_range(end)

    # A box must not get the height of the wall behind it. A person's labels are too mixed for this.
    own_top = np.minimum(top, first_rows((grid.rows > body.astype(np.int16)) & (kinds != why)))
    is_person, person_distance = kinds == Why.PERSON.value, math.inf
    if is_person.any():
        person = first_rows(is_person)
        feet = camera.slope(person)
        in_shoes = (person < top) & (camera.height - feet * ranges < _SHOES)
        why[in_shoes & (why == Why.UNKNOWN_THING.value)] = Why.PERSON
        own_top = np.where(why == Why.PERSON.value, top, own_top)
        distances = camera.flat_range(feet[person < count])
        if relief is not None:
            distances = np.r_[distances, relief.ranges[is_person & (relief.ranges > 0)]]
        person_distance = float(distances.min(where=distances < 1e3, initial=np.inf))

    marks = np.zeros(len(columns))
    if doubt.flat.any():
        rows = first_rows(doubt.flat[::-1])
        marks = camera.flat_range(camera.slope(count - rows)) * (rows < count)
    view = GroundView(
        camera,
        doubted,
        starts,
        ranges,
        why,
        labels[body, columns],
        np.maximum(camera.height - camera.slope(own_top - 1) * ranges, 0) * _STANDS[why],
        cut_off,
        lower_slopes,
        camera.slope(np.where(cut_off, top - 1, first)),
        marks,
        hangs=np.zeros(len(columns), bool),
        credit=np.where(doubt.likely_flat[np.minimum(foot, count - 1), columns], _WEAK_CREDIT, 1.0),
        is_plain=(chance[body, columns] < _NO_GROUND) & _STANDS[why] & ~cut_off,
        person_distance=person_distance,
    )
    if relief is not None:
        holes = relief.holes & ~is_above & ~doubt.flat
        view = _measured(view, relief, foot, own_top, doubt.left, holes)
    _finish(view)
    return view


def _measured(
    view: GroundView,
    relief: Relief,
    foot: np.ndarray,
    top: np.ndarray,
    by_network: np.ndarray,
    holes: np.ndarray,
) -> GroundView:
    """With the ranges that depth gives, and what it shows on its own."""
    camera, columns, count = view.camera, view.camera.grid.columns, len(holes)
    ranges = np.where(view.cut_off, view.starts, relief.reached[np.maximum(foot - 1, 0), columns])
    at_foot, why = (np.minimum(foot, count - 1), columns), view.why.copy()
    falls = view.blocked & relief.sunken[at_foot] & ~by_network[at_foot]
    edge = relief.heights[
        np.maximum(foot - 3, 0), columns
    ]  # high, if it is the back of a low thing
    why[falls] = np.where(edge > 0.1 + 2 * np.abs(relief.heights[at_foot]), Why.OBSTACLE, Why.DROP)[
        falls
    ]
    # A lorry's tail or a barrier is nearer than the end of the ground under it.
    things = np.where(relief.raised, relief.ranges, np.float32(np.inf))
    at = things.argmin(axis=0), columns
    is_thing = things[at] < ranges + camera.range_error(ranges) * (ranges < camera.reach)
    hangs = is_thing & (things[at] < 0.8 * ranges) & (at[0] > camera.watched.first + _INTO_THING)
    hangs &= ~view.cut_off
    is_named = (why == Why.PERSON.value) | (
        (why == Why.UNKNOWN_THING.value) & by_network[at] & ~hangs
    )
    why[is_thing & ~is_named] = Why.OBSTACLE
    ranges = np.where(is_thing, np.minimum(ranges, things[at]), ranges)
    heights = np.maximum(camera.height - camera.slope(top - 1) * ranges, 0) * _STANDS[why]
    is_doubtful = relief.is_noisy & (falls | (is_thing & ~by_network[at]))
    hole = first_rows(holes)
    hole_starts = np.maximum(relief.reached[np.minimum(hole, count - 1), columns], view.starts)
    return replace(
        view,
        doubted=view.doubted | relief.stands,
        ranges=ranges,
        why=why,
        heights=np.where(hangs, relief.heights[at], heights),
        cut_off=view.cut_off & ~is_thing,
        hangs=hangs,
        credit=np.where(is_doubtful, _WEAK_CREDIT, view.credit),
        holes=holes,
        hole_starts=np.where(hole < count, hole_starts, np.inf),
    )


def _finish(view: GroundView) -> None:
    """Gives the rim of a thing to the thing, and ends each bearing at the camera's reach."""
    camera, why, heights, ranges = view.camera, view.why, view.heights, view.ranges
    is_out = (ranges >= camera.reach) | (camera.watched.first == len(view.doubted))
    why[is_out], view.cut_off[is_out] = Why.CLEAR, False
    near = 0.1 + 4 * camera.range_error(ranges)
    for shift in _RIMS:
        own = np.flatnonzero(why == Why.UNKNOWN_THING.value)
        beside = np.minimum(np.abs(own + shift), len(why) - 1)
        is_rim = (heights[beside] > 2 * heights[own]) | (why[beside] == Why.PERSON.value)
        is_rim &= (np.abs(ranges[beside] - ranges[own]) < near[own]) & ~is_out[beside]
        own, beside = own[is_rim], beside[is_rim]
        why[own], heights[own] = why[beside], heights[beside]
    ranges[is_out] = camera.reach * (view.starts[is_out] < camera.reach)
