"""Which doubt is only a speck, or a mark on the ground. Never a person, never without evidence."""

import math
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from uncert_seg_ros.geometry.camera import Camera
from uncert_seg_ros.geometry.ground_motion import Picture
from uncert_seg_ros.geometry.ground_view import Doubt
from uncert_seg_ros.geometry.parallax import Parallax, Verdict
from uncert_seg_ros.geometry.patches import Patch, patches_of
from uncert_seg_ros.geometry.pose import Placement
from uncert_seg_ros.geometry.relief import Relief
from uncert_seg_ros.geometry.sure_ground import Why

_MOST_TRIED = 3  # patches in one frame, since parallax takes time
_LAST_ROWS, _BESIDE = 8, 1.3  # rows of the polar grid, and heights of the camera
_FRINGE = 4  # rows
_LIKELY = 0.4  # the mean chance of drivable ground, in doubt that sure ground does not surround
_RETRIED, _REMEMBERED = 0.25, 0.6  # seconds after a verdict; and after one of flat
LIKELY_VERDICTS, LIKELY_WITHIN = 3, 0.45  # free a patch, in seconds; two can free a box of 20 cm
_SETTLED = 0.5  # seconds
_SLACK, _MOST_REMEMBERED = 0.2, 40  # metres by which it may be off; patches


@dataclass(frozen=True)
class _Place:
    """Of a patch of an earlier frame."""

    place: complex  # its middle, by odometry
    radius: float
    width: float
    time: float

    @classmethod
    def of(cls, patch: Patch, camera: Placement, time: float) -> "_Place":
        middle = camera.outwards((patch.foot + patch.far_end) / 2)
        return cls(middle, max(patch.length, patch.width) / 2, patch.width, time)

    def has(self, point: complex) -> bool:
        return abs(point - self.place) < self.radius + _SLACK

    def covers(self, patch: Patch, camera: Placement) -> bool:
        ends = camera.outwards(patch.foot), camera.outwards(patch.far_end)
        is_inside = all(map(self.has, ends))
        return is_inside and patch.width < self.width + _SLACK / 2


def _way_cells(camera: Camera, way: np.ndarray) -> np.ndarray:
    """The polar grid's cells within a polygon on the ground, which is in the robot's frame."""
    grid, points = camera.grid, camera.on_robot.inwards(way)
    points = points[points.real > 0.05]
    cells = np.zeros(camera.watched.cells.shape, np.uint8)
    if len(points) > 2:
        bearings = np.angle(points)
        dips = np.arctan2(camera.height, np.abs(points)) - np.interp(
            bearings, grid.bearings, camera.lean
        )
        corners = np.column_stack(
            [(bearings - grid.bearings[0]) / grid.step, (grid.dips[0] - dips) / grid.row_step]
        )
        cv2.fillPoly(cells, [np.rint(corners).astype(np.int32)], (1,))
    return cells.view(bool)


def _is_last_chance(patch: Patch, camera: Camera) -> bool:
    """It is about to go under the picture, and a turn could take the robot there."""
    above_edge = patch.box[0].start - camera.watched.first[patch.box[1]].min()
    return above_edge < _LAST_ROWS and abs(patch.foot.imag) < _BESIDE * camera.height


def _is_fringe(patch: Patch, kinds: np.ndarray) -> bool:
    """The thin doubt under a known obstacle, which would end the way just as near."""
    rows = patch.cells.sum(axis=0)
    return bool(
        rows.max() <= _FRINGE
        and (kinds[patch.box][-1][rows > 0] == Why.OBSTACLE.value).mean() > 0.5
    )


