"""Tells a flat mark from a thing that stands up, by how it moved against the ground.

Each plane under the camera carries its points from one picture to another by a homography. A mark
is flat if the ground's explains it, and that of no plane over or under the ground does.
"""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import median

import cv2
import numpy as np

from uncert_seg_ros.geometry.ground_view import Camera
from uncert_seg_ros.geometry.lens import Lens
from uncert_seg_ros.geometry.mount import rotation_of
from uncert_seg_ros.geometry.patches import Patch
from uncert_seg_ros.geometry.polar_grid import PolarGrid
from uncert_seg_ros.geometry.pose import Placement
from uncert_seg_ros.perception.scaling import Size

_KEPT_EVERY, _SHORTEST, _BASELINE = 0.3, 0.5, 1.2  # ways driven, in heights of the camera
_OLDEST = 20.0  # seconds, after which the light may have changed
_PLANES = (-0.15, 0.06, 0.1, 0.17, 0.28, 0.45)  # over the ground, in heights of the camera
_POINTS, _FEWEST = 40, 12  # that are tracked on the ground
_TRACKING = {"winSize": (15, 15), "maxLevel": 2, "criteria": (3, 8, 0.05), "minEigThreshold": 1e-5}
_PITCH_EVERY, _PITCHES, _FEWEST_PITCHES = 0.25, 61, 7  # seconds; estimates
_INVERSE = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


def _shift(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


def _warped(picture: np.ndarray, warp: np.ndarray, size: Size) -> np.ndarray:
    return cv2.warpPerspective(picture, warp, size[::-1], None, _INVERSE, cv2.BORDER_REPLICATE)


@lru_cache(maxsize=8)
def _undistortion(lens: Lens, size: Size) -> tuple[np.ndarray, np.ndarray]:
    matrix, (rows, columns) = lens.matrix_at(size), np.indices(size)
    x, y = (columns - matrix[0, 2]) / matrix[0, 0], (rows - matrix[1, 2]) / matrix[1, 1]
    pixels = (np.dstack(lens.project(x, y)) + 0.5) / lens.size[::-1] * size[::-1] - 0.5
    return cv2.convertMaps(np.nan_to_num(pixels, nan=-1).astype("f4"), None, cv2.CV_16SC2)  # type: ignore


@lru_cache(maxsize=8)
def _pinhole_pixels(grid: PolarGrid, size: Size) -> np.ndarray:
    """Where each cell is in the picture without distortion."""
    pixels = grid.optical_rays @ grid.lens.matrix_at(size).T
    return np.asarray(pixels[..., :2] / np.maximum(pixels[..., 2:], 1e-3), np.float32)


@dataclass(frozen=True, eq=False)
class _Picture:
    rgb: np.ndarray
    camera: Camera
    place: Placement | None  # of the camera, by odometry
    time: float

    @cached_property
    def grey(self) -> np.ndarray:
        grey, lens = cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY), self.camera.grid.lens
        return (
            cv2.remap(grey, *_undistortion(lens, grey.shape), cv2.INTER_LINEAR)
            if lens.model
            else grey
        )

    @cached_property
    def from_level(self) -> np.ndarray:
        """From a direction in the camera's level frame to a pixel."""
        grid = self.camera.grid
        lean = np.interp(0, grid.bearings, self.camera.lean)
        turn = rotation_of(0, float(lean), 0) @ grid.to_level
        return np.asarray(grid.lens.matrix_at(self.rgb.shape[:2]) @ turn.T)

    def warp_to(self, earlier: "_Picture", step: Placement, raised: float = 0.0) -> np.ndarray:
        """From this picture to the earlier, for a level plane. `step` is the camera's since."""
        motion = rotation_of(0, 0, step.heading)
        motion[:2, 2] -= np.array([step.place.real, step.place.imag]) / (
            self.camera.height - raised
        )
        return np.asarray(earlier.from_level @ motion @ np.linalg.inv(self.from_level))


def _tracked(
    now: _Picture, sure: np.ndarray, earlier: _Picture, guess: np.ndarray
) -> np.ndarray | None:
    """Odometry misses the robot's pitching, so `guess` is corrected by the ground's texture."""
    grid, size = now.camera.grid, now.grey.shape
    near = np.searchsorted(-grid.dips, -math.atan(now.camera.height / now.camera.reach))
    inner = cv2.erode(sure[: max(near, 1)].view(np.uint8), np.ones((5, 5), np.uint8), borderValue=0)
    points = _pinhole_pixels(grid, size)[:near:3, ::6][inner[:near:3, ::6] > 0]
    points = points[((points > 0) & (points < size[::-1])).all(axis=1)]
    if len(points) < _FEWEST:
        return None
    x, y, width, height = cv2.boundingRect(points)
    x, y = max(0, x - 12), max(0, y - 12)
    seen, points = now.grey[y : y + height + 24, x : x + width + 24], points - np.float32([x, y])
    points = points[np.linspace(0, len(points) - 1, min(_POINTS, len(points))).astype(int)]
    other = _warped(earlier.grey, guess @ _shift(x, y), seen.shape)
    found, is_found, _ = cv2.calcOpticalFlowPyrLK(seen, other, points, None, **_TRACKING)
    is_found = is_found.ravel() > 0
    if is_found.sum() < _FEWEST:
        return None
    correction, agree = cv2.findHomography(
        points[is_found], found[is_found], cv2.RANSAC, 1.0, maxIters=40
    )
    if correction is None or agree.sum() < max(_FEWEST, len(agree) / 2):
        return None
    return np.asarray(guess @ _shift(x, y) @ correction @ _shift(-x, -y))


