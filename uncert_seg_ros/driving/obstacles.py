"""The blocked cells of the map. Each keeps the exact place of its foot, and what is known of it.

A frame can show a cell's obstacle again, show ground in its place, or say nothing of it.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from uncert_seg_ros.geometry.ground_view import GroundView
from uncert_seg_ros.geometry.pose import Placement
from uncert_seg_ros.geometry.sure_ground import Why

OBSTACLE = np.dtype(
    [
        ("place", "<c16"),
        ("last_seen", "<f8"),
        ("shown", "<f4"),  # seconds of frames that have shown it
        ("missed", "<f4"),  # seconds of frames that have shown ground there since
        ("height", "<f4"),
        ("width", "<f4"),  # of the whole thing, when its foot last showed; 0 if unknown
        ("why", "u1"),
        ("label", "u1"),
        ("source", "u1"),
        ("hangs", "?"),
    ]
)
LONGEST_FRAME = 0.1  # seconds for which one frame counts at most
CONFIRMED = 0.15  # seconds of frames, so at least two
TRUSTED_HEIGHT = 0.8  # the share of a thing's height that surely shows
_SHORTEST_PATIENCE = 0.25  # seconds for which ground must show before an obstacle has gone
_LONGEST_PATIENCE = np.array([0, 0.45, 0.45, 1.5, 0.25, 1.5, 0])  # by Why: doubt flickers most
_BESIDE, _BEYOND, _ROWS = 0.1, 0.15, 2.5  # metres, and rows, by which a foot's place may be off
_CLOSING = 2.0  # metres that a thing can come nearer between two frames
_SPREAD = np.linspace(-1, 1, 5)
_TRUSTED_WIDTH, _RIM = 0.85, 0.25  # shares of a thing's width
_PERSON_WIDTH, _POST_WIDTH = 0.4, 0.05  # metres, at least


T = dict(fade=0.3, perm=0.2, cap=0.1, ratio=0.003)


class Source(IntEnum):
    FOOT = 0  # it was seen, or measured by depth
    FARTHEST = 1  # the thing reached under the picture, so it is no farther than this
    NEAREST = 2  # and no nearer than this, which holds only while it shows


@dataclass(frozen=True)
class Look:
    """One frame, and how the camera stood on the map."""

    view: GroundView
    camera: Placement
    time: float
    weight: float  # seconds for which it counts
    driven: float  # metres since the last frame
    slack: float  # metres that the robot may have driven less than is assumed
    bumper: np.ndarray  # for each bearing, the range at which it leaves the robot
    in_lane: np.ndarray  # whether its view begins straight ahead of the robot


def is_confirmed(obstacles: np.ndarray) -> np.ndarray:
    return np.asarray(obstacles["shown"] >= CONFIRMED)


def _greatest(count: int, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    found, order = np.zeros(count, np.float32), values.argsort()
    found[columns[order]] = values[order]
    return found


def _covered(count: int, columns: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The bearings within `spread` of any of `columns`."""
    starts, ends = (np.clip(x, 0, count) for x in (columns - spread, columns + spread + 1))
    changes = np.bincount(starts, minlength=count + 1) - np.bincount(ends, minlength=count + 1)
    return np.asarray(changes.cumsum()[:count] > 0)


def _runs(cells: np.ndarray) -> list[list[int]]:
    return list(np.flatnonzero(np.diff(cells, prepend=False, append=False)).reshape(-1, 2).tolist())


def _things(view: GroundView) -> tuple[np.ndarray, np.ndarray]:
    """Neighbouring bearings that end at about one range are one thing.

    For each bearing, its thing's number, and the radians that this spans; 0 if it may go on out
    of view.
    """
    ranges, count = view.ranges, len(view.ranges)
    stands = view.blocked & (view.why != Why.EDGE)
    begins = np.ones(count, bool)
    begins[1:] = np.abs(np.diff(ranges)) > 0.1 + _ROWS * view.camera.range_error(ranges[1:])
    begins[1:] |= stands[1:] != stands[:-1]
    things = begins.cumsum() - 1
    spans = np.bincount(things) * view.camera.grid.step
    spans[things[np.flatnonzero(view.starts < view.camera.reach)[[1, -2]]]] = 0
    return things, spans[things] * stands


