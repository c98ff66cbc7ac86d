"""Tells a flat mark from a thing that stands up, by how it moved against the ground.

A mark is flat if the ground's motion explains it, and that of no plane over or under it does.
"""

import math
from collections import deque
from collections.abc import Iterable
from enum import Enum, auto
from statistics import median

import cv2
import numpy as np

from uncert_seg_ros.geometry.ground_motion import GroundMotion, Picture, ground_motion
from uncert_seg_ros.geometry.patches import Patch
from uncert_seg_ros.geometry.pose import Placement

_KEPT_EVERY, _SHORTEST, _BASELINE = 0.3, 0.5, 1.2  # ways driven, in heights of the camera
_KEPT, _LONGEST_LAG = 6, 1.2  # pictures; and seconds between two that are compared without odometry
_OLDEST = 20.0  # seconds, after which the light may have changed
_PLANES = (0.06, 0.1, 0.17, 0.28, 0.45, -0.15)  # over the ground, in heights of the camera
_MOST_DOUBT = 1.0  # pixels by which the ground's motion may be off
_PITCH_AT_FIRST, _PITCH_EVERY = 0.35, 1.5  # seconds
_PITCHES, _FEWEST_PITCHES = 41, 7  # estimates
_PITCH_SPREAD = 0.02  # radians, of an estimate that counts
_UNEVEN = (-1.5, -0.75, 0.0, 0.75, 1.5)  # pixels by which real ground departs from its plane
_UNEVEN_NEAR = 0.4  # times the lowest plane's parallax scales these, where that is more than 1
_LEAST_GAIN, _MOST_UNEXPLAINED = 0.5, 20.0  # grey levels
_MOST_AGAINST, _LIKELY_AGAINST = 0.03, 0.1  # of the evidence for a flat mark
_RIM = 4  # pixels
_INVERSE = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


class Verdict(Enum):
    RAISED = auto()
    UNKNOWN = auto()
    LIKELY_FLAT = auto()  # it takes more frames that agree
    FLAT = auto()


class Parallax:
    """It keeps a few earlier pictures. How the ground moved since also tells the camera's pitch."""

    def __init__(self, pitches: Iterable[float] = ()) -> None:
        self.pitches = deque(pitches, _PITCHES)
        self._kept: deque[tuple[Picture, Placement | None]] = deque(maxlen=_KEPT)
        self._pair: tuple[Picture, Picture, Placement | None] | None = None
        self._motion: GroundMotion | None = None
        self._pitch_time = self._stood_at = -math.inf
        self._lag = _LONGEST_LAG / 2

    @property
    def pitch(self) -> float:
        return median(self.pitches) if len(self.pitches) >= _FEWEST_PITCHES else math.nan

    def look(self, now: Picture, robot: Placement | None) -> None:
        self._pair = self._motion = None
        kept, camera = self._kept, now.camera
        place = robot and robot.then(camera.on_robot)
        if kept and (
            kept[-1][0].camera.grid is not camera.grid or bool(kept[-1][1]) != bool(place)
        ):
            kept.clear()
        while kept and not 0 <= now.time - kept[0][0].time < _OLDEST:
            kept.popleft()
        # Without odometry, time stands for the way, by the speed that was last seen.
        ways = [
            abs(place.place - then.place) / camera.height
            if place and then
            else _BASELINE * (now.time - earlier.time) / self._lag
            for earlier, then in kept
        ]
        for (earlier, then), way in zip(kept, ways, strict=True):
            if way >= _BASELINE or (way >= _SHORTEST and not self._pair):
                self._pair = now, earlier, then.step_to(place) if place and then else None
        if not place and 0 < now.time - self._stood_at < _LONGEST_LAG / 3:
            self._pair = None  # it has hardly moved, so it is not worth trying each frame
        if not ways or ways[-1] >= _KEPT_EVERY:
            kept.append((now, place))
        # Often at first, and then seldom, as the mount does not change.
        every = _PITCH_AT_FIRST if len(self.pitches) < _FEWEST_PITCHES else _PITCH_EVERY
        if self._pair and abs(now.time - self._pitch_time) >= every:
            self._pitch_time = now.time
            if (motion := self.ground_motion()) and motion.pitch[1] < _PITCH_SPREAD:
                self.pitches.append(motion.pitch[0])

    def ground_motion(self) -> GroundMotion | None:
        """Found once a frame, and only when it is needed."""
        if self._pair:
            (now, earlier, step), self._pair = self._pair, None
            known = now.camera.mount.pitch + now.camera.lean_ahead
            error = median(self.pitches) - known if len(self.pitches) >= 3 else 0.0
            self._motion = motion = ground_motion(now, earlier, step, error)
            if step is None:
                way = abs(motion.step.place) / now.camera.height if motion else 0.0
                lag = (now.time - earlier.time) * _BASELINE / way if way else _LONGEST_LAG / 4
                self._lag = min(lag, _LONGEST_LAG)
                self._motion = motion if way >= _SHORTEST else None
                self._stood_at = -math.inf if self._motion else now.time
        return self._motion

    def verdict(self, patch: Patch) -> Verdict:
        if (motion := self.ground_motion()) is None:
            return Verdict.UNKNOWN
        return verdict_on(motion, motion.now.pixels[patch.box][patch.cells])


