"""What every camera check does, and what it is handed."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from uncert_seg_ros.odd.camera.change import Change
from uncert_seg_ros.odd.frame_statistics import FrameStatistics
from uncert_seg_ros.odd.settings import MonitorSettings

_DRAIN = 3  # a live camera whose driver sends each frame thrice stays alive
_RETRY_AFTER = 3.0  # seconds of standing


@dataclass(frozen=True)
class Sight:
    frame: FrameStatistics
    change: Change | None  # None for the first picture
    elapsed: float
    moving: bool | None  # None where the robot's motion is not known, or it crawls
    is_video: bool
    is_blank: bool


class Fault(ABC):
    """Each is a dataclass of JSON values, so that an incident can store its whole state."""

    @abstractmethod
    def check(self, sight: Sight, settings: MonitorSettings) -> str:
        """The reason, or nothing for a sound camera. It is called for every frame."""


@dataclass
class StillnessFault(Fault):
    """One that looks just like a parked robot behind an encoder or a denoiser.

    While the robot stands, a still picture neither proves the fault nor clears it. But wheel slip
    can have caused it, and a stopped robot cannot show otherwise, so the robot gets one more try.
    """

    stale_for: float = 0.0
    stood_for: float = 0.0
    has_retried: bool = False

    def lasts(self, is_stale: bool, sight: Sight, timeout: float) -> bool:
        timeout -= 1e-3  # sums of seconds are rounded
        if not is_stale:
            self.stale_for = max(0.0, self.stale_for - _DRAIN * sight.elapsed)
        elif sight.moving is not False:
            self.stale_for = min(2 * timeout, self.stale_for + sight.elapsed)
            self.stood_for = 0.0
        elif self.stale_for >= timeout and not self.has_retried:
            self.stood_for += sight.elapsed
            if self.stood_for >= _RETRY_AFTER:
                self.stale_for, self.has_retried = 0.0, True
        # A covered lens can give one unchanging picture, and has the better name.
        return self.stale_for >= timeout and not sight.is_blank

    def clear(self) -> None:
        self.stale_for, self.stood_for, self.has_retried = 0.0, 0.0, False
