"""Connecting camera, pipeline and topics on a node, plain or managed."""

import math
import traceback
from functools import partial

from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from uncert_seg_ros.driving.limit import SpeedLimit
from uncert_seg_ros.geometry.clouds import CLOUD_NAMES
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.perception.model_file import ModelInfo
from uncert_seg_ros.perception.outputs import header_of, stamp_seconds
from uncert_seg_ros.pipeline.messages import Message
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.message_types import typestore
from uncert_seg_ros.ros.declared import declare_parameters
from uncert_seg_ros.ros.node.camera import Camera, camera_topic, camera_type
from uncert_seg_ros.ros.node.live import MAP_TOPICS, LiveCamera
from uncert_seg_ros.ros.node.network import Network
from uncert_seg_ros.ros.node.publishers import BEATS_A_SECOND, Publishers
from uncert_seg_ros.ros.node.sensors import SensorFeeds, has_depth
from uncert_seg_ros.ros.stalls import Stalls, steady_now
from uncert_seg_ros.support.errors import one_line

_STOPPED = SpeedLimit(0.0, math.nan, math.nan, "there is no verdict", "stale")
_LATE_BEAT = 0.1  # seconds: twice this without a beat is a stall
_BEATS_A_LOOK = 3  # at the ROS graph, which takes about a millisecond


class Wiring:
    """The heartbeat runs in every state, on a steady clock: paused sim time must not stop it."""

    def __init__(self, node: Node, cameras_in_process: int) -> None:
        self._node, self._cameras_in_process = node, cameras_in_process
        self._live: LiveCamera | None = None
        self._inputs: tuple[Camera, SensorFeeds] | None = None
        self._parameters = declare_parameters(node, self._on_change)
        self._publishers = Publishers(node)
        typestore()  # it loads for too long to do so between two beats
        self._beats, self._stalls, self._why_idle = 0, Stalls(_LATE_BEAT), ""
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        node.create_timer(1 / BEATS_A_SECOND, self._beat, clock=steady)

    def configure(self) -> None:
        parameters, logger = self._parameters, self._node.get_logger()
        camera_type(parameters.node.transport)  # refused here, where a managed node can fail
        topic = camera_topic(self._node, parameters.node.transport)
        model, cameras = parameters.node.read_model(), self._cameras_in_process
        network = Network.shared(model, parameters.backend, cameras, lambda x: logger.info(x))
        self._live = LiveCamera(parameters, network, topic, self._publishers, logger)
        self._introduce(model.info)

    def activate(self) -> None:
        assert self._live is not None
        camera = Camera(self._node, self._parameters.node.transport, self._on_image)
        self._inputs = camera, SensorFeeds(self._node, self._live.hear)

    def deactivate(self) -> None:
        for part in self._inputs or ():
            part.close()
        self._inputs = None

    def clean_up(self) -> None:
        self.deactivate()
        if self._live:
            self._live.close()
        self._live, self._why_idle = None, ""

    def _introduce(self, info: ModelInfo) -> None:
        logger = self._node.get_logger()
        self._publishers.label_info(info.class_names)
        if not self._parameters.node.model:
            logger.info(
                f"default model, trained on {info.training['description']}. "
                f"Terms: {info.training['terms']}"
            )
        if collapse := info.training.get("collapse"):
            logger.warning(f"this model's training collapsed: {collapse}")

    def _on_change(self, parameters: Parameters) -> None:
        self._parameters = parameters
        if self._live:
            self._live.change(parameters)

    def _on_image(self, message: Message) -> None:
        stamp, now = stamp_seconds(header_of(message).stamp), self._node.get_clock().now()
        waited = self._stalls.longest_wait(stamp, steady_now())
        if self._parameters.node.age_from_stamp:
            waited = min(waited, abs(now.nanoseconds * 1e-9 - stamp))
        if self._live:
            self._live.submit(message, now.nanoseconds * 1e-9, waited)

    def _why_silent(self, camera: Camera) -> str:
        if self._stalls.since_stall_began(steady_now()) > self._parameters.monitor.camera_timeout:
            return "the node was starved or stopped, and has had no fresh frame since"
        return camera.why_silent()

    def _give_up(self, error: BaseException) -> None:
        """The process ends, unless it has other cameras that can go on."""
        if self._cameras_in_process == 1 or (self._live and self._live.network.fatal):
            raise error
        self._node.get_logger().error("".join(traceback.format_exception(error)))
        self.clean_up()
        self._why_idle = f"this camera stopped after an error, so restart it: {one_line(error)}"

    def _beat(self) -> None:
        self._beats += 1
        self._stalls.beat(steady_now())
        with_diagnostics = self._beats % BEATS_A_SECOND == 0
        if self._live and (fatal := self._live.fatal):
            self._give_up(fatal)
        if self._live and self._inputs:
            (camera, sensors), wanted = self._inputs, self._publishers.wanted
            if self._beats % _BEATS_A_LOOK == 1:
                camera.follow_publishers()
                sensors.follow(depth_is_wanted=bool(wanted((*MAP_TOPICS, *CLOUD_NAMES))))
            self._live.sensors.has_depth |= has_depth(self._node)
            self._live.beat(partial(self._why_silent, camera), with_diagnostics)
            return
        status = OddStatus("unknown", self._why_idle or "the node is not active")
        self._publishers.limit(_STOPPED)
        self._publishers.status(status, None, heartbeat=True)
        if with_diagnostics:
            self._publishers.diagnostics(status, {})
