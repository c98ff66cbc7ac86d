"""Connecting camera, pipeline and topics on a node, plain or managed."""

from functools import partial
from importlib.util import find_spec
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from uncert_seg_ros.geometry.clouds import Clouds
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.perception.outputs import header_of, stamp_seconds
from uncert_seg_ros.ros.camera import Camera, camera_topic, message_type
from uncert_seg_ros.ros.cloud_topics import CloudTopics
from uncert_seg_ros.ros.declared import declare_parameters
from uncert_seg_ros.ros.handover import steady_now
from uncert_seg_ros.ros.live import LivePipeline
from uncert_seg_ros.ros.publishers import HEARTBEAT_SECONDS, Announcement, Publishers
from uncert_seg_ros.ros.stalls import Stalls

_BEATS_PER_DIAGNOSTIC = 10


class Wiring:
    """The heartbeat runs in every state, on a steady clock: paused sim time must not stop it."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._pipeline: LivePipeline | None = None
        self._camera: Camera | None = None
        self._clouds: CloudTopics | None = None
        self._odometry: tuple[Any, float] | None = None
        self._parameters = declare_parameters(node, self._on_change)
        self._publishers = Publishers(node, self._parameters.node)
        self._beats, self._stalls = 0, Stalls(HEARTBEAT_SECONDS)
        node.create_timer(
            HEARTBEAT_SECONDS, self._beat, clock=Clock(clock_type=ClockType.STEADY_TIME)
        )
        if find_spec("nav_msgs"):
            from nav_msgs.msg import Odometry

            newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
            node.create_subscription(Odometry, "odom", self._on_odometry, newest)
        else:
            node.get_logger().info("nav_msgs is not installed, so odom is not read")

    def configure(self) -> None:
        node, parameters, logger = self._node, self._parameters, self._node.get_logger()
        message_type(parameters.node.transport)  # refused here, where a managed node can fail
        topic = camera_topic(node, parameters.node.transport)
        self._pipeline = pipeline = LivePipeline(parameters, topic, self._publishers, logger)
        info = pipeline.model.info
        clouds = Clouds(parameters.clouds, info.class_names, pipeline.watch.meter.ignored)
        self._clouds = CloudTopics(node, self._publishers.clouds, clouds, pipeline.log.fault)
        pipeline.on_prediction = self._clouds.offer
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
        for part in (self._pipeline, self._clouds):
            if part:
                part.close()
        self._pipeline = self._clouds = None

    def _on_change(self, parameters: Parameters) -> None:
        self._parameters = parameters
        if self._pipeline:
            self._pipeline.change(parameters)

    def _on_odometry(self, message: Any) -> None:
        self._odometry = message, steady_now()

    def _moving(self) -> bool | None:
        settings = self._parameters.monitor
        if self._odometry is None or steady_now() - self._odometry[1] > settings.camera_timeout:
            return None
        return settings.is_moving(self._odometry[0])

    def _on_image(self, message: Any) -> None:
        stamp = stamp_seconds(header_of(message).stamp)
        age = waited = self._stalls.longest_wait(stamp, steady_now())
        if self._parameters.node.age_from_stamp:
            age = self._node.get_clock().now().nanoseconds * 1e-9 - stamp
            waited = min(waited, abs(age))
        if self._pipeline:
            self._pipeline.submit(message, age, waited, self._moving())

    def _why_silent(self, camera: Camera) -> str:
        if self._stalls.since_stall_began(steady_now()) > self._parameters.monitor.camera_timeout:
            return "the node was starved or stopped, and has had no fresh frame since"
        return camera.why_silent()

    def _beat(self) -> None:
        self._beats += 1
        self._stalls.beat(steady_now())
        with_diagnostics = self._beats % _BEATS_PER_DIAGNOSTIC == 0
        if self._pipeline and self._clouds:
            if fatal := self._pipeline.fatal or self._clouds.worker.fatal:
                raise fatal
            if self._camera:
                self._camera.follow_publishers()
                self._clouds.beat()
                odom = "fresh" if self._moving() is not None else "none, or a crawl"
                about = {"points": self._clouds.state, "odom": odom} if with_diagnostics else None
                self._pipeline.beat(partial(self._why_silent, self._camera), about)
                return
        status = OddStatus("unknown", "the node is not active")
        self._publishers.announce(
            Announcement(status, None, True, {} if with_diagnostics else None)
        )