def verdict_on(motion: GroundMotion, pixels: np.ndarray) -> Verdict:
    """Flat, if the ground explains these pixels well, and better than any other plane."""
    now, earlier = motion.now.grey, motion.earlier.grey
    x, y, width, height = cv2.boundingRect(pixels)
    is_whole = min(x, y) >= -1 and x + width <= now.shape[1] + 1 and y + height <= len(now) + 1
    ground, *planes = motion.warps(np.array([0, *_PLANES]) * motion.now.camera.height)
    # Near the camera the planes lie farther apart, so the ground need not be known as well.
    pixel = pixels[len(pixels) // 2]
    moved = np.linalg.solve(ground, planes[0] @ [*pixel, 1])
    parallax = moved[:2] / moved[2] - pixel
    apart = max(float(np.hypot(*parallax)), 1e-6)
    if not is_whole or motion.doubt_at(pixel) > max(_MOST_DOUBT, apart):
        return Verdict.UNKNOWN
    x, y = max(0, x - _RIM), max(0, y - _RIM)
    seen = now[y : y + height + 2 * _RIM, x : x + width + 2 * _RIM]
    seen = cv2.GaussianBlur(seen.astype(np.float32), (5, 5), 0.8)
    shifts = np.outer(_UNEVEN, parallax / apart * max(1, _UNEVEN_NEAR * apart)) + np.array([x, y])
    warps = [*(ground @ _shift(*shift) for shift in shifts.tolist()), *(planes @ _shift(x, y))]
    # All are stacked into one picture, which is several times faster than one by one.
    others = np.vstack(
        [
            cv2.warpPerspective(
                earlier, warp, seen.shape[::-1], None, _INVERSE, cv2.BORDER_REPLICATE
            )
            for warp in warps
        ]
    )
    others = cv2.GaussianBlur(others.astype(np.float32), (3, 3), 0.5).reshape(len(warps), -1)
    others *= seen.sum() / np.maximum(others.sum(axis=1, keepdims=True), 1)
    misfits = cv2.blur(np.abs(others - seen.ravel()).reshape(-1, seen.shape[1]), (5, 5))
    columns, rows = (pixels - (x, y)).astype(int).T
    index = np.ravel_multi_index((rows, columns), seen.shape, mode="clip")
    misfits = misfits.reshape(len(warps), -1).take(index, axis=1)
    flat = misfits[misfits[: len(_UNEVEN)].sum(axis=1).argmin()]
    gain = misfits[len(_UNEVEN) :].min(axis=0) - flat
    for_flat, against, unexplained = gain.clip(0).mean(), (-gain).clip(0).mean(), flat.mean()
    if against > max(_LEAST_GAIN, for_flat) or unexplained > _MOST_UNEXPLAINED:
        return Verdict.RAISED
    if for_flat < max(_LEAST_GAIN, 0.4 * unexplained) or against > _LIKELY_AGAINST * for_flat:
        return Verdict.UNKNOWN
    return Verdict.FLAT if against < _MOST_AGAINST * for_flat else Verdict.LIKELY_FLAT


def _shift(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])
