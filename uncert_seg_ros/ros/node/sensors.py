"""The subscriptions to odometry, commands, /tf_static, camera_info and depth."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

from rclpy.node import Node

from uncert_seg_ros.pipeline.messages import Message
from uncert_seg_ros.pipeline.sensors import Kind
from uncert_seg_ros.recordings.bag_storage import Topic
from uncert_seg_ros.recordings.message_types import deserialise
from uncert_seg_ros.ros.feed import Feed
from uncert_seg_ros.ros.messages import message_type

# Each one's topic, its type, and how many messages may wait for the node.
_FEEDS: dict[Kind, tuple[str, str, int]] = {
    "odom": ("odom", "nav_msgs/Odometry", 20),
    "cmd_vel_in": ("cmd_vel_in", "geometry_msgs/Twist", 1),
    "tf_static": ("/tf_static", "tf2_msgs/TFMessage", 100),
    "camera_info": ("camera_info", "sensor_msgs/CameraInfo", 1),
    "depth": ("depth", "sensor_msgs/Image", 2),
}


def has_depth(node: Node) -> bool:
    """It is remapped, or published."""
    topic = node.resolve_topic_name("depth")
    is_remapped = topic != node.resolve_topic_name("depth", only_expand=True)
    return is_remapped or bool(node.count_publishers(topic))


class SensorFeeds:
    """They come as raw bytes and are read as a bag's are, so an incident can store them."""

    def __init__(self, node: Node, hear: Callable[[Kind, Message], None]) -> None:
        self._node, self._hear = node, hear
        always: tuple[Kind, ...] = "odom", "cmd_vel_in", "camera_info"
        self._feeds = {kind: self._open(kind) for kind in always}
        if find_spec("tf2_msgs"):
            self._feeds["tf_static"] = self._open("tf_static")
        else:
            node.get_logger().info("tf2_msgs is not installed, so /tf_static is not read")

    def follow(self, depth_is_wanted: bool) -> None:
        if depth_is_wanted and "depth" not in self._feeds:
            self._feeds["depth"] = self._open("depth")
        elif not depth_is_wanted and "depth" in self._feeds:
            self._feeds.pop("depth").close()
        for kind, feed in self._feeds.items():
            if kind in ("camera_info", "depth"):
                feed.follow_publishers()

    def close(self) -> None:
        for feed in self._feeds.values():
            feed.close()

    def _open(self, kind: Kind) -> Feed:
        name, carried, room = _FEEDS[kind]
        topic = self._node.resolve_topic_name(name)
        carried = "sensor_msgs/CompressedImage" if topic.endswith("/compressedDepth") else carried
        read = partial(self._read, kind, Topic(carried.replace("/", "/msg/"), None))
        more = {"takes_latched": kind == "camera_info", "is_latched": kind == "tf_static"}
        return Feed(self._node, message_type(carried), topic, read, room, raw=True, **more)

    def _read(self, kind: Kind, topic: Topic, data: bytes) -> None:
        self._hear(kind, deserialise(data, topic))
