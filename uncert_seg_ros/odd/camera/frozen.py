"""A picture with no sign of life, or one that stands still while the robot moves."""

from dataclasses import dataclass

from uncert_seg_ros.odd.camera.fault import Sight, StillnessFault
from uncert_seg_ros.odd.settings import MonitorSettings


@dataclass
class Frozen(StillnessFault):
    stale_in_motion: bool = False

    def check(self, sight: Sight, settings: MonitorSettings) -> str:
        change = sight.change
        if change and change.view_moved:
            self.clear()
        is_stale = not change or (not change.view_moved and (sight.moving or not change.shows_life))
        lasts = self.lasts(is_stale, sight, settings.frozen_timeout)
        self.stale_in_motion = self.stale_for > 0 and (self.stale_in_motion or bool(sight.moving))
        if not lasts:
            return ""
        if self.stale_in_motion:
            return "the camera is frozen: its picture stands still while the robot moves"
        return "the camera is frozen: nothing in its picture moves"
