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
_PERSON_WIDTH, _POST_WIDTH = 0.4, 0.05  # metres, at least


T=dict(fade=.3,perm=.2,cap=.1,ratio=.003)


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


def _nearest_ranges(look: Look, why: np.ndarray, may_be_near: np.ndarray) -> np.ndarray:
    """How near a thing can be that reaches under the picture. A narrow one is not very near."""
    view = look.view
    nearest, step = view.starts.copy(), view.camera.grid.step
    standing = view.cut_off & (why != Why.EDGE) & (why != Why.UNSEEN) & (why != Why.DROP)
    in_view = np.flatnonzero(view.starts < view.camera.reach)
    is_person = np.zeros(len(why), bool)
    for start, end in _runs(standing):
        people = start + np.flatnonzero(why[start:end] == Why.PERSON)
        if len(people):
            start, end = people[0], people[-1] + 1
            is_person[start:end] = True
            nearest[start:end] = _PERSON_WIDTH / ((end - start) * step)
        elif start > in_view[0] + 2 and end < in_view[-1] - 1 and may_be_near[start:end].any():
            nearest[start:end] = _POST_WIDTH / ((end - start) * step)
    nearest[look.in_lane & ~is_person] = 0
    return np.asarray(np.minimum(np.maximum(nearest, look.bumper), view.starts))


def _sighted(look: Look, why: np.ndarray, shown: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """An obstacle for each bearing."""
    view = look.view
    found = np.zeros(len(ranges), OBSTACLE)
    found["place"] = look.camera.outwards(ranges * view.camera.grid.directions)
    found["last_seen"], found["shown"] = look.time, np.minimum(shown + look.weight, 10)
    covering = (view.camera.height - view.cover_slopes * ranges) * (why != Why.UNSEEN)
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
    why = view.why.copy()
    was_person = looms & is_person & (look.time - old["last_seen"] < 0.5)
    why[
        _covered(count, columns[was_person], spread[was_person]) & view.cut_off & (why != Why.EDGE)
    ] = Why.PERSON
    known = looms & (source == Source.FOOT) & is_confirmed(old)
    explained = np.where(
        why == Why.PERSON,
        _covered(count, columns[known & is_person], 2 * spread[known & is_person]),
        _covered(count, columns[known], 2 * spread[known]),
    )
    explained &= view.cut_off & (look.slack == 0)
    was_near = source == Source.NEAREST
    may_be_near = _covered(count, columns[was_near], spread[was_near]) | unseen_lane
    nearest = _nearest_ranges(look, why, may_be_near)
    near = _sighted(look, why, earlier, nearest)
    near["source"] = Source.NEAREST
    near = near.compress(view.cut_off & view.blocked & ~explained & (nearest < view.starts))
    # Just inside a hole in the depth, so that it does not lie on the free ground before it.
    new = _sighted(look, why, earlier, view.ranges + 0.2 * (why == Why.UNSEEN))
    new = new.compress((why != Why.CLEAR) & ~explained)

    # Under the lower edge, only a thing that would still reach into the picture can be missed.
    would_show = TRUSTED_HEIGHT * old["height"] > lowest_ray + 0.03
    is_passed = ranges < view.ranges[columns]
    missed = is_passed & ~looms & (~is_under | would_show | was_near)
    missed &= ~old["hangs"] | (old["height"] < camera.height - view.upper_slopes[columns] * ranges)
    cover = camera.height - view.cover_slopes[beside].min(axis=1) * ranges
    old["height"] = np.where(looms, np.minimum(old["height"], cover), old["height"])
    # A thing that comes nearer hides where it was, and that is its second frame.
    is_fresh = (look.time - old["last_seen"] < 0.25) & ~is_confirmed(old)
    is_hidden = view.blocked[columns] & ~is_passed & (ranges < view.ranges[columns] + _CLOSING)
    old["shown"] += look.weight * (is_fresh & ((looms & may_show) | is_hidden))
    old["last_seen"][looms & may_show] = look.time
    # What is missed from a new place, or was on its way out when it left the picture, fades too.
    fading = is_under & (old["missed"] > T['fade'] * shown)
    weight = look.weight + min(T['perm'] * look.driven, T['cap'])
    old["missed"] = np.where(looms, 0, old["missed"] + weight * (missed | fading))
    patience = np.maximum(np.minimum(shown, _LONGEST_PATIENCE[old["why"]]), _SHORTEST_PATIENCE)
    is_flat = (
        is_passed
        & (ranges < view.flat_marks[columns])
        & ~is_person
        & (~is_under | (ranges > view.starts[columns] - error))
    )
    gone = same.any(axis=1) | (old["missed"] > patience) | is_flat | (was_near & looms)
    return np.concatenate([outside, old.compress(~gone), near, new])
