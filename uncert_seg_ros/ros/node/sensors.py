"""Odometry, camera_info and depth: what the robot knows beside each frame."""

import math
import threading
from importlib.util import find_spec
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from uncert_seg_ros.geometry.settings import CloudSettings
from uncert_seg_ros.perception.outputs import stamp_seconds
from uncert_seg_ros.pipeline.decide import Capture
from uncert_seg_ros.ros.feed import Feed
from uncert_seg_ros.ros.handover import steady_now
from uncert_seg_ros.support.errors import InputError

_DEPTHS_KEPT = 24  # the longest that a frame may take, at 30 Hz
_DEPTH_IS_DEAD = 1.0  # seconds of silence, after which no frame waits for it


def _stamp(message: Any) -> float:
    return stamp_seconds(message.header.stamp)


class Sensors:
    def __init__(self, node: Node, settings: CloudSettings) -> None:
        self._node, self._settings = node, settings
        self._odometry: tuple[Any, float] = None, -math.inf
        self.camera_info: Any = None
        self._feeds: dict[str, Feed] = {}
        self._depths: list[Any] = []
        self._depth_came, self._last_depth = threading.Condition(), -math.inf
        self._depth_topic = node.resolve_topic_name("depth")
        is_remapped = self._depth_topic != node.resolve_topic_name("depth", only_expand=True)
        self._uses_depth = is_remapped or not settings.camera_height
        if find_spec("nav_msgs"):
            from nav_msgs.msg import Odometry

            newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
            node.create_subscription(Odometry, "odom", self._on_odometry, newest)
        else:
            node.get_logger().info("nav_msgs is not installed, so odom is not read")

    def follow(self, camera_info: bool, depth: bool) -> None:
        """Subscribes to each only while it is wanted."""
        for name, wanted in (("camera_info", camera_info), ("depth", depth)):
            if wanted and name not in self._feeds:
                self._feeds[name] = self._open(name)
            elif not wanted and name in self._feeds:
                self._feeds.pop(name).close()
        for feed in self._feeds.values():
            feed.follow_publishers()
        if not depth:
            self._depths = []

    def odometry(self, max_age: float) -> Any:
        message, arrival = self._odometry
        return message if steady_now() - arrival <= max_age else None

    def wait_for_depth(self, frame: Capture, at_most: float = math.inf) -> None:
        """Until no later one can be nearer in time, or max_depth_gap after the frame came."""

        def none_can_be_nearer() -> bool:
            stamps = [_stamp(depth) for depth in self._depths[-2:]]
            return bool(stamps) and frame.stamp - stamps[-1] <= abs(stamps[-1] - stamps[0]) / 2

        if frame.arrival - self._last_depth < _DEPTH_IS_DEAD:
            with self._depth_came:
                patience = frame.arrival + min(self._settings.max_depth_gap, at_most) - steady_now()
                self._depth_came.wait_for(none_can_be_nearer, max(0.0, patience))

    def depth(self, stamp: float) -> Any:
        """None on flat ground. A robot that has depth never falls back on flat ground."""
        if not self._uses_depth:
            return None
        if not (depths := self._depths):
            mend = "" if self._settings.camera_height else "; for flat ground, set camera_height"
            raise InputError(f"depth is missing: none has come on {self._depth_topic}{mend}")
        nearest = min(reversed(depths), key=lambda depth: abs(_stamp(depth) - stamp))
        if (gap := abs(_stamp(nearest) - stamp)) > self._settings.max_depth_gap:
            raise InputError(f"depth is stale: the nearest is {gap:.2f} s off, past max_depth_gap")
        return nearest

    def _open(self, name: str) -> Feed:
        topic = self._node.resolve_topic_name(name)
        if name == "camera_info":
            return Feed(self._node, CameraInfo, topic, self._on_info, takes_latched=True)
        kind = CompressedImage if topic.endswith("/compressedDepth") else Image
        return Feed(self._node, kind, topic, self._on_depth, depth=2)

    def _on_odometry(self, message: Any) -> None:
        self._odometry = message, steady_now()

    def _on_info(self, message: Any) -> None:
        self.camera_info = message

    def _on_depth(self, message: Any) -> None:
        with self._depth_came:
            self._depths, self._uses_depth = [*self._depths[1 - _DEPTHS_KEPT :], message], True
            self._last_depth = steady_now()
            self._depth_came.notify_all()
