"""Every kind of camera fault, and one camera's state under all of them."""

from dataclasses import asdict, fields
from typing import Any

from uncert_seg_ros.odd.camera.change import ChangeMeter
from uncert_seg_ros.odd.camera.fault import Sight
from uncert_seg_ros.odd.camera.flicker import Flicker
from uncert_seg_ros.odd.camera.frozen import Frozen
from uncert_seg_ros.odd.camera.identical import Identical
from uncert_seg_ros.odd.camera.ring import Ring
from uncert_seg_ros.odd.camera.stuck import Stuck
from uncert_seg_ros.odd.frame_statistics import FrameStatistics
from uncert_seg_ros.odd.settings import MonitorSettings

# The first that finds a fault gives the reason. The keys name their states in an incident.
FAULTS: dict[str, Any] = {
    "flicker": Flicker,
    "identical": Identical,
    "ring": Ring,
    "frozen": Frozen,
    "stuck": Stuck,
}


class CameraHealth:
    def __init__(self, is_video: bool = False) -> None:
        self.is_video, self._change = is_video, ChangeMeter()
        self._faults = {name: kind() for name, kind in FAULTS.items()}

    def fault(
        self, frame: FrameStatistics, elapsed: float, moving: bool | None, settings: MonitorSettings
    ) -> str:
        """Empty for a sound camera. `moving` is None where the robot's motion is not known."""
        change = self._change(frame.picture, self.is_video)
        is_blank = frame.contrast < settings.min_contrast
        sight = Sight(frame, change, elapsed, moving, self.is_video, is_blank)
        reasons = [fault.check(sight, settings) for fault in self._faults.values()]
        return next(filter(None, reasons), "")

    def snapshot(self) -> dict[str, Any]:
        states = {name: asdict(fault) for name, fault in self._faults.items()}
        return {"is_video": self.is_video, "change": asdict(self._change)} | states

    @classmethod
    def restored(cls, snapshot: dict[str, Any]) -> "CameraHealth":
        """Incidents of versions 1 and 2 hold one flat state, of which each check takes its part."""
        health = cls(snapshot.get("is_video", False))
        health._change = ChangeMeter(**snapshot.get("change", {}))
        for name, kind in FAULTS.items():
            state, known = snapshot.get(name, snapshot), {field.name for field in fields(kind)}
            health._faults[name] = kind(**{key: state[key] for key in known & state.keys()})
        return health
