"""One raw picture, bit for bit. No live sensor gives that, even on a parked robot."""

from dataclasses import dataclass

from uncert_seg_ros.odd.camera.fault import Fault, Sight
from uncert_seg_ros.odd.settings import MonitorSettings


@dataclass
class Identical(Fault):
    checksum: int | None = None
    unchanged_for: float = 0.0

    def check(self, sight: Sight, settings: MonitorSettings) -> str:
        self.unchanged_for += sight.elapsed
        if sight.frame.checksum != self.checksum:
            self.checksum, self.unchanged_for = sight.frame.checksum, 0.0
        if sight.is_video or sight.is_blank or self.unchanged_for < settings.frozen_timeout:
            return ""
        return "the camera is frozen: its picture does not change"
