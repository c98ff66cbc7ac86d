"""The ground as one frame leaves it, in the forms in which it is published and drawn."""

import cmath
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.driving.footprint import Footprint
from uncert_seg_ros.driving.ground_map import SIDE, GroundMap, bumper_ranges
from uncert_seg_ros.driving.limit import SpeedLimit
from uncert_seg_ros.driving.obstacles import Source
from uncert_seg_ros.geometry.ground_view import GroundView
from uncert_seg_ros.geometry.pose import Placement
from uncert_seg_ros.geometry.sure_ground import Why

FREE, BLOCKED, UNSEEN = 0, 100, -1
SKETCH = {
    "unseen": (52, 56, 64),
    "free": (176, 182, 190),
    "path": (84, 196, 128),
    "robot": (48, 120, 224),
    "place": (255, 255, 255),
    "person": (232, 48, 80),
    "obstacle": (240, 136, 40),
    "unknown_thing": (248, 216, 48),
    "edge": (200, 96, 216),
    "drop": (48, 208, 224),
}
_INK = {name: index for index, name in enumerate(SKETCH)}
_RANGE_MIN = 0.01  # Nav2 passes over anything nearer


def _solid(obstacles: np.ndarray) -> np.ndarray:
    return obstacles.compress(obstacles["why"] != Why.UNSEEN.value)


def _as_complex(points: Any) -> np.ndarray:
    return np.asarray(np.reshape(points, (-1, 2)) @ [1, 1j])


