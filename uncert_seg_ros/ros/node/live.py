"""`decide` on a live camera.

The executor hands in messages and beats. The scheduler's threads perceive. The camera's own
thread decides and publishes, so no status waits for a pass.
"""

import math
import threading
from collections.abc import Callable

from rclpy.impl.rcutils_logger import RcutilsLogger

from uncert_seg_ros.driving.limit import SpeedLimit
from uncert_seg_ros.geometry.clouds import CLOUD_NAMES
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.perception.decoding import Decoder
from uncert_seg_ros.perception.video_stream import require_pyav
from uncert_seg_ros.pipeline.decide import Decider
from uncert_seg_ros.pipeline.frame import Frame
from uncert_seg_ros.pipeline.messages import Message
from uncert_seg_ros.pipeline.outcome import Outcome
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.pipeline.perceive import Perceived
from uncert_seg_ros.pipeline.sensors import Kind, Sensors
from uncert_seg_ros.pipeline.topics import LIMIT_TOPICS, FrameTopics, scan_frame
from uncert_seg_ros.recordings.incident_recorder import IncidentRecorder
from uncert_seg_ros.ros.node.decoders import open_decoder
from uncert_seg_ros.ros.node.health import CauseLog, Counters
from uncert_seg_ros.ros.node.network import Network
from uncert_seg_ros.ros.node.publishers import Publishers
from uncert_seg_ros.ros.node.scan_frame import scan_transform
from uncert_seg_ros.ros.node.video import VideoDecoder
from uncert_seg_ros.ros.stalls import steady_now
from uncert_seg_ros.support.errors import InferenceError, InputError, one_line

MAP_TOPICS = (*LIMIT_TOPICS, "free_space", "ground_map")
_OUTDATED = 0.3  # seconds; after a stall of this length, an all-clear is no news


