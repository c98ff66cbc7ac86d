"""How the ground moved between two pictures, by direct alignment of its texture.

Each plane under the camera carries its points from one picture to another by a homography.
Odometry gives the first guess. It misses the robot's pitching, and the mount may be a little off.
"""

import cmath
import math
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import cv2
import numpy as np

from uncert_seg_ros.geometry.camera import Camera
from uncert_seg_ros.geometry.lens import Lens
from uncert_seg_ros.geometry.middle import middle
from uncert_seg_ros.geometry.mount import rotation_of
from uncert_seg_ros.geometry.polar_grid import PolarGrid
from uncert_seg_ros.geometry.pose import Placement
from uncert_seg_ros.perception.scaling import Size

# The unknowns: the earlier camera's roll, pitch and yaw; the step ahead and to the left, as shares
# of its length; and the ground's roll and pitch. These are their spreads before the alignment.
_SPREADS = np.array([0.01, 0.015, 0.01, 0.15, 0.05, 0.03, 0.05])
_SPREADS_UNGUIDED = _SPREADS * [1, 1, 3, 3, 2, 1, 1]  # without odometry
_UNITS, _NOD, _AHEAD, _PITCH = np.eye(len(_SPREADS)), 1, 3, 6
_STEPS = np.linspace(0, 2, 25)  # in heights of the camera, that are tried without odometry
_AROUND = np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]], np.float32)[:, None]
_NODS = np.linspace(-0.03, 0.03, 13)  # radians of pitching that are tried first
_POINTS, _FEWEST = 320, 60
_LEVELS = (2, 1), (1, 3)  # how often the pictures are halved, and the iterations there
_ALIKE = 6  # neighbouring points whose errors count as one
_LEAST_NOISE = 1.0  # grey levels


@lru_cache(maxsize=8)
def _undistortion(lens: Lens, size: Size) -> np.ndarray:
    matrix, (rows, columns) = lens.matrix_at(size), np.indices(size)
    x, y = (columns - matrix[0, 2]) / matrix[0, 0], (rows - matrix[1, 2]) / matrix[1, 1]
    pixels = (np.dstack(lens.project(x, y)) + 0.5) / lens.size[::-1] * size[::-1] - 0.5
    return np.nan_to_num(pixels, nan=-1).astype(np.float32)


@lru_cache(maxsize=8)
def _pinhole_pixels(grid: PolarGrid, size: Size) -> np.ndarray:
    pixels = grid.optical_rays @ grid.lens.matrix_at(size).T
    return np.asarray(pixels[..., :2] / np.maximum(pixels[..., 2:], 1e-3), np.float32)


def _sampled(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    return cv2.remap(picture, points[None], None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)[0]


@dataclass(frozen=True, eq=False)
class Picture:
    rgb: np.ndarray
    camera: Camera
    sure: np.ndarray  # on the polar grid
    time: float

    @cached_property
    def grey(self) -> np.ndarray:
        """Without the lens's distortion."""
        grey, lens = cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY), self.camera.grid.lens
        if not lens.model:
            return grey
        return cv2.remap(grey, _undistortion(lens, grey.shape), None, cv2.INTER_LINEAR)

    @cached_property
    def pixels(self) -> np.ndarray:
        """Where each cell of the polar grid is in `grey`."""
        return _pinhole_pixels(self.camera.grid, self.rgb.shape[:2])

    @cached_property
    def _near_rows(self) -> int:
        dip = math.atan(self.camera.height / self.camera.reach)
        return max(1, int(np.searchsorted(-self.camera.grid.dips, -dip)))

    @cached_property
    def top(self) -> int:
        """The row of `grey` at which `halved` begins, a little over the ground that counts."""
        highest = self.pixels[self._near_rows - 1, :, 1].min() - 24
        return int(max(0, min(highest, len(self.grey) - 32))) // 8 * 8

    @cached_property
    def halved(self) -> list[np.ndarray]:
        levels = [self.grey[self.top :], cv2.pyrDown(self.grey[self.top :]).astype(np.float32)]
        while len(levels) <= _LEVELS[0][0]:
            levels.append(cv2.pyrDown(levels[-1]))
        return levels

    def to_level(self, level: int) -> np.ndarray:
        """From a pixel of `grey` to one of `halved[level]`."""
        return np.array([[1, 0, 0], [0, 1, -self.top], [0, 0, 2.0**level]])

    @cached_property
    def from_ground_frame(self) -> np.ndarray:
        """From a direction in the camera's level frame to a pixel."""
        grid, turn = self.camera.grid, rotation_of(0, self.camera.lean_ahead, 0)
        return np.asarray(grid.lens.matrix_at(self.rgb.shape[:2]) @ (turn @ grid.to_level).T)

    @cached_property
    def to_ground_frame(self) -> np.ndarray:
        return np.linalg.inv(self.from_ground_frame)

    @cached_property
    def texture(self) -> np.ndarray:
        """N×2: the pixels of the sure ground that have the most contrast."""
        sure = self.sure[: self._near_rows].view(np.uint8)
        inner = cv2.erode(sure, np.ones((5, 5), np.uint8), borderValue=0)[::2, ::2]
        points = (
            self.pixels[: self._near_rows : 2, ::2].reshape(-1, 2).compress(inner.ravel() > 0, 0)
        )
        (x, y), (height, width) = points.T, self.grey.shape
        points = points.compress((x > 2) & (y > 2) & (x < width - 3) & (y < height - 3), 0)
        if len(points) <= _POINTS:
            return points
        contrast = cv2.morphologyEx(
            self.halved[1].astype(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)
        )
        contrast = _sampled(contrast, (points - np.array([0, self.top], np.float32)) / 2)
        return points.take(contrast.argpartition(-_POINTS)[-_POINTS:], 0)


