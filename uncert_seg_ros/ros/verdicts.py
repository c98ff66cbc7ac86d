"""The monitor, the counters and the incident buffer, as the node's threads share them."""

import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.status import ALARMS, OddStatus
from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.outputs import stamp_seconds
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.recordings.incidents import IncidentRecorder, SeenFrame
from uncert_seg_ros.ros.announcer import Announcement
from uncert_seg_ros.ros.handover import steady_now
from uncert_seg_ros.ros.health import Counters


@dataclass(frozen=True)
class Arrived:
    header: Any
    arrival: float
    taken: float  # by the camera, as far as is known
    moving: bool | None
    read: Callable[[], np.ndarray]


class Verdicts:
    """Its lock orders the statuses. `announce` only queues one, so nothing is sent under it."""

    def __init__(
        self,
        model: ModelFile,
        parameters: Parameters,
        announce: Callable[[Announcement], object],
        warn: Callable[[str], object],
    ) -> None:
        self.watch, self._announce = OddWatch(model, parameters.monitor), announce
        self._lock, self._counters = threading.Lock(), Counters()
        self._latest: tuple[OddStatus | None, Any] = None, None
        self._alarmed, self._incidents, node = False, None, parameters.node
        if node.incident_folder:
            self._model_sha256 = model.sha256
            folder, cap = Path(node.incident_folder).expanduser(), node.incident_cap_mb * 10**6
            self._incidents = IncidentRecorder(
                folder, node.incident_before, node.incident_after, cap, warn
            )

    def count(self, what: str) -> None:
        with self._lock:
            self._counters.frames[what] += 1

    def change_settings(self, settings: MonitorSettings) -> None:
        with self._lock:
            self.watch.change_settings(settings)
            if self._incidents:
                self._incidents.restart()

    def beat(self, starting: str, why_silent: str, diagnostics: dict[str, str] | None) -> None:
        with self._lock:
            now = steady_now()
            status = (
                OddStatus("unknown", starting) if starting else self.watch.status(now, why_silent)
            )
            if diagnostics is not None:
                faults = {f"stamps_{kind}": str(n) for kind, n in self.watch.stamp_faults.items()}
                diagnostics = diagnostics | self._counters.report() | faults
            header = self._latest[1] if status is self._latest[0] else None
            self._announce(Announcement(status, header, True, diagnostics))
            if self._incidents:
                self._incidents.tick(now)

    def unreadable(self, reason: str) -> None:
        with self._lock:
            self._counters.frames["unreadable"] += 1
            self._counters.last_fault = reason
            self.watch.skip(reason)

    def failed(self, reason: str, frame: Arrived) -> None:
        with self._lock:
            self._fail(reason, frame)

    def judge(self, prediction: Prediction, frame: Arrived) -> OddStatus | None:
        """None if the frame has grown too old for a verdict, or for any output."""
        statistics = self.watch.meter(prediction)
        with self._lock:  # waiting for it ages the frame too
            watch, age = self.watch, steady_now() - frame.taken
            if abs(age) > watch.settings.max_frame_age:
                self._fail(f"a frame was up to {age:.2f} s old, past max_frame_age", frame)
                return None
            before, stamp = watch.snapshot() if self._incidents else {}, frame.header.stamp
            status = watch.judge(statistics, stamp_seconds(stamp), frame.arrival, frame.moving)
            self._say(status, frame)
            self._counters.processed(steady_now() - frame.arrival)
            if self._incidents:
                nanoseconds, frame_id = stamp.sec * 10**9 + stamp.nanosec, frame.header.frame_id
                seen = prediction.coarse_image, nanoseconds, frame_id, frame.arrival
                self._incidents.add(SeenFrame(*seen, before, frame.moving))
                if status.state in ALARMS and not self._alarmed:
                    about: dict[str, Any] = {
                        "model_sha256": self._model_sha256,
                        "monitor": asdict(watch.settings),
                    }
                    about |= {"reason": status.reason, "input_size": prediction.info.input_size}
                    self._incidents.mark_exit(frame.arrival, about, watch.meter.ignored)
            if status.state != "unknown":
                self._alarmed = status.state in ALARMS
            return status

    def close(self) -> None:
        if self._incidents:
            self._incidents.close()

    def _fail(self, reason: str, frame: Arrived) -> None:
        self._counters.frames["failed"] += 1
        self._counters.last_fault = reason
        self._say(self.watch.fail(reason), frame)

    def _say(self, status: OddStatus, frame: Arrived) -> None:
        self._latest = status, frame.header
        self._announce(Announcement(status, frame.header))
