"""Every kind of camera fault, and one camera's state under all of them."""

from dataclasses import asdict, fields
from typing import Any

from uncert_seg_ros.odd.camera.fault import Sight
from uncert_seg_ros.odd.camera.flicker import Flicker
from uncert_seg_ros.odd.camera.stale import Stale
from uncert_seg_ros.odd.frame_statistics import FrameStatistics
from uncert_seg_ros.odd.settings import MonitorSettings

# The first that finds a fault gives the reason. The keys name their states in an incident.
FAULTS: dict[str, Any] = {
    "flicker": Flicker,
    "stale": Stale,
}


class CameraHealth:
    def __init__(self, is_video: bool = False) -> None:
        self.is_video = is_video
        self._faults = {name: kind() for name, kind in FAULTS.items()}

    def fault(
        self, frame: FrameStatistics, elapsed: float, moving: bool | None, settings: MonitorSettings
    ) -> str:
        """Empty for a sound camera. `moving` is None where the robot's motion is not known."""
        sight = Sight(frame, elapsed, moving, self.is_video, frame.contrast < settings.min_contrast)
        reasons = [fault.check(sight, settings) for fault in self._faults.values()]
        return next(filter(None, reasons), "")

    def snapshot(self) -> dict[str, Any]:
        return {"is_video": self.is_video} | {n: asdict(f) for n, f in self._faults.items()}

    @classmethod
    def restored(cls, snapshot: dict[str, Any]) -> "CameraHealth":
        """Incidents of versions 1 and 2 hold one flat state, of which each check takes its part."""
        health = cls(snapshot.get("is_video", False))
        for name, kind in FAULTS.items():
            state, known = snapshot.get(name, snapshot), {field.name for field in fields(kind)}
            health._faults[name] = kind(**{key: state[key] for key in known & state.keys()})
        return health
