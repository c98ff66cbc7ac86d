"""What is known of the ground round the robot: a window of cells that stays put as it drives."""

import base64
import cmath
import math
import zlib
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.driving.evidence import Look, updated
from uncert_seg_ros.driving.footprint import Footprint
from uncert_seg_ros.driving.obstacles import (
    CONFIRMED,
    OBSTACLE,
    ONE_FRAME,
    RECALLED,
    Source,
    is_confirmed,
    joined,
)
from uncert_seg_ros.geometry.ground_finder import MAX_REACH
from uncert_seg_ros.geometry.ground_view import GroundView
from uncert_seg_ros.geometry.middle import middle
from uncert_seg_ros.geometry.pose import Placement
from uncert_seg_ros.geometry.sure_ground import Why

SIDE = 440  # cells
MOST_OBSTACLES = 6000
_TICK = 0.1  # seconds, in which a free cell's life is counted
_HIDDEN_LIFE, _BLIND_LIFE = (
    10,
    3,
)  # ticks: in view but not sure; and past the next frame without odometry
_PAUSE = 0.6  # seconds of a gap in the frames
_RIM = 2.0  # metres of the window beyond the camera's reach
_ROOM, _FUNNEL = 0.3, 0.4  # metres beside the lane under the picture, and more for each ahead
_RUN_OVER = 0.15  # metres inside the footprint, where no obstacle can be
_SMOOTH = 8  # bearings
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
        cells = (points * (1 / self.cell) - self.corner).view(float)
        cells = np.minimum(np.maximum(cells, 0), SIDE - 1).astype(int)
        return cells[..., 1::2], cells[..., ::2]

    def is_free(self, points: np.ndarray) -> np.ndarray:
        """Whether the ground there was seen. An obstacle may have come since."""
        return np.asarray(self.life[self.cells_of(points)] > 0)

    def blocking(self) -> np.ndarray:
        """The obstacles that count. One frame is enough on ground that no other has seen free."""
        obstacles = self.obstacles
        return obstacles.compress(is_confirmed(obstacles) | ~self.is_free(obstacles["place"]))

    def _fill(
        self, layer: np.ndarray, polygons: list[np.ndarray], value: int, first: complex = 0j
    ) -> None:
        """`layer` begins at the cell `first` of the window."""
        for polygon in polygons:
            corners = (polygon / self.cell - (self.corner + first + 0.5 + 0.5j)) * 2**_SHIFT
            corners = corners.view(float).astype(np.int32).reshape(-1, 2)
            cv2.fillPoly(layer, [corners], (value,), shift=_SHIFT)

    def _part(self, polygons: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The part of `life` round these polygons, and a mask that is 255 inside them."""
        rows, columns = self.cells_of(np.concatenate(polygons))
        top, left = rows.min(), columns.min()
        part = self.life[top : rows.max() + 1, left : columns.max() + 1]
        self._fill(mask := np.zeros_like(part), polygons, 255, complex(left, top))
        return part, mask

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
        elapsed = math.inf if self.time is None else max(0.0, time - self.time)
        moved = self._centred(camera.place, time)
        # The ground under the picture is taken as free where the robot cannot know better.
        takes_lane = self.time is None or assumed is not None
        least = _BLIND_LIFE + min(elapsed, _PAUSE) / _TICK
        life = int(least if assumed is not None else min(max(memory / _TICK, least), 255))
        moved._free(view, robot, footprint, life, takes_lane)

        corners, rays = _along_lane(view, footprint)
        beside = (rays * view.starts).imag
        look = Look(
            view,
            camera,
            time,
            # With no recent frame to contradict it, one is enough.
            CONFIRMED if elapsed > _PAUSE else min(max(elapsed, 0.01), ONE_FRAME),
            0.0 if assumed is not None else abs(moved.corner - self.corner) * self.cell,
            assumed,
            bumper=bumper_ranges(view, footprint),
            in_lane=(beside > corners.imag.min()) & (beside < corners.imag.max()) & (rays.real > 0),
            is_first=self.time is None,
        )
        obstacles = updated(self.obstacles, look)
        return replace(moved, obstacles=moved._tidied(obstacles, robot, footprint))

    def _centred(self, place: complex, time: float) -> "GroundMap":
        """Moved by whole cells, so that nothing is blurred, and aged."""
        centre = place / self.cell
        corner = complex(round(centre.real) - SIDE // 2, round(centre.imag) - SIDE // 2)
        shift, life = corner - self.corner, np.zeros_like(self.life)
        x, y = int(shift.real), int(shift.imag)
        if self.time is not None and max(abs(x), abs(y)) < SIDE:
            ticks = min(max(math.floor(time / _TICK) - math.floor(self.time / _TICK), 0), 255)
            kept = self.life[max(y, 0) : SIDE + min(y, 0), max(x, 0) : SIDE + min(x, 0)]
            aged = life[max(-y, 0) : SIDE + min(-y, 0), max(-x, 0) : SIDE + min(-x, 0)]
            cv2.subtract(kept, np.array([ticks, 0, 0, 0], float), aged)  # it stops at 0
        return replace(self, corner=corner, life=life, time=time)

    def _free(
        self, view: GroundView, robot: Placement, footprint: Footprint, life: int, takes_lane: bool
    ) -> None:
        camera, reach = robot.then(view.camera.on_robot), view.camera.reach
        in_view = np.flatnonzero(view.starts < reach)
        self._fill(self.life, [robot.outwards(footprint.corners())], life)
        if not len(in_view):
            return
        directions = view.camera.grid.directions[in_view] * cmath.exp(1j * camera.heading)
        starts, ends = view.starts[in_view], np.maximum(view.ranges, view.starts)[in_view]
        edge = camera.place + ends * directions
        # The rims of the view are smooth, so a few of their points are enough.
        few = np.minimum(np.arange(0, len(in_view) + _SMOOTH - 1, _SMOOTH), len(in_view) - 1)[::-1]
        near = camera.place + (starts * directions)[few]
        if view.blocked.any():
            far = camera.place + (np.where(view.blocked[in_view], reach, ends) * directions)[few]
            part, hidden = self._part([np.concatenate([far[::-1], near])])
            np.minimum(part, ~hidden | _HIDDEN_LIFE, out=part)

        # What came under the picture would show if it were tall, so that ground does not age.
        ahead = facing(view.camera.mount.yaw)
        corners = footprint.corners() / ahead
        start = corners.real.max() - self.cell
        end = max(start, float(middle(starts)) + (view.camera.on_robot.place / ahead).real + _ROOM)
        left, right = 1j * (corners.imag.max() + _ROOM), 1j * (corners.imag.min() - _ROOM)
        spread = 1j * _FUNNEL * (end - start)
        lane = robot.outwards(
            ahead
            * np.array([start + left, end + left + spread, end + right - spread, start + right])
        )
        part, blind = self._part([np.append(near, camera.place), lane])
        np.maximum(part, (blind & life) * (True if takes_lane else part > 0), out=part)

        holes = [camera.outwards(hole) for hole in view.hole_outlines()]
        if holes:  # a hole frees nothing, and takes nothing back
            part, kept = self._part(holes)
            kept = ~kept | np.uint8(255) * (part > 0)
        self._fill(self.life, [np.concatenate([edge, near])], life)
        if holes:
            part &= kept
        self.life[0] = self.life[-1] = self.life[:, 0] = self.life[:, -1] = 0

    def _tidied(self, obstacles: np.ndarray, robot: Placement, footprint: Footprint) -> np.ndarray:
        """Only the best known of each quarter of a cell, and none that cannot matter."""
        places, age = obstacles["place"].copy(), self.time - obstacles["last_seen"]
        cells = (places * (2 / self.cell) - 2 * self.corner).view(float).astype(int)
        x, y, points = cells[::2], cells[1::2], robot.inwards(places)
        kept = (np.minimum(x, y) > 0) & (np.maximum(x, y) < 2 * SIDE)
        kept &= (
            (np.abs(points.imag) > footprint.width / 2 - _RUN_OVER)
            | (points.real > footprint.front - _RUN_OVER)
            | (points.real < _RUN_OVER - footprint.rear)
        )
        is_free = self.life.take((y >> 1) * SIDE + (x >> 1), mode="clip") > 0
        is_weak = ~is_confirmed(obstacles) & (age > RECALLED)
        is_weak |= obstacles["why"] == Why.UNSEEN.value
        kept &= ~(is_free & is_weak) & ((obstacles["source"] != Source.NEAREST.value) | (age < 0.5))
        index = np.flatnonzero(kept)
        keys = ((y * 2 * SIDE + x) * len(Source) + obstacles["source"])[index]
        # One sort puts the longest shown of each last, and of these the newest.
        order = ((keys * 256 + (obstacles["shown"][index] * 20).astype(int)) << 20) + index
        order.sort()
        is_best = np.append((order[1:] ^ order[:-1]) >> 28 > 0, True)[: len(order)]
        index = order[is_best] & (2**20 - 1)
        if len(index) > MOST_OBSTACLES:
            index = index[np.abs(points[index]).argpartition(MOST_OBSTACLES)[:MOST_OBSTACLES]]
        return obstacles.take(index)

    def with_people_of(self, other: "GroundMap") -> "GroundMap":
        people = other.obstacles.compress(other.obstacles["why"] == Why.PERSON.value)
        return replace(self, obstacles=joined([self.obstacles, people]))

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
