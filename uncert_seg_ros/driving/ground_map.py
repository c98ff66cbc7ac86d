"""What is known of the ground round the robot: a window of cells that stays put as it drives."""

import base64
import cmath
import math
import zlib
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.driving.footprint import Footprint
from uncert_seg_ros.driving.obstacles import (
    LONGEST_FRAME,
    OBSTACLE,
    Look,
    Source,
    is_confirmed,
    updated,
)
from uncert_seg_ros.geometry.ground_finder import MAX_REACH
from uncert_seg_ros.geometry.ground_view import GroundView
from uncert_seg_ros.geometry.pose import Placement
from uncert_seg_ros.geometry.sure_ground import Why

SIDE = 440  # cells
MOST_OBSTACLES = 6000
_TICK = 0.1  # seconds, in which a free cell's life is counted
_HIDDEN_LIFE, _BLIND_LIFE = 10, 4  # ticks: in view but not sure; and without odometry
_RIM = 2.0  # metres of the window beyond the camera's reach
_ROOM = 0.3  # metres beside the robot that are taken as free when it starts
_RUN_OVER = 0.15  # metres inside the footprint, where no obstacle can be
_SHIFT = 4  # bits of a polygon's corners that are parts of a cell


def facing(yaw: float) -> complex:
    """Along which of the robot's axes a camera looks."""
    if abs(math.cos(yaw)) > 0.5:
        return complex(math.copysign(1, math.cos(yaw)))
    return 1j * math.copysign(1, math.sin(yaw))


def _along_lane(view: GroundView, footprint: Footprint) -> tuple[np.ndarray, np.ndarray]:
    """The robot's corners and the bearings, from the camera, with x along the robot's lane."""
    place, yaw = view.camera.on_robot
    rays = view.camera.grid.directions * cmath.exp(1j * yaw)
    return (footprint.corners() - place) / facing(yaw), rays / facing(yaw)


def bumper_ranges(view: GroundView, footprint: Footprint) -> np.ndarray:
    """For each bearing, the range just beyond the line of the robot's front."""
    corners, rays = _along_lane(view, footprint)
    return np.asarray((corners.real.max() + 0.02) / np.maximum(rays.real, 0.3))


def _packed(array: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(array.tobytes(), 1)).decode()


def _unpacked(text: str, kind: np.dtype) -> np.ndarray:
    try:
        content = zlib.decompressobj().decompress(base64.b64decode(text), 10**7)
    except zlib.error as error:
        raise ValueError("the map is damaged") from error
    return np.frombuffer(content, kind).copy()


