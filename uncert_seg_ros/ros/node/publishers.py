"""The node's topics."""

from collections.abc import Iterable, Iterator
from importlib.util import find_spec

from rclpy.node import Node
from rclpy.publisher import PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSCompatibility, QoSProfile, qos_check_compatible
from rclpy.qos_overriding_options import QoSOverridingOptions

from uncert_seg_ros.driving.limit import SpeedLimit
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.perception.classes import UNCERTAIN_ID
from uncert_seg_ros.pipeline.frame import Frame
from uncert_seg_ros.pipeline.messages import Message
from uncert_seg_ros.pipeline.topics import (
    FRAME_TOPICS,
    LIMIT_TOPICS,
    FrameTopics,
    limit_message,
    stamp_of,
    status_messages,
)
from uncert_seg_ros.recordings.message_types import typestore
from uncert_seg_ros.ros.messages import MESSAGES, message, message_type
from uncert_seg_ros.ros.stalls import steady_now

BEATS_A_SECOND = 12  # so that no second has fewer than ten
_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_OTHERS = (
    ("~/leaving_odd", "std_msgs/Bool", 1),
    ("~/odd_status", "diagnostic_msgs/DiagnosticArray", 10),
    ("/diagnostics", "diagnostic_msgs/DiagnosticArray", 10),
    ("~/label_info", "vision_msgs/LabelInfo", _LATCHED),
    ("/tf_static", "tf2_msgs/TFMessage", _LATCHED),
)


class Publishers:
    def __init__(self, node: Node) -> None:
        self._node, self._state, self._status_sent = node, "", 0.0
        topics = [
            *((f"~/{name}", kind, 2) for name, kind in FRAME_TOPICS.items()),
            *((f"~/{name}", kind, 1) for name, kind in LIMIT_TOPICS.items()),
            *(topic for topic in _OTHERS if find_spec(topic[1].partition("/")[0])),
        ]
        overridable = QoSOverridingOptions.with_default_policies()
        self._all = {
            topic.lstrip("~/"): node.create_publisher(
                message_type(kind),
                topic,
                qos,
                # The executor would look at each one's QoS events for every message that comes.
                event_callbacks=PublisherEventCallbacks(use_default_callbacks=False),
                qos_overriding_options=overridable if topic[2:] in FRAME_TOPICS else None,
            )
            for topic, kind, qos in topics
        }

    def wanted(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self._all[name].get_subscription_count()]

    def qos_mismatches(self) -> Iterator[str]:
        for name in (*FRAME_TOPICS, *LIMIT_TOPICS, "leaving_odd"):
            topic, node = self._all[name].topic_name, self._node
            for other in node.get_subscriptions_info_by_topic(topic):
                for own in node.get_publishers_info_by_topic(topic):
                    verdict, cause = qos_check_compatible(own.qos_profile, other.qos_profile)
                    if verdict == QoSCompatibility.ERROR:
                        yield f"{other.node_name} cannot hear {topic}: {cause}"

    def label_info(self, class_names: list[str]) -> None:
        if "label_info" in self._all:
            names = [*enumerate(class_names), (UNCERTAIN_ID, "uncertain")]
            found = [message("vision_msgs/VisionClass", class_id=i, class_name=x) for i, x in names]
            fields = {"header": self._now(), "class_map": found, "threshold": 0.5}
            self._all["label_info"].publish(message("vision_msgs/LabelInfo", **fields))

    def static_transforms(self, transforms: Message) -> None:
        """Of rosbags' type."""
        if "tf_static" in self._all:
            data = typestore().serialize_cdr(transforms, transforms.__msgtype__)
            self._all["tf_static"].publish(bytes(data))

    def limit(self, speed: SpeedLimit, names: Iterable[str] = LIMIT_TOPICS) -> None:
        for name in self.wanted(names):
            self._all[name].publish(limit_message(name, speed, MESSAGES))

    def status(self, status: OddStatus, frame: Frame | None, heartbeat: bool) -> None:
        """`frame` is the one behind the status."""
        changed, self._state = status.state != self._state, status.state
        header = MESSAGES.header(stamp_of(frame), frame.frame_id) if frame else self._now()
        news = status_messages(status, header, MESSAGES)
        if changed or heartbeat:
            self._all["leaving_odd"].publish(news["leaving_odd"])
        if changed or not heartbeat or steady_now() - self._status_sent > 1.5 / BEATS_A_SECOND:
            self._status_sent = steady_now()
            self._all["odd_status"].publish(news["odd_status"])

    def diagnostics(self, status: OddStatus, figures: dict[str, str]) -> None:
        name = f"{self._node.get_fully_qualified_name().strip('/')}: segmentation"
        about = {"state": status.state, "reason": status.reason, **figures}
        self._all["diagnostics"].publish(
            MESSAGES.diagnostic(self._now(), name, status.state, about)
        )

    def frame(self, topics: FrameTopics) -> None:
        """Raises InputError, after all else is out, if a wanted cloud cannot be built."""
        for name in self.wanted(FRAME_TOPICS):
            if (content := topics.message(name, MESSAGES)) is not None:
                self._all[name].publish(content)

    def _now(self) -> Message:
        return MESSAGES.header(self._node.get_clock().now().nanoseconds, "")