@dataclass(frozen=True, eq=False)
class Grid:
    """Rows go along y and columns along x, in `frame`."""

    cells: np.ndarray
    why: np.ndarray
    resolution: float
    origin: tuple[float, float]
    frame: str
    robot: tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Ground:
    """It never changes, and makes each form only on request."""

    view: GroundView
    ground_map: GroundMap
    trusted_map: GroundMap  # without the frames outside the ODD
    robot: Placement  # on the map, when the picture was taken
    footprint: Footprint
    frame: str  # in which places are given out
    frame_on_map: Placement

    @cached_property
    def _camera(self) -> Placement:
        return self.robot.then(self.view.camera.on_robot)

    @cached_property
    def obstacles(self) -> np.ndarray:
        """Those that count."""
        return self.ground_map.blocking()

    @cached_property
    def person_distance(self) -> float:
        """Also of one who is too near for the feet to show."""
        people = self.ground_map.obstacles.compress(
            self.ground_map.obstacles["why"] == Why.PERSON.value
        )
        shown = people["place"][people["last_seen"] == self.ground_map.time]
        near = float(np.abs(shown - self._camera.place).min(initial=np.inf))
        return min(near, self.view.person_distance)

    def scan_fields(self, blank: bool = False) -> dict[str, Any]:
        """A sensor_msgs/LaserScan's, less its header. Free is +inf and unseen NaN (REP 117).

        A `blank` one has an obstacle at the robot's front on every bearing.
        """
        view, grid, reach = self.view, self.view.camera.grid, self.view.camera.reach
        ranges = np.where(view.blocked, view.ranges, np.inf)
        everything = self.ground_map.obstacles
        looming = everything["place"][everything["source"] == Source.NEAREST.value]
        points = self._camera.inwards(np.r_[_solid(self.obstacles)["place"], looming])
        points = points[np.abs(points) < reach]
        # Each is as wide as its cell, so that a near one leaves no gaps between the bearings.
        (columns, inside), distances = grid.column(points), np.abs(points)
        columns, distances = columns[inside], distances[inside]
        spreads = np.ceil(np.arctan2(self.ground_map.cell / 2, distances) / grid.step).astype(int)
        counts = 2 * spreads + 1
        columns = np.arange(counts.sum()) + np.repeat(
            columns + spreads + 1 - counts.cumsum(), counts
        )
        np.minimum.at(ranges, columns.clip(0, len(ranges) - 1), np.repeat(distances, counts))
        ranges[np.isinf(ranges) & (view.ranges < reach)] = np.nan
        if view.hole_starts is not None:  # a ray must not clear ground that has no depth
            inside_hole = np.minimum(view.hole_starts + 2 * self.ground_map.cell, reach)
            was_seen = self.ground_map.is_free(self._camera.outwards(inside_hole * grid.directions))
            ranges[
                (~was_seen | np.isinf(ranges)) & (view.hole_starts + 1 < np.minimum(ranges, reach))
            ] = np.nan
        if blank:
            ranges = np.fmin(ranges, bumper_ranges(view, self.footprint))
        return {
            "angle_min": float(grid.bearings[0]),
            "angle_max": float(grid.bearings[-1]),
            "angle_increment": grid.step,
            "time_increment": 0.0,
            "scan_time": 0.0,
            "range_min": _RANGE_MIN,
            "range_max": reach,
            "ranges": np.maximum(ranges, 2 * _RANGE_MIN).astype(np.float32),
            "intensities": np.zeros(0, np.float32),
        }

    @cached_property
    def outline(self) -> np.ndarray:
        """The far edge of the free ground from right to left, as N×2 shares of the picture."""
        view = self.view
        return self._shares((view.ranges * view.camera.grid.directions)[view.ranges > 0])

    def in_picture(self, points: Any) -> np.ndarray:
        """N×2 shares of the picture, clipped to it. Points behind the camera are dropped."""
        return self._shares(self._camera.inwards(self.frame_on_map.outwards(_as_complex(points))))

    def _shares(self, points: np.ndarray) -> np.ndarray:
        shares = self.view.camera.shares(points)
        return np.asarray(shares[np.isfinite(shares).all(axis=1)].clip(0, 1))

    def _free_from(self, corner: Placement, cell: float, side: int) -> np.ndarray:
        """The free cells of another square grid, whose corner lies so on the map."""
        ground_map = self.trusted_map
        along = cmath.exp(1j * corner.heading) * cell / ground_map.cell
        first = corner.place / ground_map.cell - ground_map.corner + (along - 1) * (0.5 + 0.5j)
        warp = np.array(
            [[along.real, -along.imag, first.real], [along.imag, along.real, first.imag]]
        )
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(ground_map.life, warp, (side, side), flags=flags) > 0)

    def _paint(self, layer: np.ndarray, corner: Placement, cell: float, first_ink: int) -> None:
        """Each obstacle as its `why`, counted from `first_ink`."""
        obstacles = _solid(self.trusted_map.blocking())
        cells = corner.inwards(obstacles["place"]) / cell
        x, y = np.floor(cells.real).astype(int), np.floor(cells.imag).astype(int)
        inside = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < len(layer))
        layer[y[inside], x[inside]] = obstacles["why"][inside] + (first_ink - 1)

    @cached_property
    def grid(self) -> Grid:
        """Along the axes of `frame`, since Nav2 reads no rotation of a grid."""
        cell, robot = self.ground_map.cell, self.frame_on_map.step_to(self.robot)
        middle = self.frame_on_map.inwards(self._camera.place) / cell
        origin = (complex(round(middle.real), round(middle.imag)) - SIDE // 2 * (1 + 1j)) * cell
        corner = self.frame_on_map.then(Placement(origin))
        cells = self._free_from(corner, cell, SIDE).view(np.int8) + np.int8(UNSEEN)
        why = np.zeros((SIDE, SIDE), np.uint8)
        self._paint(why, corner, cell, 1)
        cells[why > 0] = BLOCKED
        pose = robot.place.real, robot.place.imag, robot.heading
        return Grid(cells, why, cell, (origin.real, origin.imag), self.frame, pose)

    def grid_fields(self, blank: bool = False) -> dict[str, Any]:
        """For a nav_msgs/OccupancyGrid. In a `blank` one no cell is free."""
        grid = self.grid
        cells = np.where(grid.cells == FREE, np.int8(UNSEEN), grid.cells) if blank else grid.cells
        return {
            "frame": grid.frame,
            "resolution": grid.resolution,
            "width": SIDE,
            "height": SIDE,
            "origin": (*grid.origin, 0.0),
            "data": cells.ravel(),
        }

    @property
    def sketch_metres(self) -> float:
        return 1.2 * self.view.camera.reach

    def sketch(self, speed: SpeedLimit, side: int = 96) -> np.ndarray:
        """Indices of SKETCH. The camera looks up the picture, from a sixth of its height."""
        metres, cell = self.sketch_metres, self.sketch_metres / side
        back = Placement(
            self._camera.place,
            self.robot.heading + round(self.view.camera.mount.yaw / (np.pi / 2)) * np.pi / 2,
        )
        corner = back.then(Placement(complex(-metres / 6, metres / 2), -np.pi / 2))
        picture = self._free_from(corner, cell, side).view(np.uint8) * np.uint8(_INK["free"])

        def pixels(points: np.ndarray) -> np.ndarray:
            cells = corner.inwards(points) / cell
            return np.floor(np.c_[cells.real, cells.imag]).astype(np.int32)

        if len(speed.path):
            path = pixels(self.frame_on_map.outwards(_as_complex(speed.path)))
            cv2.fillPoly(picture, [path], (_INK["path"],))
        robot = pixels(self.robot.outwards(self.footprint.corners()))
        cv2.fillPoly(picture, [robot], (_INK["robot"],))
        self._paint(picture, corner, cell, _INK["person"])
        if speed.place is not None and speed.limit_reason != "clear":
            ((x, y),) = pixels(self.frame_on_map.outwards(_as_complex(speed.place))).tolist()
            cv2.circle(picture, (x, y), max(3, side // 24), (_INK["place"],))
        return np.ascontiguousarray(picture[::-1])