class Parallax:
    """It keeps a few earlier pictures. How the ground moved since also tells the camera's pitch."""

    def __init__(self, pitches: Iterable[float] = ()) -> None:
        self.pitches = deque(pitches, _PITCHES)
        self._kept: deque[_Picture] = deque(maxlen=round(_BASELINE / _KEPT_EVERY) + 2)
        self._now: _Picture | None = None
        self._sure = np.zeros((0, 0), bool)
        self._pair: tuple[_Picture, Placement] | None = None
        self._ground: list[np.ndarray | None] = []  # its warp, once it was looked for
        self._pitch_time = -math.inf

    @property
    def pitch(self) -> float:
        return median(self.pitches) if len(self.pitches) >= _FEWEST_PITCHES else math.nan

    def look(
        self,
        rgb: np.ndarray | None,
        camera: Camera,
        sure: np.ndarray,
        robot: Placement | None,
        time: float,
    ) -> None:
        self._pair, self._ground = None, []
        if rgb is None or robot is None or (self._now and self._now.rgb.shape != rgb.shape):
            self._kept.clear()
            self._now = None
            return
        place = robot.then(camera.on_robot)
        self._now, self._sure = _Picture(rgb, camera, place, time), sure
        while self._kept and not 0 <= time - self._kept[0].time < _OLDEST:
            self._kept.popleft()
        ways = [abs(place.place - old.place.place) / camera.height for old in self._kept]
        for old, way in zip(self._kept, ways, strict=True):
            if way >= _BASELINE or (way >= _SHORTEST and not self._pair):
                self._pair = old, old.place.step_to(place)
        if not ways or ways[-1] >= _KEPT_EVERY:
            self._kept.append(self._now)
            if self._pair and abs(time - self._pitch_time) >= _PITCH_EVERY:
                self._pitch_time = time
                self._measure_pitch()

    def _ground_warp(self) -> np.ndarray | None:
        if not self._ground and self._pair and self._now:
            guess = self._now.warp_to(*self._pair)
            self._ground = [_tracked(self._now, self._sure, self._pair[0], guess)]
        return self._ground[0] if self._ground else None

    def _measure_pitch(self) -> None:
        """The camera travels along the ground, so the direction of travel is level."""
        if (warp := self._ground_warp()) is None or self._now is None:
            return
        grid = self._now.camera.grid
        _, _, ways, normals = cv2.decomposeHomographyMat(
            warp, grid.lens.matrix_at(self._now.grey.shape)
        )
        downs = [grid.to_level @ normal.ravel() for normal in normals]
        best = int(np.argmin([down[2] for down in downs]))
        down, way = downs[best], grid.to_level @ ways[best].ravel()
        if down[2] < -0.95:
            self.debug = math.atan2(down[0], -down[2]), math.atan2(way[2], way[0])
            self.pitches.append(self._now.camera.mount.pitch + math.atan2(down[0], -down[2]))

    def is_flat(self, patch: Patch) -> bool:
        for_flat, against, unexplained = self.evidence(patch)
        return for_flat > 0.5 and against < 0.003 * for_flat and unexplained < 20

    def evidence(self, patch: Patch) -> tuple[float, float, float]:
        """Grey levels a pixel: by which the ground fits better than other planes, the reverse,
        and what the ground leaves unexplained.
        """
        if (ground := self._ground_warp()) is None or self._now is None or self._pair is None:
            return 0.0, 0.0, 0.0
        now, (earlier, step), size = self._now, self._pair, self._now.grey.shape
        pixels = _pinhole_pixels(now.camera.grid, size)[patch.box][patch.cells]
        x, y, width, height = cv2.boundingRect(pixels)
        if min(x, y) < -1 or x + width > size[1] + 1 or y + height > size[0] + 1:
            return 0.0, 0.0, 0.0
        x, y = max(0, x - 4), max(0, y - 4)
        seen = cv2.GaussianBlur(
            now.grey[y : y + height + 8, x : x + width + 8].astype("f4"), (0, 0), 0.8
        )
        columns, rows = (pixels - (x, y)).astype(int).T
        index = np.ravel_multi_index((rows, columns), seen.shape, mode="clip")
        correction = ground @ np.linalg.inv(now.warp_to(earlier, step))

        def cost(warp: np.ndarray) -> np.ndarray:
            other = _warped(earlier.grey, warp, seen.shape).astype("f4")
            other = cv2.GaussianBlur(other, (3, 3), 0.5)
            gain = cv2.mean(seen)[0] / max(cv2.mean(other)[0], 1)
            return np.asarray(cv2.blur(cv2.absdiff(seen, other * gain), (5, 5)).take(index))

        flat = np.min([cost(ground @ _shift(x, y + down)) for down in (-0.75, 0, 0.75)], axis=0)
        planes = (now.warp_to(earlier, step, share * now.camera.height) for share in _PLANES)
        other = np.min([cost(correction @ plane @ _shift(x, y)) for plane in planes], axis=0)
        return (
            float((other - flat).clip(0).mean()),
            float((flat - other).clip(0).mean()),
            float(flat.mean()),
        )
