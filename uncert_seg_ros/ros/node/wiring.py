"""Connecting camera, pipeline and topics on a node, plain or managed."""

import traceback
from functools import partial
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.perception.model_file import ModelInfo
from uncert_seg_ros.perception.outputs import header_of, stamp_seconds
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.ros.declared import declare_parameters
from uncert_seg_ros.ros.handover import steady_now
from uncert_seg_ros.ros.node.camera import Camera, camera_topic, message_type
from uncert_seg_ros.ros.node.live import LivePipeline
from uncert_seg_ros.ros.node.network import Network
from uncert_seg_ros.ros.node.publishers import BEATS_A_SECOND, Announcement, Publishers
from uncert_seg_ros.ros.node.sensors import Sensors
from uncert_seg_ros.ros.stalls import Stalls
from uncert_seg_ros.support.errors import one_line

_LATE_BEAT = 0.1  # seconds: twice this without a beat is a stall


class Wiring:
    """The heartbeat runs in every state, on a steady clock: paused sim time must not stop it."""

    def __init__(self, node: Node, cameras_in_process: int) -> None:
        self._node, self._cameras_in_process = node, cameras_in_process
        self._live: LivePipeline | None = None
        self._network: Network | None = None
        self._camera: Camera | None = None
        self._parameters = declare_parameters(node, self._on_change)
        self._publishers = Publishers(node, self._parameters)
        self._sensors = Sensors(node, self._parameters.clouds)
        self._beats, self._stalls, self._why_idle = 0, Stalls(_LATE_BEAT), ""
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        node.create_timer(1 / BEATS_A_SECOND, self._beat, clock=steady)

    def configure(self) -> None:
        parameters, logger = self._parameters, self._node.get_logger()
        message_type(parameters.node.transport)  # refused here, where a managed node can fail
        topic = camera_topic(self._node, parameters.node.transport)
        model, cameras = parameters.node.read_model(), self._cameras_in_process
        network = Network.shared(model, parameters.backend, cameras, lambda x: logger.info(x))
        self._live = LivePipeline(
            parameters, network, topic, self._sensors, self._publishers, logger
        )
        self._network = network
        self._introduce(model.info)

    def activate(self) -> None:
        self._camera = Camera(self._node, self._parameters.node.transport, self._on_image)

    def deactivate(self) -> None:
        if self._camera:
            self._camera.close()
        self._camera = None
        self._sensors.follow(camera_info=False, depth=False)

    def clean_up(self) -> None:
        self.deactivate()
        if self._live:
            self._live.close()
        self._live, self._network, self._why_idle = None, None, ""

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

    def _on_image(self, message: Any) -> None:
        stamp = stamp_seconds(header_of(message).stamp)
        age = waited = self._stalls.longest_wait(stamp, steady_now())
        if self._parameters.node.age_from_stamp:
            age = self._node.get_clock().now().nanoseconds * 1e-9 - stamp
            waited = min(waited, abs(age))
        if self._live:
            self._live.submit(message, age, waited)

    def _why_silent(self, camera: Camera) -> str:
        if self._stalls.since_stall_began(steady_now()) > self._parameters.monitor.camera_timeout:
            return "the node was starved or stopped, and has had no fresh frame since"
        return camera.why_silent()

    def _give_up(self, error: BaseException) -> None:
        """The process ends, unless it has other cameras that can go on."""
        if self._cameras_in_process == 1 or (self._network and self._network.fatal):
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
        if self._live and self._camera:
            self._camera.follow_publishers()
            self._live.beat(partial(self._why_silent, self._camera), with_diagnostics)
        else:
            status = OddStatus("unknown", self._why_idle or "the node is not active")
            diagnostics: dict[str, str] | None = {} if with_diagnostics else None
            self._publishers.announce(Announcement(status, heartbeat=True, diagnostics=diagnostics))
