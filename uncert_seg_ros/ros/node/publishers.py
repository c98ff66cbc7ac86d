"""The node's topics."""

import math
import time
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import CompressedImage, Image, LaserScan, PointCloud2
from std_msgs.msg import Bool, Float32, Header

from uncert_seg_ros.driving.speed_limit import SpeedLimit
from uncert_seg_ros.geometry.clouds import CLOUD_NAMES
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.perception.classes import UNCERTAIN_ID
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.pipeline.topics import (
    IMAGE_TOPICS,
    JPEG_FORMAT,
    SPEED_TOPICS,
    FrameTopics,
    scan_frame,
)
from uncert_seg_ros.ros.handover import steady_now
from uncert_seg_ros.ros.messages import diagnostic_message, image_message, scan_message, with_data

BEATS_A_SECOND = 12  # so that no second has fewer than ten
_LONGEST_WAIT = 0.3  # seconds; DDS can block for one, and an old all-clear is then no news
_STOPPED = SpeedLimit(0.0, math.nan, math.nan, "there is no verdict")


@dataclass(frozen=True)
class Announcement:
    status: OddStatus
    speed: SpeedLimit = _STOPPED
    header: Any = None  # that of the frame behind the status
    heartbeat: bool = False
    diagnostics: dict[str, str] | None = None
    made: float = field(default_factory=steady_now)

    @property
    def is_outdated(self) -> bool:
        lets_go = self.status.state == "in_odd" or self.speed.speed_limit > 0
        return lets_go and steady_now() - self.made > _LONGEST_WAIT


class _OnceASecond(ReentrantCallbackGroup):
    """For the publishers' warnings of a QoS mismatch. Waiting for them at every message is slow."""

    def can_execute(self, entity: Any) -> bool:
        return time.monotonic() % 1 < 1.2 / BEATS_A_SECOND


class Publishers:
    def __init__(self, node: Node, parameters: Parameters) -> None:
        self._node, self._parameters = node, parameters
        create = partial(node.create_publisher, callback_group=_OnceASecond())
        options = QoSOverridingOptions.with_default_policies()

        def output(kind: type, name: str) -> Any:
            return create(kind, f"~/{name}", 2, qos_overriding_options=options)

        self._images = {name: output(Image, name) for name in IMAGE_TOPICS}
        self.clouds = {name: output(PointCloud2, name) for name in CLOUD_NAMES}
        self._jpeg = output(CompressedImage, "overlay/compressed")
        self._accuracy = output(Float32, "expected_accuracy")
        self._scan = output(LaserScan, "free_space")
        self._speed = {x: create(Float32, f"~/{x}", 1) for x in SPEED_TOPICS}
        self._leaving = create(Bool, "~/leaving_odd", 1)
        self._status = create(DiagnosticArray, "~/odd_status", 10)
        self._diagnostics = create(DiagnosticArray, "/diagnostics", 10)
        self._label_info = None
        if find_spec("vision_msgs"):
            from vision_msgs.msg import LabelInfo

            latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            self._label_info = create(LabelInfo, "~/label_info", latched)
        self._state, self._status_sent = "", 0.0

    def _now(self) -> Header:
        return Header(stamp=self._node.get_clock().now().to_msg())

    @property
    def free_space_is_wanted(self) -> bool:
        return any(x.get_subscription_count() for x in (self._scan, *self._speed.values()))

    def label_info(self, class_names: list[str]) -> None:
        if self._label_info:
            from vision_msgs.msg import LabelInfo, VisionClass

            names = [*enumerate(class_names), (UNCERTAIN_ID, "uncertain")]
            classes = [VisionClass(class_id=index, class_name=name) for index, name in names]
            self._label_info.publish(
                LabelInfo(header=self._now(), class_map=classes, threshold=0.5)
            )

    def announce(self, news: Announcement) -> None:
        status, header, heartbeat = news.status, news.header, news.heartbeat
        changed, self._state = status.state != self._state, status.state
        for name, publisher in self._speed.items():
            if publisher.get_subscription_count():
                publisher.publish(Float32(data=float(getattr(news.speed, name))))
        if changed or heartbeat:
            self._leaving.publish(Bool(data=status.state != "in_odd"))
        if changed or not heartbeat or time.monotonic() - self._status_sent > 1.5 / BEATS_A_SECOND:
            self._status_sent = time.monotonic()
            self._status.publish(
                diagnostic_message(header or self._now(), "odd", status.state, status.values())
            )
        if news.diagnostics is not None:
            name = f"{self._node.get_fully_qualified_name().strip('/')}: segmentation"
            about = {"state": status.state, "reason": status.reason, **news.diagnostics}
            self._diagnostics.publish(diagnostic_message(self._now(), name, status.state, about))

    def frame(self, topics: FrameTopics, header: Any) -> None:
        """The scan goes first: a collision monitor waits for it."""
        if self._scan.get_subscription_count() and (fields := topics.scan_fields()):
            level = Header(
                stamp=header.stamp, frame_id=scan_frame(self._parameters, header.frame_id)
            )
            self._scan.publish(scan_message(fields, level))
        if self._accuracy.get_subscription_count():
            self._accuracy.publish(Float32(data=topics.outcome.status.expected_accuracy))
        for name, publisher in self._images.items():
            if publisher.get_subscription_count() and (pixels := topics.image(name)) is not None:
                publisher.publish(image_message(pixels, header))
        if self._jpeg.get_subscription_count():
            message = CompressedImage(header=header, format=JPEG_FORMAT)
            self._jpeg.publish(with_data(message, topics.overlay_jpeg()))
