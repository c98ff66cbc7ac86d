"""Which doubt is only a speck, or a mark on the ground. Never a person, never without evidence."""

from dataclasses import dataclass

import cv2
import numpy as np

from uncert_seg_ros.geometry.ground_motion import Picture
from uncert_seg_ros.geometry.ground_view import Camera
from uncert_seg_ros.geometry.parallax import Parallax
from uncert_seg_ros.geometry.patches import Patch, patches_of
from uncert_seg_ros.geometry.pose import Placement
from uncert_seg_ros.geometry.relief import Relief
from uncert_seg_ros.geometry.sure_ground import Why

_MOST_TRIED = 3  # patches in one frame, since parallax takes time
_LIKELY = 0.4  # the mean chance of drivable ground, in doubt that sure ground does not surround
_REMEMBERED, _SLACK = 0.5, 0.2  # seconds, and metres


@dataclass(frozen=True)
class _Excused:
    """A patch of an earlier frame that was no obstacle."""

    place: complex  # its middle, by odometry
    radius: float
    width: float
    time: float


def _way_cells(camera: Camera, way: np.ndarray) -> np.ndarray:
    """The polar grid's cells within a polygon on the ground, which is in the robot's frame."""
    grid, points = camera.grid, camera.on_robot.inwards(way)
    points = points[points.real > 0.05]
    cells = np.zeros(camera.watched.shape, np.uint8)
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


class FlatMarks:
    def __init__(self, parallax: Parallax) -> None:
        self.parallax = parallax
        self._excused: list[_Excused] = []

    def __call__(
        self,
        picture: Picture,
        robot: Placement | None,
        chance: np.ndarray,
        kinds: np.ndarray,
        relief: Relief | None,
        way: np.ndarray,
        smallest: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The cells of specks that are under `smallest` metres in size, and of flat marks.

        Only marks on the `way` are tried, from the nearest on.
        """
        camera, time = picture.camera, picture.time
        self.parallax.look(picture, robot)
        place = (robot or Placement()).then(camera.on_robot)
        known = [old for old in self._excused if robot and 0 <= time - old.time < _REMEMBERED]
        self._excused = list(known)

        def excuse(patch: Patch) -> None:
            middle = place.outwards(patch.foot * (1 + patch.length / 2 / abs(patch.foot)))
            self._excused.append(
                _Excused(middle, max(patch.length, patch.width) / 2, patch.width, time)
            )

        def was_excused(patch: Patch) -> bool:
            ends = (
                place.outwards(patch.foot),
                place.outwards(patch.foot * (1 + patch.length / abs(patch.foot))),
            )
            return any(
                patch.width < old.width + _SLACK / 2
                and all(abs(end - old.place) < old.radius + _SLACK for end in ends)
                for old in known
            )

        doubted, on_way = camera.watched & ~picture.sure, _way_cells(camera, way)
        specks, flat, marks = np.zeros_like(doubted), np.zeros_like(doubted), []
        open_doubt = doubted & on_way & (kinds == Why.UNKNOWN_THING)
        for patch in patches_of(camera, doubted):
            if patch.size < smallest and (patch.is_whole or was_excused(patch)):
                specks[patch.box] |= patch.cells
                if patch.is_whole and robot:
                    excuse(patch)
            elif patch.touches(on_way) and not (kinds[patch.box][patch.cells] == Why.PERSON).any():
                marks.append(patch)
            open_doubt[patch.box] &= ~patch.cells
        # The shadow of a parked car joins the doubt at the side, but may reach into the way.
        for patch in patches_of(camera, open_doubt):
            is_likely = chance[patch.box][patch.cells].mean() > _LIKELY
            if is_likely and not (kinds[patch.box] == Why.PERSON).any():
                marks.append(patch)
        if relief is not None:
            holes = relief.holes & picture.sure & on_way
            marks += patches_of(
                camera,
                cv2.dilate(holes.view(np.uint8), np.ones((3, 15), np.uint8)).view(bool)
                & on_way
                & picture.sure,
            )
            uneven = relief.raised | relief.sunken
            marks = [patch for patch in marks if not patch.touches(uneven)]

        for patch in sorted(marks, key=lambda patch: abs(patch.foot))[:_MOST_TRIED]:
            by_depth = relief is not None and relief.is_flat(
                patch.box, patch.cells, picture.sure[patch.box]
            )
            is_flat = by_depth or self.parallax.is_flat(patch)
            if is_flat and robot:
                excuse(patch)
            if is_flat or (is_flat is None and was_excused(patch)):
                flat[patch.box] |= patch.cells
        return specks, flat
