"""Old pictures that come back: a ring of buffers, or a stale frame between fresh ones."""

from dataclasses import dataclass, field

import numpy as np

from uncert_seg_ros.odd.camera.change import packed, unpacked, without_clock
from uncert_seg_ros.odd.camera.fault import Fault, Sight
from uncert_seg_ros.odd.settings import MonitorSettings

_REMEMBERED = 4  # pictures, and so the longest ring that is noticed
_LEAST_JUMP = 2.5  # grey levels between thumbnails
_RETURN = 0.25  # of that jump: how near to an older picture it must land
_DRAIN = 0.25  # so returns in a fifth of the frames, as under a wiper, are no fault


def _gaps(now: np.ndarray, before: np.ndarray) -> np.ndarray:
    """With each row exposed alike, since lamps that flicker draw bands that come back too."""
    gains = (now.sum(axis=1) + now.shape[1]) / (before.sum(axis=2) + now.shape[1])
    return np.asarray(np.abs(now - gains[..., None] * before).sum(axis=(1, 2)) / now.size)


@dataclass
class Ring(Fault):
    checksums: list[int] = field(default_factory=list)
    thumbnails: list[str] = field(default_factory=list)
    returned_for: float = 0.0

    def check(self, sight: Sight, settings: MonitorSettings) -> str:
        change, enough = sight.change, settings.frozen_timeout / 2
        if change and not change.is_duplicate and not sight.is_blank:
            look = without_clock(sight.frame.thumbnail)
            is_exact = (
                not (sight.is_video or change.is_repeat) and change.checksum in self.checksums
            )
            step = sight.elapsed if is_exact or self._jumps_back(look) else -_DRAIN * sight.elapsed
            self.returned_for = min(1.5 * enough, max(0.0, self.returned_for + step))
            self.checksums = [*self.checksums[1 - _REMEMBERED :], change.checksum]
            self.thumbnails = [*self.thumbnails[1 - _REMEMBERED :], packed(look)]
        elif change and sight.is_video:  # a parked robot's mended stream may be all duplicates
            self.returned_for = max(0.0, self.returned_for - _DRAIN * sight.elapsed)
        if sight.is_blank or self.returned_for < enough:
            return ""
        return "the camera is frozen: old pictures come back"

    def _jumps_back(self, look: np.ndarray) -> bool:
        if len(self.thumbnails) < 2:
            return False
        *older, jump = _gaps(look, np.array([unpacked(text, look) for text in self.thumbnails]))
        return bool(jump >= _LEAST_JUMP and min(older) < _RETURN * jump)
