"""The node's topics."""

import time
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import CompressedImage, Image, PointCloud2
from std_msgs.msg import Bool, Float32, Header

from uncert_seg_ros.geometry.clouds import CLOUD_NAMES
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.perception.classes import UNCERTAIN_ID
from uncert_seg_ros.perception.outputs import IMAGE_OUTPUTS, JPEG_FORMAT, image_output, overlay_jpeg
from uncert_seg_ros.pipeline import Outcome
from uncert_seg_ros.ros.handover import steady_now
from uncert_seg_ros.ros.messages import diagnostic_message, image_message, with_data

BEATS_A_SECOND = 12  # so that no second has fewer than ten
_LONGEST_WAIT = 0.3  # seconds; DDS can block for one, and an old all-clear is then no news


@dataclass(frozen=True)
class Announcement:
    status: OddStatus
    header: Any = None  # that of the frame behind the status
    heartbeat: bool = False
    diagnostics: dict[str, str] | None = None
    made: float = field(default_factory=steady_now)

    @property
    def is_outdated(self) -> bool:
        return self.status.state == "in_odd" and steady_now() - self.made > _LONGEST_WAIT


class Publishers:
    def __init__(self, node: Node, parameters: Parameters) -> None:
        self._node, self._parameters = node, parameters
        options = QoSOverridingOptions.with_default_policies()

        def output(kind: type, name: str) -> Any:
            return node.create_publisher(kind, f"~/{name}", 2, qos_overriding_options=options)

        self._images = {name: output(Image, name) for name in IMAGE_OUTPUTS}
        self.clouds = {name: output(PointCloud2, name) for name in CLOUD_NAMES}
        self._jpeg = output(CompressedImage, "overlay/compressed")
        self._accuracy = output(Float32, "expected_accuracy")
        self._leaving = node.create_publisher(Bool, "~/leaving_odd", 1)
        self._status = node.create_publisher(DiagnosticArray, "~/odd_status", 10)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._label_info = None
        if find_spec("vision_msgs"):
            from vision_msgs.msg import LabelInfo

            latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            self._label_info = node.create_publisher(LabelInfo, "~/label_info", latched)
        self._state, self._status_sent = "", 0.0

    def _now(self) -> Header:
        return Header(stamp=self._node.get_clock().now().to_msg())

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

    def blanks(self, outcome: Outcome) -> bool:
        return self._parameters.node.blank_outside_odd and outcome.status.state != "in_odd"

    def frame(self, outcome: Outcome, header: Any) -> None:
        rgb, prediction, status = outcome.rgb, outcome.prediction, outcome.status
        assert rgb is not None and prediction is not None
        if self._accuracy.get_subscription_count():
            self._accuracy.publish(Float32(data=status.expected_accuracy))
        blank, size = self.blanks(outcome), self._parameters.node.output_size
        sized = replace(prediction, size=size) if size else prediction
        for name, publisher in self._images.items():
            if publisher.get_subscription_count():
                publisher.publish(image_message(image_output(name, rgb, sized, blank), header))
        if self._jpeg.get_subscription_count():
            message = CompressedImage(header=header, format=JPEG_FORMAT)
            self._jpeg.publish(with_data(message, overlay_jpeg(rgb, prediction)))
