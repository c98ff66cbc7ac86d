"""What every camera check does, and what it is handed."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from uncert_seg_ros.odd.frame_statistics import FrameStatistics
from uncert_seg_ros.odd.settings import MonitorSettings


@dataclass(frozen=True)
class Sight:
    frame: FrameStatistics
    elapsed: float
    moving: bool | None  # None where the robot's motion is not known
    is_video: bool
    is_blank: bool


class Fault(ABC):
    """Each is a dataclass of JSON values, so that an incident can store its whole state."""

    @abstractmethod
    def check(self, sight: Sight, settings: MonitorSettings) -> str:
        """The reason, or nothing for a sound camera. It is called for every frame."""