class LiveCamera:
    """Its lock guards the decider, and so orders the statuses."""

    def __init__(
        self,
        parameters: Parameters,
        network: Network,
        topic: str,
        publishers: Publishers,
        logger: RcutilsLogger,
    ) -> None:
        node = parameters.node
        if node.transport in ("ffmpeg", "foxglove"):
            require_pyav()
        self._builtin = Decoder(node.channel_order, node.bit_depth, topic)
        self._decode = open_decoder(node.decoder, self._builtin)
        self.network, self._publishers, self._log = network, publishers, CauseLog(logger)
        self.sensors, self._decider = Sensors(parameters), Decider(network.model, parameters)
        self._lock, self._depth_came = threading.Lock(), threading.Condition()
        self._counters, self._last_arrival = Counters(), -math.inf
        self._latest: Outcome | None = None
        self._clouds, self._frames_in_tf = "no frame yet", set[str]()
        self._fatal: BaseException | None = None
        self._incidents = None
        if node.incident_folder:
            self._incidents = IncidentRecorder(self._decider, lambda x: logger.warning(x))
        self._video, self._frames = VideoDecoder(self._offer), network.stream()
        self._thread = threading.Thread(target=self._run, name="camera", daemon=True)
        self._thread.start()

    @property
    def fatal(self) -> BaseException | None:
        return self.network.fatal or self._fatal or self._video.fatal

    def submit(self, message: Message, ros_time: float, waited: float) -> None:
        """A frame may have `waited` this long for the node to take it."""
        now = steady_now()
        self._last_arrival = arrival = max(self._last_arrival, now - waited)
        frame = Frame.of(message, self._decode, arrival, ros_time - (now - arrival))
        self._counters.count("received")
        if frame.encoded:
            self._video.put(message, frame)
        else:
            self._offer(frame)

    def hear(self, kind: Kind, message: Message) -> None:
        now = steady_now()
        self.sensors.hear(kind, message, now)
        if self._incidents:
            self._incidents.hear(kind, message, now)
        if kind == "tf_static":
            self._frames_in_tf.update(x.child_frame_id for x in message.transforms)
        elif kind == "depth":
            with self._depth_came:
                self._depth_came.notify()
        elif kind == "cmd_vel_in" and self._publishers.wanted(["clearance"]):
            with self._lock:  # the gate holds a new direction back until it has this answer
                speed = self._decider.between_frames(self.sensors.take_moves(), steady_now())[1]
                self._publishers.limit(speed, ["clearance"])

    def change(self, parameters: Parameters) -> None:
        with self._lock:
            self.sensors.parameters = parameters
            self._decider.change(parameters)
            if self._incidents:
                self._incidents.restart()

    def beat(self, why_silent: Callable[[], str], with_diagnostics: bool) -> None:
        reason = self._why_no_verdict(why_silent)
        with self._lock:
            now, latest = steady_now(), self._latest
            status, speed = self._decider.between_frames(self.sensors.take_moves(), now, reason)
            frame = latest.frame if latest and status is latest.status else None
            self._announce(status, speed, frame, now, heartbeat=True)
            notes = self._decider.notes() if with_diagnostics else {}
            if self._incidents:
                self._incidents.tick(now)
        if with_diagnostics:
            self._publishers.diagnostics(status, self._diagnostics(speed, notes))
            self._publish_scan_frame()

    def close(self) -> None:
        self._video.close()
        self._frames.close()
        self._thread.join(2)
        if self._incidents:
            self._incidents.close()

    def _offer(self, frame: Frame) -> None:
        if self._frames.offer(frame):
            self._counters.count("dropped")

    def _run(self) -> None:
        try:
            for seen in self._frames:
                self._wait_for_depth(seen.frame)
                outcome = self._decide(seen)
                if outcome.error is None and not self._frames.closed:
                    self._counters.processed(steady_now() - seen.frame.arrival)
                    self._publish(outcome)
        except BaseException as error:  # the next heartbeat raises it
            self._fatal = error

    def _wait_for_depth(self, frame: Frame) -> None:
        with self._depth_came:
            while (patience := self.sensors.ready_at(frame) - steady_now()) > 0:
                self._depth_came.wait(patience)

    def _decide(self, seen: Perceived) -> Outcome:
        with self._lock:
            readings, now = self.sensors.at(seen.frame), steady_now()
            outcome = self._decider.decide(seen, readings, now)
            is_unreadable = outcome.error and not isinstance(outcome.error, InferenceError)
            if not is_unreadable:  # after which the last verdict stands
                self._latest = outcome
                self._announce(outcome.status, outcome.speed, seen.frame, now, heartbeat=False)
            if self._incidents:
                self._incidents.add(outcome)
        if outcome.error:
            self._counters.count("unreadable" if is_unreadable else "failed")
            self._counters.last_fault = one_line(outcome.error)
            if is_unreadable:
                self._log.fault(outcome.status.reason)
        return outcome

    def _announce(
        self, status: OddStatus, speed: SpeedLimit, frame: Frame | None, at: float, heartbeat: bool
    ) -> None:
        lets_go = status.state == "in_odd" or speed.speed_limit > 0
        if not self._frames.closed and not (lets_go and steady_now() - at > _OUTDATED):
            self._publishers.limit(speed)
            self._publishers.status(status, frame, heartbeat)
            self._log.status(status)

    def _publish(self, outcome: Outcome) -> None:
        decider, sight = self._decider, outcome.readings.sight
        try:
            self._publishers.frame(
                FrameTopics(outcome, decider.parameters, decider.watch.meter.ignored)
            )
            depth = sight.depth if sight else None
            self._clouds = (depth.doubt or "from depth") if depth else "from flat ground"
        except InputError as error:
            self._clouds = str(error)
            self._log.fault(f"points: {error}")
        if self._incidents:
            self._incidents.encode()

    def _publish_scan_frame(self) -> None:
        """Unless the robot's /tf_static has it."""
        if (latest := self._latest) and latest.ground:
            image_frame, mount = latest.frame.frame_id or "camera", latest.ground.view.camera.mount
            if (
                name := scan_frame(self._decider.parameters, image_frame)
            ) not in self._frames_in_tf:
                self._frames_in_tf.add(name)
                self._publishers.static_transforms(
                    scan_transform(name, image_frame, mount, self.sensors)
                )

    def _why_no_verdict(self, why_silent: Callable[[], str]) -> str:
        watch, now, slow_step = self._decider.watch, steady_now(), self.network.slow_step
        timeout = watch.settings.camera_timeout
        if slow_step or watch.silent_for(now) <= timeout:
            return slow_step
        if self._frames.longest_wait() > timeout / 3:
            return "inference hangs, or is too slow for camera_timeout"
        return why_silent() if now - self._last_arrival > timeout else ""

    def _diagnostics(self, speed: SpeedLimit, notes: dict[str, str]) -> dict[str, str]:
        watch, latest, doubts = self._decider.watch, self._latest, list(self._builtin.doubts)
        causes = [*watch.notices(), *doubts, *self._publishers.qos_mismatches()]
        free_space = (latest.lack or "measured") if latest else "no frame yet"
        if not self._publishers.wanted(MAP_TOPICS):
            free_space = "nobody subscribes"
        elif latest and not latest.lack:
            causes += notes.values()
        elif latest:
            causes.append(f"no free space, so the speed limit falls to 0: {latest.lack}")
        for cause in causes:
            self._log.fault(cause)
        return {
            "backend": self.network.backend,
            "ambiguous": "; ".join(doubts),
            "points": self._clouds if self._publishers.wanted(CLOUD_NAMES) else "nobody subscribes",
            "free_space": free_space,
            "odom": "none, or a crawl" if self.sensors.moving(steady_now()) is None else "fresh",
            "speed_limit": f"{speed.speed_limit:.2f} m/s: {speed.reason}",
            **{f"note_{topic}": note for topic, note in notes.items()},
            **self._counters.report(),
            **{f"stamps_{kind}": str(count) for kind, count in dict(watch.stamp_faults).items()},
        }
