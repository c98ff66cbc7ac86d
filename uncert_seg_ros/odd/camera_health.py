"""Whether the camera tells the truth: stuck, repeating or flickering pictures.

A live sensor's noise changes many pixels of every tile in every frame. A video encoder removes
that noise, so behind one only the robot's motion can tell parked from frozen.
"""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from uncert_seg_ros.odd.frame_statistics import FrameStatistics
from uncert_seg_ros.odd.settings import MonitorSettings

_TILES, _TILE_SIDE = 12, 6
_REMEMBERED = 4  # pictures, and so the longest ring that is noticed
_STUCK_TILES = 0.7  # of those with any texture
_STUCK_PIXELS = 0.85  # of a tile's
_SETTLING = 0.6  # two frames' change over the sum of each one's, which is 0.5 for noise
_SAME_SCENE = 1.5  # grey levels between thumbnails
_DRAIN = 3  # a live camera whose driver sends each frame thrice stays alive
_DROPOUT_SECONDS = 0.7


def _tiles(rgb: np.ndarray) -> np.ndarray:
    side = _TILES * _TILE_SIDE
    green = cv2.resize(rgb, (side, side), interpolation=cv2.INTER_NEAREST)[..., 1]
    return green.reshape(_TILES, _TILE_SIDE, _TILES, -1).swapaxes(1, 2).reshape(_TILES**2, -1)


def _stored(text: str, like: np.ndarray) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(text), np.uint8).reshape(like.shape)


@dataclass
class CameraHealth:
    """Pictures are kept as hexadecimal text, so that an incident can store the whole state."""

    is_video: bool = False
    checksum: int | None = None
    unchanged_for: float = 0.0
    pictures: list[str] = field(default_factory=list)
    scene: str = ""
    stale_for: float = 0.0
    stale_in_motion: bool = False
    was_blank: bool = False
    dropouts: list[float] = field(default_factory=list)  # seconds since the last two began

    def fault(
        self, frame: FrameStatistics, elapsed: float, moving: bool | None, settings: MonitorSettings
    ) -> str:
        """Empty for a sound camera. `moving` is None where the robot's motion is not known."""
        blank, timeout = frame.contrast < settings.min_contrast, settings.frozen_timeout
        flickers = self._flickers(blank, elapsed)
        self._follow_staleness(frame, elapsed, moving, timeout)
        self.unchanged_for = (
            self.unchanged_for + elapsed if frame.checksum == self.checksum else 0.0
        )
        self.checksum, parked = frame.checksum, moving is False and not self.stale_in_motion
        if flickers:
            return "the camera flickers: blank frames come between its pictures"
        if blank:
            return ""  # a covered lens can give one unchanging picture, and has the better name
        if self.unchanged_for >= timeout and not (parked and self.is_video):
            return "the camera is frozen: its picture does not change"
        if self.stale_for < timeout - 1e-3 or parked:
            return ""
        if self.stale_in_motion:
            return "the camera is frozen: its picture stands still while the robot moves"
        return "the camera is frozen: most of its picture is stuck, or repeats"

    def _flickers(self, blank: bool, elapsed: float) -> bool:
        self.dropouts = [age + elapsed for age in self.dropouts]
        if blank and not self.was_blank:
            self.dropouts = [*self.dropouts[-1:], 0.0]
        self.was_blank = blank
        older, newer = [math.inf, math.inf, *self.dropouts][-2:]
        return newer < _DROPOUT_SECONDS and older - newer < _DROPOUT_SECONDS

    def _repeats(self, tiles: np.ndarray) -> bool:
        textured = tiles.max(axis=1) - tiles.min(axis=1) > 6
        for earlier in self.pictures if textured.mean() > 0.1 else ():
            stuck = (tiles == _stored(earlier, tiles)).mean(axis=1) >= _STUCK_PIXELS
            if stuck[textured].mean() >= _STUCK_TILES:
                return True
        self.pictures = [*self.pictures[1 - _REMEMBERED :], tiles.tobytes().hex()]
        return False

    def _settles(self, like: np.ndarray) -> bool:
        """An encoder goes on refining a frozen picture: by small steps that it never takes back."""
        if len(self.pictures) < 3:
            return False
        first, second, third = (_stored(text, like) for text in self.pictures[-3:])
        both, *each = (
            np.minimum(cv2.absdiff(a, b), 3).mean()
            for a, b in ((first, third), (first, second), (second, third))
        )
        return bool(min(each) < 1 and both > _SETTLING * sum(each))

    def _follow_staleness(
        self, frame: FrameStatistics, elapsed: float, moving: bool | None, timeout: float
    ) -> None:
        now, tiles = frame.thumbnail, _tiles(frame.picture)
        still = bool(self.scene) and np.abs(now - _stored(self.scene, now)).mean() < _SAME_SCENE
        if not still:
            self.scene = now.astype(np.uint8).tobytes().hex()
        if self._repeats(tiles) or (still and (moving or self._settles(tiles))):
            self.stale_for = min(2 * timeout, self.stale_for + elapsed)
            self.stale_in_motion |= bool(moving)
        elif not (
            still and self.stale_in_motion and self.stale_for >= timeout
        ):  # a stop proves nothing
            drain = 1 if self.is_video else _DRAIN  # a key frame renews even a frozen picture
            self.stale_for = max(0.0, self.stale_for - drain * elapsed) if still else 0.0
        self.stale_in_motion &= self.stale_for > 0
