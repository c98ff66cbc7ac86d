"""Connecting camera, pipeline and topics on a node, plain or managed."""

from functools import partial
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.perception.outputs import stamp_seconds
from uncert_seg_ros.ros.camera import Camera
from uncert_seg_ros.ros.declared import declare_parameters
from uncert_seg_ros.ros.pipeline import Pipeline, steady_now
from uncert_seg_ros.ros.publishers import HEARTBEAT_SECONDS, Publishers
from uncert_seg_ros.ros.stalls import Stalls

_BEATS_PER_DIAGNOSTIC = 10


class Wiring:
    """The heartbeat runs in every state, on a steady clock: paused sim time must not stop it."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._pipeline: Pipeline | None = None
        self._camera: Camera | None = None
        self._parameters = declare_parameters(node, self._on_change)
        self._publishers = Publishers(node, self._parameters.node.output_size)
        self._beats, self._stalls = 0, Stalls(HEARTBEAT_SECONDS)
        node.create_timer(
            HEARTBEAT_SECONDS, self._beat, clock=Clock(clock_type=ClockType.STEADY_TIME)
        )

    def configure(self) -> None:
        logger = self._node.get_logger()
        self._pipeline = Pipeline(self._parameters, self._publishers, logger)
        info = self._pipeline.model.info
        self._publishers.label_info(info.class_names)
        if not self._parameters.node.model:
            logger.info(
                f"default model, trained on {info.training['description']}. "
                f"Terms: {info.training['terms']}"
            )
        if collapse := info.training.get("collapse"):
            logger.warning(f"this model's training collapsed: {collapse}")

    def activate(self) -> None:
        self._camera = Camera(self._node, self._parameters.node.transport, self._on_image)

    def deactivate(self) -> None:
        if self._camera:
            self._camera.close()
        self._camera = None

    def clean_up(self) -> None:
        self.deactivate()
        if self._pipeline:
            self._pipeline.close()
        self._pipeline = None

    def _on_change(self, parameters: Parameters) -> None:
        self._parameters = parameters
        if self._pipeline:
            self._pipeline.change_settings(parameters.monitor)

    def _on_image(self, message: Any) -> None:
        stamp = stamp_seconds(message.header.stamp)
        age = waited = self._stalls.longest_wait(stamp, steady_now())
        if self._parameters.node.age_from_stamp:
            age = self._node.get_clock().now().nanoseconds * 1e-9 - stamp
            waited = min(waited, abs(age))
        if self._pipeline:
            self._pipeline.submit(message, age, waited)

    def _why_silent(self, camera: Camera) -> str:
        if self._stalls.since_stall_began(steady_now()) > self._parameters.monitor.camera_timeout:
            return "the node was starved or stopped, and has had no fresh frame since"
        return camera.why_silent()

    def _beat(self) -> None:
        self._beats += 1
        self._stalls.beat(steady_now())
        with_diagnostics = self._beats % _BEATS_PER_DIAGNOSTIC == 0
        if self._pipeline and self._pipeline.fatal:
            raise self._pipeline.fatal
        if self._pipeline and self._camera:
            self._camera.follow_publishers()
            self._pipeline.beat(partial(self._why_silent, self._camera), with_diagnostics)
            return
        status = OddStatus("unknown", "the node is not active")
        self._publishers.status(status, None, heartbeat=True)
        if with_diagnostics:
            self._publishers.diagnostics(status, {})
