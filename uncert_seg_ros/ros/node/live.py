"""The pipeline on a live camera. It runs on other threads, so that no status waits for a pass."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from std_msgs.msg import Header

from uncert_seg_ros.geometry.clouds import Clouds
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.perception.decoding import Decoder
from uncert_seg_ros.perception.outputs import header_of, stamp_seconds
from uncert_seg_ros.perception.video_stream import VideoStream, is_video, require_pyav
from uncert_seg_ros.pipeline.decide import Capture, Outcome, Pipeline
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.pipeline.topics import FrameTopics
from uncert_seg_ros.ros.handover import Worker, steady_now
from uncert_seg_ros.ros.node.cloud_topics import CloudTopics
from uncert_seg_ros.ros.node.decoders import open_decoder
from uncert_seg_ros.ros.node.exit_recorder import ExitRecorder
from uncert_seg_ros.ros.node.health import CauseLog, Counters
from uncert_seg_ros.ros.node.network import Network
from uncert_seg_ros.ros.node.publishers import Announcement, Publishers
from uncert_seg_ros.ros.node.sensors import Sensors
from uncert_seg_ros.support.errors import InferenceError, one_line

_WAITING_PACKETS = 30
_LONGEST_WAIT_FOR_DEPTH = 0.15  # seconds from a frame's arrival: its verdict waits too
_NO_FRAME = "no frame yet"
_FRESH_ODOMETRY = 0.3  # seconds for which it says how the robot moves, and not only whether

Packet = tuple[int, Any, tuple[Capture, Header]]


class LivePipeline:
    """Its lock guards the pipeline's state, and so orders the statuses.

    They are only queued under it, since DDS can block.
    """

    def __init__(
        self,
        parameters: Parameters,
        network: Network,
        topic: str,
        sensors: Sensors,
        publishers: Publishers,
        logger: Any,
    ) -> None:
        node = parameters.node
        if node.transport in ("ffmpeg", "foxglove"):
            require_pyav()
        self._builtin = Decoder(node.channel_order, node.bit_depth, topic)
        self._decode = open_decoder(node.decoder, self._builtin)
        self._network, self._sensors, self._publishers = network, sensors, publishers
        self._pipeline, self._log = Pipeline(network, parameters), CauseLog(logger)
        self._lock, self._counters = threading.Lock(), Counters()
        self._latest: tuple[OddStatus | None, Any] = None, None
        self._last_arrival, self._packets, self._incidents = -math.inf, 0, None
        self._why_no_free_space = _NO_FRAME
        self._log_notices()
        if node.incident_folder:
            self._incidents = ExitRecorder(self._pipeline, parameters, lambda x: logger.warning(x))
        classes, ignored = network.model.info.class_names, self._pipeline.watch.meter.ignored
        clouds = Clouds(parameters.clouds, classes, ignored)
        self._clouds = CloudTopics(publishers.clouds, clouds, sensors, self._log.fault)
        self._announcer: Worker[Announcement] = Worker("status", 64, self._announce)
        self._video: Worker[Packet] = Worker("video", _WAITING_PACKETS, self._decode_video)
        self._announcer.start()
        self._video.start()
        self._threads = network.turns.join()

    @property
    def fatal(self) -> BaseException | None:
        parts = self._network, self._threads, self._video, self._announcer, self._clouds.worker
        return next((part.fatal for part in parts if part.fatal), None)

    def submit(self, message: Any, age: float, waited: float) -> None:
        """Of its `age`, a frame may have `waited` this long for the node to take it."""
        now, own, sensors = steady_now(), header_of(message), self._sensors
        self._last_arrival = max(self._last_arrival, now - waited)
        header = Header(stamp=own.stamp, frame_id=own.frame_id)
        frame = Capture(
            partial(self._decode, message),
            stamp_seconds(own.stamp),
            self._last_arrival,
            encoded=is_video(message),
            moving=self._moving(),
            odometry=sensors.odometry(_FRESH_ODOMETRY),
            camera_info=sensors.camera_info,
            depth=partial(sensors.depth, stamp_seconds(own.stamp)),
            age=lambda: steady_now() - now + age,
            transit=self._last_arrival - now + age,
        )
        self._counters.count("received")
        if frame.encoded:
            self._packets += 1
            self._video.put((self._packets, message, (frame, header)))
        else:
            self._offer(frame, header)

    def change(self, parameters: Parameters) -> None:
        with self._lock:
            self._pipeline.change(parameters)
            if self._incidents:
                self._incidents.restart()
        self._log_notices()

    def beat(self, why_silent: Callable[[], str], with_diagnostics: bool) -> None:
        wanted = self._clouds.wanted or self._publishers.free_space_is_wanted
        # On flat ground the free space is always followed: it remembers what has left the picture.
        is_flat = bool(self._pipeline.parameters.clouds.camera_height)
        self._sensors.follow(camera_info=wanted or is_flat, depth=wanted)
        reason = self._why_no_verdict(why_silent)
        diagnostics = self._diagnostics() if with_diagnostics else None
        with self._lock:
            now = steady_now()
            status = self._pipeline.watch.status(now, reason)
            header = self._latest[1] if status is self._latest[0] else None
            speed = self._pipeline.limiter.limit(status, now)
            if diagnostics:
                diagnostics["speed_limit"] = f"{speed.speed_limit:.2f} m/s: {speed.reason}"
            self._announcer.put(Announcement(status, speed, header, True, diagnostics))
            if self._incidents:
                self._incidents.tick(now)

    def close(self) -> None:
        for worker in (self._announcer, self._video, self._clouds.worker):
            worker.close()
        self._network.turns.leave(self._threads)
        if self._incidents:
            self._incidents.close()

    def _offer(self, frame: Capture, header: Header) -> None:
        if self._network.turns.offer(self._threads, partial(self._process, frame, header)):
            self._counters.count("dropped")

    def _decode_video(self, packets: Iterator[Packet]) -> None:
        """Every packet, since each picture builds on the last."""
        stream: VideoStream[tuple[Capture, Header]] | None = None
        last = 0
        for number, message, arrived in packets:
            stream = stream or VideoStream()
            lost = list(stream.lose("decoding fell behind")) if number != last + 1 else []
            for (frame, header), read in (*lost, *stream.feed(message, arrived)):
                self._offer(replace(frame, read=read), header)
            last = number

    def _process(self, frame: Capture, header: Header, wait_for_turn: Callable[[], object]) -> None:
        with ExitStack() as held:

            def enter() -> None:
                wait_for_turn()
                if self._publishers.free_space_is_wanted:
                    self._sensors.wait_for_depth(frame, at_most=_LONGEST_WAIT_FOR_DEPTH)
                held.enter_context(self._lock)
                if self._incidents:
                    self._incidents.before_frame()

            outcome = self._pipeline.process(frame, enter)
            is_unreadable = outcome.error and not isinstance(outcome.error, InferenceError)
            if not is_unreadable:  # after which the last verdict stands
                self._latest = outcome.status, header
                self._announcer.put(Announcement(outcome.status, outcome.speed, header))
        if outcome.error:
            self._counters.count("unreadable" if is_unreadable else "failed")
            self._counters.last_fault = one_line(outcome.error)
            if is_unreadable:
                self._log.fault(outcome.status.reason)
        elif not self._announcer.closed:
            self._counters.processed(steady_now() - frame.arrival)
            self._publish(frame, header, outcome)

    def _publish(self, frame: Capture, header: Header, outcome: Outcome) -> None:
        topics = FrameTopics(outcome, self._pipeline.parameters)
        self._why_no_free_space = outcome.why_no_free_space
        self._clouds.offer(frame, topics, header)
        self._publishers.frame(topics, header)
        if self._incidents:
            jpeg = self._incidents.encode(outcome)
            with self._lock:
                self._incidents.after_frame(frame, header, outcome, jpeg)

    def _announce(self, announcements: Iterator[Announcement]) -> None:
        for announcement in announcements:
            if not announcement.is_outdated:
                self._publishers.announce(announcement)
                self._log.status(announcement.status)

    def _log_notices(self) -> None:
        for notice in self._pipeline.watch.notices():
            self._log.fault(notice)

    def _moving(self) -> bool | None:
        settings = self._pipeline.watch.settings
        odometry = self._sensors.odometry(settings.camera_timeout)
        return None if odometry is None else settings.is_moving(odometry)

    def _why_no_verdict(self, why_silent: Callable[[], str]) -> str:
        watch, now = self._pipeline.watch, steady_now()
        timeout, slow_step = watch.settings.camera_timeout, self._network.backend.slow_step
        if slow_step or watch.silent_for(now) <= timeout:
            return slow_step
        if self._network.turns.longest_wait(self._threads) > timeout / 3:
            return "inference hangs, or is too slow for camera_timeout"
        return why_silent() if now - self._last_arrival > timeout else ""

    def _diagnostics(self) -> dict[str, str]:
        doubts, faults = list(self._builtin.doubts), dict(self._pipeline.watch.stamp_faults)
        for doubt in doubts:
            self._log.fault(doubt)
        free_space = self._why_no_free_space
        if not self._publishers.free_space_is_wanted:
            free_space = "nobody subscribes"
        elif free_space not in ("", _NO_FRAME):
            self._log.fault(f"no free space, so the speed limit falls to 0: {free_space}")
        return {
            "backend": self._network.backend.name,
            "ambiguous": "; ".join(doubts),
            "points": self._clouds.state,
            "free_space": free_space or "measured",
            "odom": "none, or a crawl" if self._moving() is None else "fresh",
            **self._counters.report(),
            **{f"stamps_{kind}": str(count) for kind, count in faults.items()},
        }
