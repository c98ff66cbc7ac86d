"""How near a thing can be whose foot is under the picture. It looks wider as it comes nearer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uncert_seg_ros.geometry.ground_view import GroundView
from uncert_seg_ros.geometry.sure_ground import Why

_PERSON_WIDTH, _POST_WIDTH = 0.4, 0.05  # metres, at least
_TRUSTED_WIDTH = 0.85  # the share of a measured width


@dataclass(frozen=True, eq=False)
class Things:
    """Neighbouring bearings that end at about one range, or in a person, are one thing."""

    numbers: np.ndarray  # of each bearing's thing
    firsts: np.ndarray  # each thing's first bearing
    angles: np.ndarray  # for each bearing, the radians that its thing spans
    is_whole: np.ndarray  # it stands, and does not go on out of view

    @classmethod
    def of(cls, view: GroundView, why: np.ndarray) -> "Things":
        ranges, is_person = view.ranges, why == Why.PERSON.value
        stands, begins = view.blocked & (why != Why.EDGE.value), np.ones(len(why), bool)
        jumps = np.abs(ranges[1:] - ranges[:-1]) > 0.1 + 2.5 * view.camera.range_error(ranges[1:])
        begins[1:] = (jumps & ~(is_person[1:] & is_person[:-1])) | (stands[1:] != stands[:-1])
        numbers, in_view = begins.cumsum() - 1, np.flatnonzero(view.starts < view.camera.reach)
        sides = numbers[in_view.take([1, -2], mode="wrap")] if len(in_view) else numbers[[-1, 0]]
        is_whole = stands & (numbers > sides[0]) & (numbers < sides[1])
        angles = np.bincount(numbers)[numbers] * view.camera.grid.step
        return cls(numbers, np.flatnonzero(begins), angles, is_whole)

    def greatest(self, values: np.ndarray) -> np.ndarray:
        """For each bearing, over its thing."""
        return np.asarray(np.maximum.reduceat(values, self.firsts)[self.numbers])

    def share(self, cells: np.ndarray) -> np.ndarray:
        return np.asarray((np.bincount(self.numbers, cells) / self._sizes)[self.numbers])

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.bincount(self.numbers)


def nearest_ranges(
    view: GroundView,
    things: Things,
    is_person: np.ndarray,
    widths: np.ndarray,
    in_lane: np.ndarray,
    may_be_post: np.ndarray,
) -> np.ndarray:
    """For each bearing that is cut off. `widths` are those that were measured, or 0.

    Beside the lane there is nearly always a kerb or a wall at the lower edge. That is taken to be
    where the view begins, since a near thing would have shown before.
    """
    nearest = np.where(in_lane, 0, view.starts)
    is_post = may_be_post & things.is_whole & ~in_lane
    nearest[is_post] = _POST_WIDTH / things.angles[is_post]
    if (is_person := is_person & view.cut_off).any():
        angles = (np.where(things.is_whole, 1, things.share(is_person)) * things.angles)[is_person]
        nearest[is_person] = _PERSON_WIDTH / angles
    is_known = (widths > _PERSON_WIDTH * is_person) & things.is_whole
    nearest[is_known] = _TRUSTED_WIDTH * widths[is_known] / things.angles[is_known]
    return nearest