class FlatMarks:
    def __init__(self, parallax: Parallax) -> None:
        self.parallax = parallax
        self._excused: list[_Place] = []
        self._likely: list[_Place] = []
        self._raised: list[_Place] = []
        self._since = math.inf  # when the frames with odometry began

    def __call__(
        self,
        picture: Picture,
        robot: Placement | None,
        chance: np.ndarray,
        kinds: np.ndarray,
        relief: Relief | None,
        way: np.ndarray,
        smallest: float,
    ) -> Doubt:
        """A speck is under `smallest` metres in size.

        Marks on the `way` are tried first, from the nearest on.
        """
        camera, time = picture.camera, picture.time
        self.parallax.look(picture, robot)
        place = robot and robot.then(camera.on_robot)
        known = [old for old in self._excused if place and 0 <= time - old.time < _REMEMBERED]
        likely = [old for old in self._likely if 0 < time - old.time < LIKELY_WITHIN]
        self._excused, self._likely = known[-_MOST_REMEMBERED:], list(likely)
        raised = [old for old in self._raised if 0 < time - old.time < _RETRIED]
        self._raised, here = list(raised), place or Placement()

        def excused_for(patch: Patch) -> float:
            """Seconds since it last was."""
            ages = (time - old.time for old in known if place and old.covers(patch, place))
            return min(ages, default=math.inf)

        def excuse(patch: Patch) -> None:
            if place:
                self._excused.append(_Place.of(patch, place, time))

        def is_person(patch: Patch) -> bool:
            return bool((kinds[patch.box] == Why.PERSON.value).any())

        # A speck at the picture's edge may be the tip of a thing, unless the map would know that.
        self._since = min(self._since, time) if place else math.inf
        has_seen_lane = time - self._since > _SETTLED
        doubted, patches = camera.watched.cells & ~picture.sure, []
        flat, likely_flat = np.zeros_like(doubted), np.zeros_like(doubted)
        for patch in patches_of(camera, doubted):
            if patch.size < smallest and (
                patch.is_whole or (has_seen_lane and not is_person(patch))
            ):
                doubted[patch.box] &= ~patch.cells
            else:
                patches.append(patch)
        for patch in _candidates(picture, patches, doubted, chance, kinds, relief, way):
            age, verdict = excused_for(patch), Verdict.UNKNOWN
            if age == math.inf and any(old.covers(patch, here) for old in raised):
                continue
            if age >= _RETRIED:
                verdict = self._verdict(patch, picture, relief)
            if verdict == Verdict.RAISED:
                self._raised.append(_Place.of(patch, here, time))
            if verdict == Verdict.LIKELY_FLAT and place:
                self._likely.append(_Place.of(patch, place, time))
                foot = place.outwards(patch.foot)
                if len({old.time for old in likely if old.has(foot)}) + 1 >= LIKELY_VERDICTS:
                    verdict = Verdict.FLAT
            if verdict == Verdict.FLAT:
                excuse(patch)
            if verdict == Verdict.FLAT or (verdict != Verdict.RAISED and age < _REMEMBERED):
                flat[patch.box] |= patch.cells
            elif verdict == Verdict.LIKELY_FLAT:
                likely_flat[patch.box] |= patch.cells
        return Doubt(doubted & ~flat, flat, likely_flat)

    def _verdict(self, patch: Patch, picture: Picture, relief: Relief | None) -> Verdict:
        if relief and relief.is_flat(patch.box, patch.cells, picture.sure[patch.box]):
            return Verdict.FLAT
        return self.parallax.verdict(patch)


def _candidates(
    picture: Picture,
    patches: list[Patch],
    doubted: np.ndarray,
    chance: np.ndarray,
    kinds: np.ndarray,
    relief: Relief | None,
    way: np.ndarray,
) -> list[Patch]:
    """What may be a flat mark, with the most urgent first."""
    camera = picture.camera
    on_way = _way_cells(camera, way)
    open_doubt = doubted & on_way & (kinds == Why.UNKNOWN_THING.value)
    marks, others = list[Patch](), list[Patch]()
    for patch in patches:
        if patch.touches(on_way):
            marks.append(patch)
            open_doubt[patch.box] &= ~patch.cells
        elif _is_last_chance(patch, camera):
            others.append(patch)
    # The shadow of a parked car joins the doubt at the side, but may reach into the way.
    for patch in patches_of(camera, open_doubt):
        if chance[patch.box][patch.cells].mean() > _LIKELY and not _is_fringe(patch, kinds):
            marks.append(patch)
    if relief is not None:
        marks += patches_of(camera, relief.holes & picture.sure & on_way)

    def may_be_flat(patch: Patch) -> bool:
        is_uneven = relief and (patch.touches(relief.raised) or patch.touches(relief.sunken))
        return not (is_uneven or (kinds[patch.box] == Why.PERSON.value).any())

    marks.sort(key=lambda patch: abs(patch.foot))
    return list(islice(filter(may_be_flat, marks + others), _MOST_TRIED))
