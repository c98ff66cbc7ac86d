"""Inference on a thread of its own, always on the newest frame, so the status never waits."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from std_msgs.msg import Header

from uncert_seg_ros.errors import InferenceError, one_line
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.perception.backends.choice import open_backend
from uncert_seg_ros.perception.decoding import Decoder
from uncert_seg_ros.perception.outputs import header_of
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.perception.video_stream import VideoStream, is_video, require_pyav
from uncert_seg_ros.ros.announcer import start_announcer
from uncert_seg_ros.ros.decoders import open_decoder
from uncert_seg_ros.ros.handover import Worker, steady_now
from uncert_seg_ros.ros.health import CauseLog
from uncert_seg_ros.ros.publishers import Publishers
from uncert_seg_ros.ros.verdicts import Arrived, Verdicts

_WAITING_PACKETS = 30


class Pipeline:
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
        self.verdicts = Verdicts(
            self.model,
            parameters,
            lambda item: self._announcer.put(item),
            lambda text: logger.warning(text),
        )
        self.on_prediction: Callable[[Prediction, Any], None] = lambda prediction, header: None
        self._segmenter: Segmenter | None = None
        self._busy_since: float | None = None
        self._last_arrival, self._packets = -math.inf, 0
        self._announcer = start_announcer(publishers, self.log)
        self._video: Worker[tuple[int, Any, Arrived]] = Worker(
            "video", _WAITING_PACKETS, self._decode_video
        )
        self._inference: Worker[Arrived] = Worker("inference", 1, self._infer)
        self._video.start()
        self._inference.start()

    @property
    def fatal(self) -> BaseException | None:
        return self._inference.fatal or self._video.fatal or self._announcer.fatal

    def submit(self, message: Any, age: float, waited: float, moving: bool | None) -> None:
        """Of its `age`, a frame may have `waited` this long for the node to take it."""
        now, own = steady_now(), header_of(message)
        self._last_arrival = max(self._last_arrival, now - waited)
        header = Header(stamp=own.stamp, frame_id=own.frame_id)
        frame = Arrived(
            header, self._last_arrival, now - age, moving, partial(self._decode, message)
        )
        self.verdicts.count("received")
        if is_video(message):
            self._packets += 1
            self._video.put((self._packets, message, frame))
        else:
            self._offer(frame)

    def beat(self, why_silent: Callable[[], str], diagnostics: dict[str, str] | None) -> None:
        segmenter, watch, now = self._segmenter, self.verdicts.watch, steady_now()
        starting = "" if segmenter else f"starting back end {self._backend_settings.backend}"
        timeout, reason = (
            watch.settings.camera_timeout,
            segmenter.backend.slow_step if segmenter else "",
        )
        if segmenter and not reason and watch.silent_for(now) > timeout:
            if (since := self._busy_since) is not None and now - since > timeout / 3:
                reason = "inference hangs, or is too slow for camera_timeout"
            elif now - self._last_arrival > timeout:
                reason = why_silent()
        if diagnostics is not None:
            backend = segmenter.backend.name if segmenter else "starting"
            diagnostics = {
                "backend": backend,
                "ambiguous": "; ".join(self._builtin.doubts),
            } | diagnostics
            for doubt in list(self._builtin.doubts):
                self.log.fault(doubt)
        self.verdicts.beat(starting, reason, diagnostics)

    def close(self) -> None:
        for worker in (self._announcer, self._video, self._inference):
            worker.close()
        self.verdicts.close()

    def _offer(self, frame: Arrived) -> None:
        if self._inference.put(frame):
            self.verdicts.count("dropped")

    def _decode_video(self, packets: Iterator[tuple[int, Any, Arrived]]) -> None:
        """Every packet, since each picture builds on the last."""
        stream: VideoStream[Arrived] | None = None
        last = 0
        for number, message, frame in packets:
            self.verdicts.watch.expect_video()
            stream = stream or VideoStream()
            lost = list(stream.lose("decoding fell behind")) if number != last + 1 else []
            for arrived, read in (*lost, *stream.feed(message, frame)):
                self._offer(replace(arrived, read=read))
            last = number

    def _infer(self, frames: Iterator[Arrived]) -> None:
        backend = open_backend(
            self.model, self._backend_settings, announce=lambda text: self._logger.info(text)
        )
        self._segmenter = segmenter = Segmenter(self.model, backend)
        for frame in frames:
            self._busy_since = steady_now()
            self._process(frame, segmenter)
            self._busy_since = None

    def _process(self, frame: Arrived, segmenter: Segmenter) -> None:
        try:
            rgb = frame.read()
            prediction = segmenter(rgb)
        except InferenceError as error:
            self.verdicts.failed(one_line(error), frame)
        except Exception as error:  # no frame, however damaged, may end the node
            self.verdicts.unreadable(one_line(error))
            self.log.fault(f"unreadable frame: {one_line(error)}")
        else:
            status = self.verdicts.judge(prediction, frame)
            if status and not self._inference.closed:
                self._publishers.frame(rgb, prediction, status, frame.header)
                self.on_prediction(prediction, frame.header)
