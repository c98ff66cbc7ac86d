"""The image subscription, and what the ROS graph says while no image comes."""

from collections.abc import Callable

from rclpy.node import Node
from rclpy.qos import QoSCompatibility, qos_check_compatible

from uncert_seg_ros.pipeline.messages import Message
from uncert_seg_ros.ros.feed import Feed
from uncert_seg_ros.ros.messages import message_type
from uncert_seg_ros.support.errors import InputError

# Each transport's package, its message type, and the ending of its topic.
_TRANSPORTS = {
    "raw": ("sensor_msgs", "Image", ""),
    "compressed": ("sensor_msgs", "CompressedImage", "/compressed"),
    "ffmpeg": ("ffmpeg_image_transport_msgs", "FFMPEGPacket", "/ffmpeg"),
    "foxglove": ("foxglove_msgs", "CompressedVideo", "/foxglove"),
}
_PACKETS_HELD = 30  # a lost packet would spoil the video up to its next key frame


def camera_type(transport: str) -> type:
    package, name, _ = _TRANSPORTS[transport]
    try:
        return message_type(f"{package}/{name}")
    except ImportError as error:
        raise InputError(f"transport {transport} needs the ROS package {package}") from error


def camera_topic(node: Node, transport: str) -> str:
    """`image` as it is if it carries the transport's type, and else with its usual ending."""
    topic, (_, kind, ending) = node.resolve_topic_name("image"), _TRANSPORTS[transport]
    if any(p.topic_type.endswith(f"/{kind}") for p in node.get_publishers_info_by_topic(topic)):
        return str(topic)
    return f"{topic.removesuffix(ending)}{ending}"


class Camera(Feed):
    def __init__(self, node: Node, transport: str, on_image: Callable[[Message], None]) -> None:
        self._transport, depth = transport, 1 if transport == "raw" else _PACKETS_HELD
        super().__init__(
            node, camera_type(transport), camera_topic(node, transport), on_image, depth
        )

    def follow_publishers(self) -> None:
        if self._transport != "raw" and not self._node.count_publishers(self.topic):
            self.move_to(camera_topic(self._node, self._transport))
        super().follow_publishers()

    def why_silent(self) -> str:
        node, topic = self._node, self.topic
        publishers = node.get_publishers_info_by_topic(topic)
        if not publishers:
            base = topic.removesuffix(_TRANSPORTS[self._transport][2])
            for transport, (_, _, ending) in _TRANSPORTS.items():
                if node.count_publishers(base + ending):
                    return f"only {base}{ending} is published: set transport to {transport}"
            return f"the camera is silent: no publisher on {topic}"
        for publisher in publishers:
            if not publisher.topic_type.endswith(f"/{self.kind.__name__}"):
                return f"{topic} carries {publisher.topic_type}: change the topic or the transport"
            verdict, cause = qos_check_compatible(
                publisher.qos_profile, self.subscription.qos_profile
            )
            if verdict == QoSCompatibility.ERROR:
                return f"QoS mismatch on {topic}: {cause}"
        return f"the camera is silent: {topic} has a publisher, but no image arrives"
