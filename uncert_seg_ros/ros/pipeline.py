"""Inference on a thread of its own, always on the newest frame, so the status never waits."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from uncert_seg_ros.errors import InferenceError, one_line
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.status import ALARMS, OddStatus
from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.perception.backends.choice import open_backend
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.outputs import stamp_seconds
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.recordings.incidents import IncidentRecorder, SeenFrame
from uncert_seg_ros.ros.decoders import open_decoder
from uncert_seg_ros.ros.health import CauseLog, Counters
from uncert_seg_ros.ros.publishers import Publishers

_EPOCH = time.time() - time.monotonic()


def steady_now() -> float:
    """Near the wall clock, but it never jumps and knows nothing of sim time."""
    return time.monotonic() + _EPOCH


@dataclass(frozen=True)
class _Arrived:
    message: Any
    arrival: float
    taken: float  # by the camera, as far as is known


class Pipeline:
    """One lock orders all statuses, so that an older one is never published after a newer."""

    def __init__(self, parameters: Parameters, publishers: Publishers, logger: Any) -> None:
        node = parameters.node
        self.model = ModelFile.read(node.model)
        self.fatal: BaseException | None = None
        self._watch, self._decode = OddWatch(self.model, parameters.monitor), open_decoder(node)
        self._backend_settings, self._publishers, self._logger = (
            parameters.backend,
            publishers,
            logger,
        )
        self._log, self._counters = CauseLog(logger), Counters()
        self._incidents = None
        if node.incident_folder:
            folder, cap = Path(node.incident_folder).expanduser(), node.incident_cap_mb * 10**6
            self._incidents = IncidentRecorder(
                folder,
                node.incident_before,
                node.incident_after,
                cap,
                lambda text: logger.warning(text),
            )
        self._lock = threading.Condition()
        self._segmenter: Segmenter | None = None
        self._waiting: _Arrived | None = None
        self._busy_since: float | None = None
        self._last_arrival = -math.inf
        self._latest: tuple[OddStatus | None, Any] = None, None
        self._alarmed = self._closed = False
        self._thread = threading.Thread(target=self._work, name="inference", daemon=True)
        self._thread.start()

    def submit(self, message: Any, age: float, waited: float) -> None:
        """Of its `age`, a frame may have `waited` this long for the node to take it."""
        now = steady_now()
        with self._lock:
            self._counters.frames["received"] += 1
            self._counters.frames["dropped"] += self._waiting is not None
            self._last_arrival = max(self._last_arrival, now - waited)
            self._waiting = _Arrived(message, self._last_arrival, now - age)
            self._lock.notify()

    def change_settings(self, settings: MonitorSettings) -> None:
        with self._lock:
            self._watch.change_settings(settings)
            if self._incidents:
                self._incidents.restart()

    def beat(self, why_silent: Callable[[], str], with_diagnostics: bool) -> None:
        with self._lock:
            now = steady_now()
            status = self._status(now, why_silent)
            header = self._latest[1] if status is self._latest[0] else None
            self._publishers.status(status, header, heartbeat=True)
            self._log.status(status)
            if with_diagnostics:
                backend = self._segmenter.backend.name if self._segmenter else "starting"
                faults = {f"stamps_{kind}": str(n) for kind, n in self._watch.stamp_faults.items()}
                self._publishers.diagnostics(
                    status, {"backend": backend} | self._counters.report() | faults
                )
            if self._incidents:
                self._incidents.tick(now)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._lock.notify()
        self._thread.join(2)
        if self._incidents:
            self._incidents.close()

    def _status(self, now: float, why_silent: Callable[[], str]) -> OddStatus:
        if self._segmenter is None:
            name = self._backend_settings.backend
            return OddStatus(
                "unknown", f"starting back end {name}: building an engine can take minutes"
            )
        timeout, reason = self._watch.settings.camera_timeout, self._segmenter.backend.slow_step
        if not reason and self._watch.silent_for(now) > timeout:
            if self._busy_since is not None and now - self._busy_since > timeout / 3:
                reason = "inference hangs, or is too slow for camera_timeout"
            elif now - self._last_arrival > timeout:
                reason = why_silent()
        return self._watch.status(now, reason)

    def _work(self) -> None:
        try:
            backend = open_backend(
                self.model, self._backend_settings, announce=lambda text: self._logger.info(text)
            )
            self._segmenter = segmenter = Segmenter(self.model, backend)
            while frame := self._next_frame():
                self._process(frame, segmenter)
        except BaseException as error:  # the next heartbeat raises it, and stops the node
            self.fatal = error

    def _next_frame(self) -> _Arrived | None:
        with self._lock:
            self._busy_since = None
            self._lock.wait_for(lambda: self._waiting or self._closed)
            frame, self._waiting, self._busy_since = self._waiting, None, steady_now()
            return None if self._closed else frame

    def _process(self, frame: _Arrived, segmenter: Segmenter) -> None:
        try:
            rgb = self._decode(frame.message)
            prediction = segmenter(rgb)
        except InferenceError as error:
            with self._lock:
                self._fail(one_line(error), frame)
        except Exception as error:  # no frame, however damaged, may end the node
            with self._lock:
                self._counters.frames["unreadable"] += 1
                self._counters.last_fault = one_line(error)
                self._watch.skip(one_line(error))
                self._log.fault(f"unreadable frame: {one_line(error)}")
        else:
            with self._lock:  # waiting for it ages the frame too
                age = steady_now() - frame.taken
                if abs(age) > self._watch.settings.max_frame_age:
                    self._fail(f"a frame was up to {age:.2f} s old, past max_frame_age", frame)
                    return
                self._judge(prediction, frame)
            if not self._closed:
                self._publishers.images(rgb, prediction, frame.message.header)

    def _fail(self, reason: str, frame: _Arrived) -> None:
        self._counters.frames["failed"] += 1
        self._counters.last_fault = reason
        self._publish(self._watch.fail(reason), frame)

    def _judge(self, prediction: Prediction, frame: _Arrived) -> None:
        header, watch = frame.message.header, self._watch
        before = watch.snapshot() if self._incidents else {}
        status = watch.observe(prediction, stamp_seconds(header.stamp), frame.arrival)
        self._publish(status, frame)
        self._counters.processed(steady_now() - frame.arrival)
        if self._incidents:
            stamp = header.stamp.sec * 10**9 + header.stamp.nanosec
            image = prediction.coarse_image
            self._incidents.add(SeenFrame(image, stamp, header.frame_id, frame.arrival, before))
            if status.state in ALARMS and not self._alarmed:
                about = {"model_sha256": self.model.sha256, "monitor": asdict(watch.settings)}
                self._incidents.mark_exit(
                    frame.arrival, about | {"reason": status.reason}, watch.meter.ignored
                )
        if status.state != "unknown":
            self._alarmed = status.state in ALARMS

    def _publish(self, status: OddStatus, frame: _Arrived) -> None:
        self._latest = status, frame.message.header
        if not self._closed:
            self._publishers.status(*self._latest)
            self._log.status(status)
