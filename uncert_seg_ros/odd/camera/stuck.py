"""A part of a raw picture that is stuck while the rest goes on. An encoder does that itself."""

from dataclasses import dataclass

import numpy as np

from uncert_seg_ros.odd.camera.fault import Sight, StillnessFault
from uncert_seg_ros.odd.settings import MonitorSettings

_BAND = 5  # rows or columns of tiles; a bonnet or a simulator's sky takes fewer


def _has_stuck_band(equal: np.ndarray, plain: np.ndarray) -> bool:
    sides = (np.s_[:_BAND], np.s_[-_BAND:], np.s_[:, :_BAND], np.s_[:, -_BAND:])
    return any(equal[side].all() and plain[side].mean() < 0.4 for side in sides)


@dataclass
class Stuck(StillnessFault):
    def check(self, sight: Sight, settings: MonitorSettings) -> str:
        change = sight.change
        if sight.is_video or change is None:
            return ""
        is_stale = change.is_repeat or _has_stuck_band(change.equal_tiles, change.plain_tiles)
        if not is_stale and self.stale_for == 0 and change.view_moved:
            self.clear()
        lasts = self.lasts(is_stale, sight, settings.frozen_timeout)
        return "the camera is frozen: a large part of its picture is stuck" if lasts else ""
