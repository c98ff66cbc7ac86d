"""A picture that is stuck, or repeats.

A live sensor's noise changes many pixels of every tile in every frame. A video encoder removes
that noise, so behind one only the robot's motion can tell parked from frozen.
"""

from dataclasses import dataclass, field

import cv2
import numpy as np

from uncert_seg_ros.odd.camera.fault import Fault, Sight
from uncert_seg_ros.odd.settings import MonitorSettings

_TILES, _TILE_SIDE = 12, 6
_REMEMBERED = 4  # pictures, and so the longest ring that is noticed
_STUCK_TILES = 0.7  # of those with any texture
_STUCK_PIXELS = 0.85  # of a tile's
_SETTLING = 0.6  # two frames' change over the sum of each one's, which is 0.5 for noise
_SAME_SCENE = 1.5  # grey levels between thumbnails
_DRAIN = 3  # a live camera whose driver sends each frame thrice stays alive


def _tiles(rgb: np.ndarray) -> np.ndarray:
    side = _TILES * _TILE_SIDE
    green = cv2.resize(rgb, (side, side), interpolation=cv2.INTER_NEAREST)[..., 1]
    return green.reshape(_TILES, _TILE_SIDE, _TILES, -1).swapaxes(1, 2).reshape(_TILES**2, -1)


def _stored(text: str, like: np.ndarray) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(text), np.uint8).reshape(like.shape)


@dataclass
class Stale(Fault):
    """Pictures are kept as hexadecimal text, so that an incident can store the whole state."""

    checksum: int | None = None
    unchanged_for: float = 0.0
    pictures: list[str] = field(default_factory=list)
    scene: str = ""
    stale_for: float = 0.0
    stale_in_motion: bool = False

    def check(self, sight: Sight, settings: MonitorSettings) -> str:
        timeout = settings.frozen_timeout
        self._follow_staleness(sight, timeout)
        self.unchanged_for += sight.elapsed
        if sight.frame.checksum != self.checksum:
            self.checksum, self.unchanged_for = sight.frame.checksum, 0.0
        parked = sight.moving is False and not self.stale_in_motion
        if sight.is_blank:
            return ""  # a covered lens can give one unchanging picture, and has the better name
        if self.unchanged_for >= timeout and not (parked and sight.is_video):
            return "the camera is frozen: its picture does not change"
        if self.stale_for < timeout - 1e-3 or parked:
            return ""
        if self.stale_in_motion:
            return "the camera is frozen: its picture stands still while the robot moves"
        return "the camera is frozen: most of its picture is stuck, or repeats"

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

    def _follow_staleness(self, sight: Sight, timeout: float) -> None:
        frame, elapsed, moving = sight.frame, sight.elapsed, sight.moving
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
            drain = 1 if sight.is_video else _DRAIN  # a key frame renews even a frozen picture
            self.stale_for = max(0.0, self.stale_for - drain * elapsed) if still else 0.0
        self.stale_in_motion &= self.stale_for > 0