def _moved(warp: np.ndarray, points: np.ndarray) -> np.ndarray:
    return cv2.perspectiveTransform(points[None], warp)[0]


def _flows(generators: np.ndarray, points: np.ndarray) -> np.ndarray:
    """2 × unknowns × points: the pixels by which each moves a point, across and down."""
    x, y, w = (generators @ np.vstack([points.T, np.ones(len(points))])).swapaxes(0, 1)
    return np.array([x - points[:, 0] * w, y - points[:, 1] * w])


@dataclass(frozen=True, eq=False)
class GroundMotion:
    now: Picture
    earlier: Picture
    step: Placement  # the camera's, as the earlier one saw it
    errors: np.ndarray  # of that guess; see _SPREADS
    covariance: np.ndarray = field(default_factory=lambda: np.diag(_SPREADS**2))
    generators: np.ndarray = field(default_factory=lambda: np.zeros((len(_SPREADS), 3, 3)))

    def warp(self, raised: float = 0.0, errors: np.ndarray | None = None) -> np.ndarray:
        """From the present picture to the earlier, for a plane so many metres over the ground."""
        roll, pitch, yaw, ahead, left, *tilt = (self.errors if errors is None else errors).tolist()
        way = self.step.place * complex(1 + ahead, left) / (self.now.camera.height - raised)
        motion, ground = (
            rotation_of(0, 0, self.step.heading + yaw),
            rotation_of(tilt[0], tilt[1], 0),
        )
        motion[0, 2], motion[1, 2] = -way.real, -way.imag
        before = rotation_of(tilt[0] + roll, tilt[1] + pitch, 0)
        return np.asarray(
            self.earlier.from_ground_frame @ before.T @ motion @ ground @ self.now.to_ground_frame
        )

    def warps(self, heights: np.ndarray) -> np.ndarray:
        """For many planes at once: a warp is linear in 1 / the camera's height over its plane."""
        height, ground = self.now.camera.height, self.warp()
        change = self.warp(height / 2) - ground
        return np.asarray(ground + change * (heights / (height - heights))[:, None, None])

    def doubt_at(self, pixel: np.ndarray) -> float:
        """The pixels by which the ground's warp may be wrong there, up or down."""
        flow = _flows(self.generators, pixel[None])[1, :, 0]
        return math.sqrt(flow @ self.covariance @ flow)

    @property
    def pitch(self) -> tuple[float, float]:
        """How far the camera looks down at the ground that it sees, and the spread of that."""
        camera = self.now.camera
        spread = math.sqrt(self.covariance[_PITCH, _PITCH])
        return camera.mount.pitch + camera.lean_ahead + float(self.errors[_PITCH]), spread


