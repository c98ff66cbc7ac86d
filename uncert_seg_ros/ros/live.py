"""The pipeline on a live camera: on the newest frame, and on threads, so no status waits for it."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from std_msgs.msg import Header

from uncert_seg_ros.errors import InferenceError, one_line
from uncert_seg_ros.odd.status import ALARMS, OddStatus
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.perception.backends.choice import open_backend
from uncert_seg_ros.perception.decoding import Decoder
from uncert_seg_ros.perception.outputs import header_of, stamp_seconds
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.perception.video_stream import VideoStream, is_video, require_pyav
from uncert_seg_ros.pipeline import Capture, Outcome, Pipeline
from uncert_seg_ros.recordings.incidents import IncidentRecorder, SeenFrame
from uncert_seg_ros.ros.decoders import open_decoder
from uncert_seg_ros.ros.handover import Worker, steady_now
from uncert_seg_ros.ros.health import CauseLog, Counters
from uncert_seg_ros.ros.publishers import Announcement, Publishers

_WAITING_PACKETS = 30


@dataclass(frozen=True)
class Arrived:
    capture: Capture
    header: Header


class _Starting:
    name = "starting"

    def __init__(self, asked: str) -> None:
        self.slow_step = f"starting back end {asked}"


class LivePipeline:
    """Its lock orders the statuses. They are only queued under it: DDS can block."""

    def __init__(
        self, parameters: Parameters, topic: str, publishers: Publishers, logger: Any
    ) -> None:
        node = parameters.node
        if node.transport in ("ffmpeg", "foxglove"):
            require_pyav()
        self.model, self._backend_settings = node.read_model(), parameters.backend
        self._builtin = Decoder(node.channel_order, node.bit_depth, topic)
        self._decode = open_decoder(node.decoder, self._builtin)
        self._publishers, self._logger, self.log = publishers, logger, CauseLog(logger)
        self._segmenter = Segmenter(self.model, _Starting(parameters.backend.backend))
        self._pipeline = Pipeline(self._segmenter, parameters)
        self.watch = self._pipeline.watch
        self.on_prediction: Callable[[Prediction, Any], None] = lambda prediction, header: None
        self._lock, self._counters = threading.Lock(), Counters()
        self._latest: tuple[OddStatus | None, Any] = None, None
        self._busy_since: float | None = None
        self._last_arrival, self._packets = -math.inf, 0
        self._alarmed, self._incidents = False, None
        if node.incident_folder:
            self._model_sha256 = self.model.sha256
            folder, cap = Path(node.incident_folder).expanduser(), node.incident_cap_mb * 10**6
            self._incidents = IncidentRecorder(
                folder, node.incident_before, node.incident_after, cap, lambda x: logger.warning(x)
            )
        self._announcer: Worker[Announcement] = Worker("status", 64, self._announce)
        self._video: Worker[tuple[int, Any, Arrived]] = Worker(
            "video", _WAITING_PACKETS, self._decode_video
        )
        self._inference: Worker[Arrived] = Worker("inference", 1, self._infer)
        for worker in (self._announcer, self._video, self._inference):
            worker.start()

    @property
    def fatal(self) -> BaseException | None:
        return self._inference.fatal or self._video.fatal or self._announcer.fatal

    def submit(self, message: Any, age: float, waited: float, moving: bool | None) -> None:
        """Of its `age`, a frame may have `waited` this long for the node to take it."""
        now, own = steady_now(), header_of(message)
        self._last_arrival = max(self._last_arrival, now - waited)
        capture = Capture(
            partial(self._decode, message),
            stamp_seconds(own.stamp),
            self._last_arrival,
            is_video(message),
            moving,
            age=lambda: steady_now() - now + age,
        )
        frame = Arrived(capture, Header(stamp=own.stamp, frame_id=own.frame_id))
        self._counters.frames["received"] += 1
        if capture.encoded:
            self._packets += 1
            self._video.put((self._packets, message, frame))
        else:
            self._offer(frame)

    def change(self, parameters: Parameters) -> None:
        with self._lock:
            self.watch.change_settings(parameters.monitor)
            if self._incidents:
                self._incidents.restart()

    def beat(self, why_silent: Callable[[], str], diagnostics: dict[str, str] | None) -> None:
        backend, now = self._segmenter.backend, steady_now()
        timeout, reason = self.watch.settings.camera_timeout, backend.slow_step
        if not reason and self.watch.silent_for(now) > timeout:
            if (since := self._busy_since) is not None and now - since > timeout / 3:
                reason = "inference hangs, or is too slow for camera_timeout"
            elif now - self._last_arrival > timeout:
                reason = why_silent()
        if diagnostics is not None:
            doubts = list(self._builtin.doubts)
            diagnostics = {"backend": backend.name, "ambiguous": "; ".join(doubts)} | diagnostics
            for doubt in doubts:
                self.log.fault(doubt)
        with self._lock:
            now = steady_now()
            status = self.watch.status(now, reason)
            if diagnostics is not None:
                faults = {f"stamps_{kind}": str(n) for kind, n in self.watch.stamp_faults.items()}
                diagnostics |= self._counters.report() | faults
            header = self._latest[1] if status is self._latest[0] else None
            self._announcer.put(Announcement(status, header, True, diagnostics))
            if self._incidents:
                self._incidents.tick(now)

    def close(self) -> None:
        for worker in (self._announcer, self._video, self._inference):
            worker.close()
        if self._incidents:
            self._incidents.close()

    def _offer(self, frame: Arrived) -> None:
        if self._inference.put(frame):
            with self._lock:
                self._counters.frames["dropped"] += 1

    def _decode_video(self, packets: Iterator[tuple[int, Any, Arrived]]) -> None:
        """Every packet, since each picture builds on the last."""
        stream: VideoStream[Arrived] | None = None
        last = 0
        for number, message, frame in packets:
            stream = stream or VideoStream()
            lost = list(stream.lose("decoding fell behind")) if number != last + 1 else []
            for arrived, read in (*lost, *stream.feed(message, frame)):
                self._offer(Arrived(replace(arrived.capture, read=read), arrived.header))
            last = number

    def _infer(self, frames: Iterator[Arrived]) -> None:
        self._segmenter.backend = open_backend(
            self.model, self._backend_settings, announce=lambda text: self._logger.info(text)
        )
        for frame in frames:
            self._busy_since = steady_now()
            self._process(frame)
            self._busy_since = None

    def _process(self, frame: Arrived) -> None:
        before: dict[str, Any] = {}
        with ExitStack() as held:

            def take_lock() -> None:
                held.enter_context(self._lock)
                before.update(self.watch.snapshot() if self._incidents else {})

            outcome = self._pipeline.process(frame.capture, take_lock)
            self._report(frame, outcome, before)
        if outcome.prediction and outcome.rgb is not None and not self._inference.closed:
            self._publishers.frame(outcome.rgb, outcome.prediction, outcome.status, frame.header)
            self.on_prediction(outcome.prediction, frame.header)
        elif outcome.error and not isinstance(outcome.error, InferenceError):
            self.log.fault(outcome.status.reason)

    def _report(self, frame: Arrived, outcome: Outcome, before: dict[str, Any]) -> None:
        status, capture = outcome.status, frame.capture
        if outcome.error:
            is_unreadable = not isinstance(outcome.error, InferenceError)
            self._counters.frames["unreadable" if is_unreadable else "failed"] += 1
            self._counters.last_fault = one_line(outcome.error)
            if is_unreadable:
                return
        self._latest = status, frame.header
        self._announcer.put(Announcement(status, frame.header))
        if not outcome.prediction:
            return
        self._counters.processed(steady_now() - capture.arrival)
        if self._incidents:
            stamp, frame_id = frame.header.stamp, frame.header.frame_id
            seen = outcome.prediction.coarse_image, stamp.sec * 10**9 + stamp.nanosec, frame_id
            self._incidents.add(SeenFrame(*seen, capture.arrival, before, capture.moving))
            if status.state in ALARMS and not self._alarmed:
                about = {
                    "model_sha256": self._model_sha256,
                    "monitor": asdict(self.watch.settings),
                    "reason": status.reason,
                    "input_size": self.model.info.input_size,
                }
                self._incidents.mark_exit(capture.arrival, about, self.watch.meter.ignored)
        if status.state != "unknown":
            self._alarmed = status.state in ALARMS

    def _announce(self, announcements: Iterator[Announcement]) -> None:
        for announcement in announcements:
            if not announcement.is_outdated:
                self._publishers.announce(announcement)
                self.log.status(announcement.status)