def _of_thing(things: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each bearing, the greatest value of its thing."""
    return np.asarray(
        np.maximum.reduceat(values, np.flatnonzero(np.diff(things, prepend=-1)))[things]
    )


def _nearest_ranges(
    look: Look,
    is_person: np.ndarray,
    spans: np.ndarray,
    widths: np.ndarray,
    may_be_near: np.ndarray,
) -> np.ndarray:
    """How near a thing can be that reaches under the picture. It looks wider as it comes nearer."""
    view = look.view
    nearest = np.where(look.in_lane, 0, view.starts)
    is_post = may_be_near & (spans > 0) & ~look.in_lane
    nearest[is_post] = _POST_WIDTH / spans[is_post]
    for start, end in _runs(is_person & view.cut_off):
        nearest[start:end] = _PERSON_WIDTH / ((end - start) * view.camera.grid.step)
    is_known = (widths > 0) & (spans > 0)
    nearest[is_known] = _TRUSTED_WIDTH * widths[is_known] / spans[is_known]
    return np.asarray(np.minimum(np.maximum(nearest, look.bumper), view.starts))


def _sighted(look: Look, why: np.ndarray, shown: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """An obstacle for each bearing."""
    view = look.view
    found = np.zeros(len(ranges), OBSTACLE)
    found["place"] = look.camera.outwards(ranges * view.camera.grid.directions)
    found["last_seen"], found["shown"] = (
        look.time,
        np.minimum(shown + look.weight * view.credit, 10),
    )
    covering = view.camera.height - view.cover_slopes * ranges
    found["height"] = np.where(view.cut_off, covering, view.heights)
    found["why"], found["label"], found["hangs"] = why, view.labels, view.hangs
    found["source"] = np.where(view.cut_off, Source.FARTHEST, Source.FOOT)
    return found


def updated(obstacles: np.ndarray, look: Look, unseen_lane: bool) -> np.ndarray:
    """After one more frame, with the oldest first. `unseen_lane`: the robot has only just begun."""
    view, camera, count = look.view, look.view.camera, len(look.view.ranges)
    points = look.camera.inwards(obstacles["place"])
    columns, inside = camera.grid.column(points)
    inside &= view.ranges[columns] > 0
    outside, old = obstacles.compress(~inside), obstacles.compress(inside)
    columns, ranges = columns[inside], np.abs(points[inside])
    source, shown = old["source"], old["shown"]
    error = _BEYOND + _ROWS * camera.range_error(ranges)
    spread = np.ceil(np.arctan2(_BESIDE, ranges) / camera.grid.step).astype(int)
    beside = np.rint(columns[:, None] + spread[:, None] * _SPREAD).astype(int).clip(0, count - 1)

    # A foot near an old one is that obstacle again, and takes its place.
    has_foot = view.blocked & ~view.cut_off
    beyond = view.ranges[beside] - ranges[:, None]
    same = has_foot[beside] & (beyond > -error[:, None]) & (beyond < (error + look.slack)[:, None])
    same &= (old["why"] != Why.UNSEEN)[:, None]
    is_under = ranges < view.starts[columns] - 0.05
    is_looming = (view.cut_off & view.blocked)[beside] & (beyond > -error[:, None])
    lowest_ray = camera.height - view.lower_slopes[columns] * ranges
    may_show = old["height"] + _BEYOND > lowest_ray
    continued = same | (is_looming & may_show[:, None])
    # A thing that moves sideways counts at once, but has not been in its new place for long.
    inherited = np.where(_SPREAD == 0, shown[:, None], np.minimum(shown, CONFIRMED)[:, None])
    earlier = _greatest(count, beside[continued], inherited[continued])

    # What covers the lower edge is an obstacle that is known, or else may be anywhere under it.
    looms, is_person = is_looming.any(axis=1), old["why"] == Why.PERSON
    why, (things, spans) = view.why.copy(), _things(view)
    known, widths = looms & is_confirmed(old), np.zeros(count, np.float32)
    explained = np.zeros(count, bool)
    if known.any():
        was_person = known & is_person & (look.time - old["last_seen"] < 0.5)
        why[_covered(count, columns[was_person], 0) & view.cut_off & (why != Why.EDGE)] = Why.PERSON
        widths = _of_thing(
            things, _greatest(count, columns[known & may_show], old["width"][known & may_show])
        )
    if known.any() and not look.slack:
        known &= source == Source.FOOT
        covered = np.where(
            why == Why.PERSON,
            _covered(count, columns[known & is_person], 2 * spread[known & is_person]),
            _covered(count, columns[known], 2 * spread[known]),
        )
        unexplained = np.bincount(things, view.cut_off & ~covered) / np.bincount(things)
        explained = view.cut_off & (covered | ((unexplained < _RIM)[things] & (spans > 0)))
    is_cut_off = _of_thing(things, view.cut_off)
    nearest_foot = -_of_thing(things, -view.ranges)
    # Just over an edge, so that it does not lie on the free ground before it.
    new = _sighted(look, why, earlier, view.ranges + _BEYOND * (why == Why.DROP))
    new["width"] = np.where(is_cut_off, widths, spans * nearest_foot * (earlier > 0))
    found = [new.compress(view.blocked & ~explained)]
    was_near, is_open = source == Source.NEAREST, view.cut_off & ~explained
    if is_open.any():
        may_be_near = _covered(count, columns[was_near], spread[was_near]) | unseen_lane
        nearest = _nearest_ranges(look, why == Why.PERSON, spans, widths, may_be_near)
        near = _sighted(look, why, earlier, nearest)
        near["source"], near["width"] = Source.NEAREST, widths * (spans > 0)
        found.append(near.compress(is_open & (nearest < view.starts)))
    if view.hole_starts is not None:
        # Just inside the hole, so that it does not lie on the free ground before it.
        has_hole = view.hole_starts < camera.reach
        holes = np.zeros(np.count_nonzero(has_hole), OBSTACLE)
        places = (view.hole_starts[has_hole] + _BEYOND) * camera.grid.directions[has_hole]
        holes["place"], holes["last_seen"] = look.camera.outwards(places), look.time
        holes["why"] = Why.UNSEEN
        found.append(holes)

    # Under the lower edge, only a thing that would still reach into the picture can be missed.
    would_show = (TRUSTED_HEIGHT + 0.2 * old["hangs"]) * old["height"] > lowest_ray + 0.03
    is_passed = ranges < view.ranges[columns]
    missed = is_passed & (old["why"] != Why.UNSEEN) & ~looms & (~is_under | would_show | was_near)
    missed &= ~old["hangs"] | (old["height"] < camera.height - view.upper_slopes[columns] * ranges)
    cover = camera.height - view.cover_slopes[beside].min(axis=1) * ranges
    old["height"] = np.where(looms, np.minimum(old["height"], cover), old["height"])
    # A thing that comes nearer hides where it was, and that is its second frame.
    is_fresh = (look.time - old["last_seen"] < 0.25) & (shown > 0) & ~is_confirmed(old)
    is_hidden = view.blocked[columns] & ~is_passed & (ranges < view.ranges[columns] + _CLOSING)
    old["shown"] += (
        look.weight * view.credit[columns] * (is_fresh & ((looms & may_show) | is_hidden))
    )
    old["last_seen"][looms & may_show] = look.time
    # What is missed from a new place, or was on its way out when it left the picture, fades too.
    fading = is_under & (old["missed"] > T["fade"] * shown)
    weight = look.weight + min(T["perm"] * look.driven, T["cap"])
    old["missed"] = np.where(looms, 0, old["missed"] + weight * (missed | fading))
    patience = np.maximum(np.minimum(shown, _LONGEST_PATIENCE[old["why"]]), _SHORTEST_PATIENCE)
    is_flat = (
        is_passed
        & (ranges < view.flat_marks[columns])
        & ~is_person
        & (~is_under | (ranges > view.starts[columns] - error))
    )
    gone = (
        same.any(axis=1)
        | (old["missed"] > patience)
        | is_flat
        | (looms & (was_near | (may_show & (look.slack > 0))))
    )
    return np.concatenate([outside, old.compress(~gone), *found])