def _misfit(seen: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.asarray(seen - other * middle((seen + 1) / (other + 1))[..., None])


def _best_of(guess: GroundMotion, points: np.ndarray, warps: np.ndarray, prior: np.ndarray) -> int:
    """Which of these warps fits best, with the `prior` cost of each."""
    level, now, earlier = _LEVELS[0][0], guess.now, guess.earlier
    seen = _sampled(now.halved[level], _moved(now.to_level(level), points))
    tried = earlier.to_level(level) @ warps @ np.vstack([points.T, np.ones(len(points))])
    x, y = (tried[:, :2] / tried[:, 2:]).astype(np.float32).swapaxes(0, 1)
    other = cv2.remap(earlier.halved[level], x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    return int((np.log1p((_misfit(seen, other) / 3) ** 2).sum(axis=1) / _ALIKE + prior).argmin())


def _with_step(guess: GroundMotion, points: np.ndarray) -> GroundMotion:
    """Without odometry, the way since the earlier picture is searched for, straight ahead."""
    still = guess.warp(0, guess.errors - _UNITS[_AHEAD])
    shares = _STEPS * guess.now.camera.height / abs(guess.step.place)
    warps = still + (guess.warp() - still) * shares[:, None, None]
    share = shares[_best_of(guess, points, warps, np.zeros(1))]
    return replace(guess, step=Placement(guess.step.place * share))


def ground_motion(
    now: Picture, earlier: Picture, step: Placement | None, pitch_error: float = 0.0
) -> GroundMotion | None:
    """Gauss-Newton from coarse to fine. None if the ground has too little texture that fits."""
    start, points, spreads = pitch_error * _UNITS[_PITCH], now.texture, _SPREADS
    if len(points) < _FEWEST:
        return None
    ahead = Placement(cmath.exp(-1j * math.remainder(now.camera.mount.yaw, math.pi)))
    guess = GroundMotion(now, earlier, step or ahead, start)
    if step is None:
        guess, spreads = _with_step(guess, points[::2]), _SPREADS_UNGUIDED
    ground = guess.warp()
    (x, y), (height, width) = _moved(ground, points).T, earlier.grey.shape
    points = points.compress((x > 0) & (y > 0) & (x < width - 1) & (y < height - 1), 0)
    if len(points) < _FEWEST or not guess.step.place:
        return None
    # How each unknown changes the warp, as a motion of the present picture.
    changes = np.array([guess.warp(0, nudged) for nudged in start + 1e-4 * _UNITS])
    changes = (changes - ground) / 1e-4
    generators = np.linalg.solve(ground, changes)
    flows, count = _flows(generators, points), len(start)
    # A bump moves the picture farther than the alignment can follow.
    nodded = ground + changes[_NOD] * _NODS[:, None, None]
    nod = _NODS[_best_of(guess, points[::3], nodded, (_NODS / spreads[_NOD]) ** 2)]
    errors, prior = start + nod * _UNITS[_NOD], np.append(spreads**-2, (1e-3, 1e-3))
    for level, iterations in _LEVELS:
        at = _moved(now.to_level(level), points) + _AROUND
        seen, left, right, above, below = _sampled(now.halved[level], at.reshape(-1, 2)).reshape(
            5, -1
        )
        across, down = (right - left) / 2, (below - above) / 2
        slopes = (flows[0] * across + flows[1] * down) / 2**level
        slopes = np.vstack([slopes, seen, np.ones(len(seen))])  # these two are for the exposure
        to_level = earlier.to_level(level)
        for _ in range(iterations):
            at = _moved(to_level @ guess.warp(0, errors), points)
            misfit = _misfit(seen, _sampled(earlier.halved[level], at))
            noise = max(1.5 * float(middle(np.abs(misfit))), _LEAST_NOISE)
            weighted = slopes / (_ALIKE * (noise**2 + misfit**2))
            information = weighted @ slopes.T + np.diag(prior)
            pull = weighted @ misfit
            pull[:count] -= prior[:count] * (errors - start)
            errors = errors + np.linalg.solve(information, pull)[:count]
    if noise > 2 * np.hypot(across, down).mean() or (np.abs(errors - start) > 4 * spreads).any():
        return None
    covariance = np.linalg.inv(information)[:count, :count]
    return replace(guess, errors=errors, generators=generators, covariance=covariance)
