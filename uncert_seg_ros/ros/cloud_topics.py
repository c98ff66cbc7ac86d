"""`~/points` and `~/obstacle_points`, built on their own thread and only while they are wanted."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.geometry.clouds import Clouds
from uncert_seg_ros.perception.outputs import stamp_seconds
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.ros.feed import Feed
from uncert_seg_ros.ros.handover import Worker
from uncert_seg_ros.ros.messages import cloud_message

_DEPTHS_KEPT = 24  # the longest that a frame may take, at 30 Hz
_UNWANTED = "nobody subscribes"


def _stamp(message: Any) -> float:
    return stamp_seconds(message.header.stamp)


class CloudTopics:
    def __init__(
        self, node: Node, publishers: dict[str, Any], clouds: Clouds, warn: Callable[[str], object]
    ) -> None:
        self._node, self._publishers, self._clouds, self._warn = node, publishers, clouds, warn
        self._feeds: list[Feed] = []
        self._info: Any = None
        self._depths: list[Any] = []
        self._depth_came = threading.Condition()
        self._uses_depth = not clouds.settings.camera_height
        self._topic = node.resolve_topic_name("depth")
        self._uses_depth |= self._topic != node.resolve_topic_name("depth", only_expand=True)
        self.state = _UNWANTED
        self.worker: Worker[tuple[Prediction, Any]] = Worker("clouds", 1, self._build)
        self.worker.start()

    def beat(self) -> None:
        wanted = any(publisher.get_subscription_count() for publisher in self._publishers.values())
        if wanted and not self._feeds:
            info_topic, self.state = self._node.resolve_topic_name("camera_info"), "no frame yet"
            self._feeds = [
                Feed(self._node, Image, self._topic, self._on_depth, depth=2),
                Feed(self._node, CameraInfo, info_topic, self._on_info, takes_latched=True),
            ]
        elif not wanted:
            self._unsubscribe()
        for feed in self._feeds:
            feed.follow_publishers()

    def offer(self, prediction: Prediction, header: Any) -> None:
        if self._feeds:
            self.worker.put((prediction, header))

    def close(self) -> None:
        self._unsubscribe()
        self.worker.close()

    def _unsubscribe(self) -> None:
        for feed in self._feeds:
            feed.close()
        self._feeds, self._depths, self.state = [], [], _UNWANTED

    def _on_info(self, message: Any) -> None:
        self._info = message

    def _on_depth(self, message: Any) -> None:
        with self._depth_came:
            self._depths, self._uses_depth = [*self._depths[1 - _DEPTHS_KEPT :], message], True
            self._depth_came.notify()

    def _nearest_depth(self, stamp: float) -> Any:
        limit = self._clouds.settings.max_depth_gap

        def none_can_be_nearer() -> bool:
            stamps = [_stamp(depth) for depth in self._depths[-2:]]
            return bool(stamps) and stamp - stamps[-1] <= abs(stamps[-1] - stamps[0]) / 2

        with self._depth_came:
            self._depth_came.wait_for(none_can_be_nearer, limit)
            depths = self._depths
        if not depths:
            raise InputError(f"depth is missing: none has come on {self._topic}")
        nearest = min(reversed(depths), key=lambda depth: abs(_stamp(depth) - stamp))
        if (gap := abs(_stamp(nearest) - stamp)) > limit:
            raise InputError(f"depth is stale: the nearest is {gap:.2f} s off, past max_depth_gap")
        return nearest

    def _publish(self, prediction: Prediction, header: Any) -> str:
        if self._info is None:
            raise InputError("camera_info is missing: remap it to the camera's")
        depth = self._nearest_depth(stamp_seconds(header.stamp)) if self._uses_depth else None
        for name, points in self._clouds(prediction, self._info, depth).items():
            if not self.worker.closed and self._publishers[name].get_subscription_count():
                self._publishers[name].publish(cloud_message(points, header))
        if depth is None:
            return "from flat ground"
        if depth.header.frame_id not in ("", header.frame_id):
            raise InputError(
                f"depth is in frame {depth.header.frame_id} and the image in {header.frame_id}: "
                "the points are wrong unless it is registered to this camera"
            )
        return "from depth"

    def _build(self, frames: Iterator[tuple[Prediction, Any]]) -> None:
        for prediction, header in frames:
            try:
                self.state = self._publish(prediction, header)
            except InputError as error:
                self.state = str(error)
                self._warn(f"points: {error}")