@dataclass(frozen=True, eq=False)
class GroundMap:
    """It never changes: each frame makes a new one."""

    cell: float  # metres
    corner: complex  # of the first cell, in whole cells
    life: np.ndarray  # [y, x]: ticks for which each cell stays free; 0 is unseen
    obstacles: np.ndarray
    time: float | None = None  # of the last frame

    @classmethod
    def empty(cls, max_range: float) -> "GroundMap":
        cell = max(0.05, 2 * (min(max_range, MAX_REACH) + _RIM) / SIDE)
        return cls(cell, 0j, np.zeros((SIDE, SIDE), np.uint8), np.zeros(0, OBSTACLE))

    def cells_of(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows and columns. A point outside gets the window's rim, which is never free."""
        cells = points / self.cell - self.corner
        return cells.imag.clip(0, SIDE - 1).astype(int), cells.real.clip(0, SIDE - 1).astype(int)

    def is_free(self, points: np.ndarray) -> np.ndarray:
        """Whether the ground there was seen. An obstacle may have come since."""
        return np.asarray(self.life[self.cells_of(points)] > 0)

    def blocking(self) -> np.ndarray:
        """The obstacles that count. One frame is enough on ground that no other has seen free."""
        obstacles = self.obstacles
        return obstacles.compress(
            is_confirmed(obstacles) | ~self.is_free(obstacles["place"]) | self._unanswered()
        )

    def _unanswered(self) -> np.ndarray:
        return np.zeros(len(self.obstacles), bool)

    def fill(self, layer: np.ndarray, polygon: np.ndarray, value: int) -> np.ndarray:
        corners = (polygon / self.cell - self.corner - (0.5 + 0.5j)) * 2**_SHIFT
        corners = np.rint(corners.view(float).reshape(-1, 2)).astype(np.int32)
        return cv2.fillPoly(layer, [corners], value, shift=_SHIFT)  # type: ignore[call-overload]

    def after(
        self,
        view: GroundView,
        robot: Placement,
        footprint: Footprint,
        time: float,
        memory: float,
        assumed: float | None,
    ) -> "GroundMap":
        """With one more frame. Free ground out of view is trusted for `memory` seconds.

        Without odometry, `assumed` is the way that the robot may have driven since the last.
        """
        camera = robot.then(view.camera.on_robot)
        elapsed = LONGEST_FRAME if self.time is None else max(0.0, time - self.time)
        moved = self._centred(camera.place, time)
        # The ground under the picture is taken as free where the robot cannot know better.
        takes_lane = self.time is None or assumed is not None
        life = (
            _BLIND_LIFE if assumed is not None else int(np.clip(memory / _TICK, _BLIND_LIFE, 255))
        )
        moved._free(view, robot, footprint, life, takes_lane)

        corners, rays = _along_lane(view, footprint)
        beside = (rays * view.starts).imag
        look = Look(
            view,
            camera,
            time,
            min(max(elapsed, 0.01), LONGEST_FRAME),
            0.0 if assumed is not None else abs(moved.corner - self.corner) * self.cell,
            0.0 if assumed is None else assumed + 1e-6,
            bumper=bumper_ranges(view, footprint),
            in_lane=(beside > corners.imag.min()) & (beside < corners.imag.max()) & (rays.real > 0),
        )
        obstacles = updated(self.obstacles, look, unseen_lane=self.time is None)
        return replace(moved, obstacles=moved._tidied(obstacles, robot, footprint))

    def _centred(self, place: complex, time: float) -> "GroundMap":
        """Moved by whole cells, so that nothing is blurred, and aged."""
        middle = place / self.cell
        corner = complex(round(middle.real) - SIDE // 2, round(middle.imag) - SIDE // 2)
        shift, life = corner - self.corner, np.zeros_like(self.life)
        x, y = int(shift.real), int(shift.imag)
        if self.time is not None and max(abs(x), abs(y)) < SIDE:
            ticks = min(max(math.floor(time / _TICK) - math.floor(self.time / _TICK), 0), 255)
            kept = self.life[max(y, 0) : SIDE + min(y, 0), max(x, 0) : SIDE + min(x, 0)]
            aged = cv2.subtract(kept, np.full_like(kept, ticks))
            life[max(-y, 0) : SIDE + min(-y, 0), max(-x, 0) : SIDE + min(-x, 0)] = aged
        return replace(self, corner=corner, life=life, time=time)

    def _free(
        self, view: GroundView, robot: Placement, footprint: Footprint, life: int, takes_lane: bool
    ) -> None:
        camera, reach = robot.then(view.camera.on_robot), view.camera.reach
        in_view = view.starts < reach
        directions, starts = view.camera.grid.directions[in_view], view.starts[in_view]
        near = camera.outwards(starts * directions)
        far = camera.outwards(reach * directions[::-1])
        seen = self.fill(np.full_like(self.life, 255), np.r_[near, far], _HIDDEN_LIFE)
        np.minimum(self.life, seen, out=self.life)

        # What came under the picture would show if it were tall, so that ground does not age.
        ahead = facing(view.camera.mount.yaw)
        corners = footprint.corners(_ROOM)
        length = (
            float(np.median(starts)) + ((view.camera.on_robot.place - corners) / ahead).real.min()
        )
        lane = robot.outwards(
            corners + ahead * max(length + _ROOM, 0) * ((corners / ahead).real > 0)
        )
        blind = self.fill(np.zeros_like(self.life), np.r_[camera.place, near], life)
        self.fill(blind, lane, life)
        if not takes_lane:
            blind *= self.life > 0
        np.maximum(self.life, blind, out=self.life)

        ends = np.maximum(view.ranges[in_view], starts)
        is_free, free = ends > starts, np.zeros_like(self.life)
        for start, end in np.flatnonzero(np.diff(is_free, prepend=False, append=False)).reshape(
            -1, 2
        ):
            edge = camera.outwards(ends[start:end] * directions[start:end])
            self.fill(free, np.r_[near[start:end], edge[::-1]], life)
        if holes := view.hole_outlines():  # a hole frees nothing, and takes nothing back
            is_hole = np.zeros_like(free)
            for hole in holes:
                self.fill(is_hole, camera.outwards(hole), 255)
            free &= ~is_hole | cv2.compare(self.life, 0, cv2.CMP_GT)
        np.maximum(self.life, free, out=self.life)
        self.fill(self.life, robot.outwards(footprint.corners()), life)
        self.life[[0, -1]] = self.life[:, [0, -1]] = 0

    def _tidied(self, obstacles: np.ndarray, robot: Placement, footprint: Footprint) -> np.ndarray:
        """Only the best known of each quarter of a cell, and none that cannot matter."""
        places, age = obstacles["place"], self.time - obstacles["last_seen"]
        cells = 2 * (places / self.cell - self.corner)
        kept = (np.abs(cells.real - SIDE) < SIDE) & (np.abs(cells.imag - SIDE) < SIDE)
        points = robot.inwards(places)
        kept &= (
            (np.abs(points.imag) > footprint.width / 2 - _RUN_OVER)
            | (points.real > footprint.front - _RUN_OVER)
            | (points.real < _RUN_OVER - footprint.rear)
        )
        is_hole, is_free = obstacles["why"] == Why.UNSEEN, self.is_free(places)
        kept &= ~(is_free & (is_hole | (~is_confirmed(obstacles) & (age > 0.35))))
        kept &= (obstacles["source"] != Source.NEAREST) | (age < 0.5)
        index = np.flatnonzero(kept)[::-1]  # the newest first
        keys = (cells.imag.astype(int) * 2 * SIDE + cells.real.astype(int)) * 3 + obstacles[
            "source"
        ]
        index = index[np.lexsort((-obstacles["shown"][index], keys[index]))]
        index = index[np.diff(keys[index], prepend=-1) > 0]
        if len(index) > MOST_OBSTACLES:
            index = index[np.abs(points[index]).argpartition(MOST_OBSTACLES)[:MOST_OBSTACLES]]
        return obstacles.take(index)

    def held_back(
        self,
        before: Placement,
        after: Placement,
        footprint: Footprint,
        ahead: complex,
        oldest: float,
    ) -> "GroundMap":
        """A way that is only assumed must not carry the robot past an obstacle."""
        obstacles = self.obstacles.compress(self.obstacles["last_seen"] >= oldest)
        corners = footprint.corners() / ahead
        then, now = (robot.inwards(obstacles["place"]) / ahead for robot in (before, after))
        front = corners.real.max()
        is_hit = (then.real > front - _RUN_OVER) & (now.real < front + 0.02)
        is_hit &= (now.imag >= corners.imag.min()) & (now.imag <= corners.imag.max())
        obstacles["place"][is_hit] = after.outwards((front + 0.02 + 1j * now.imag[is_hit]) * ahead)
        return replace(self, obstacles=obstacles)

    def snapshot(self) -> dict[str, Any]:
        return {
            "cell": self.cell,
            "corner": [self.corner.real, self.corner.imag],
            "life": _packed(self.life),
            "obstacles": _packed(self.obstacles),
            "time": self.time,
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "GroundMap":
        life = _unpacked(state["life"], np.dtype(np.uint8)).reshape(SIDE, SIDE)
        obstacles = _unpacked(state["obstacles"], OBSTACLE)
        if not (state["cell"] > 0 and (obstacles["why"] < len(Why)).all()):
            raise ValueError("the map is damaged")
        time = None if state["time"] is None else float(state["time"])
        return cls(float(state["cell"]), complex(*state["corner"]), life, obstacles, time)
