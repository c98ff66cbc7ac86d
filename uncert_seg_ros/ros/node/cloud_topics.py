"""The point clouds, built on their own thread and only while they are wanted."""

from collections.abc import Callable, Iterator
from typing import Any

from uncert_seg_ros.geometry.clouds import Clouds
from uncert_seg_ros.geometry.depth import misfit
from uncert_seg_ros.pipeline.decide import Capture
from uncert_seg_ros.pipeline.topics import FrameTopics
from uncert_seg_ros.ros.handover import Worker
from uncert_seg_ros.ros.messages import cloud_message
from uncert_seg_ros.ros.node.sensors import Sensors
from uncert_seg_ros.support.errors import InputError


class CloudTopics:
    def __init__(
        self,
        publishers: dict[str, Any],
        clouds: Clouds,
        sensors: Sensors,
        warn: Callable[[str], object],
    ) -> None:
        self._publishers, self._clouds, self._warn = publishers, clouds, warn
        self._sensors, self._state = sensors, "no frame yet"
        self.worker: Worker[tuple[Capture, FrameTopics, Any]] = Worker("clouds", 1, self._build)
        self.worker.start()

    @property
    def wanted(self) -> bool:
        return any(publisher.get_subscription_count() for publisher in self._publishers.values())

    @property
    def state(self) -> str:
        return self._state if self.wanted else "nobody subscribes"

    def offer(self, frame: Capture, topics: FrameTopics, header: Any) -> None:
        if self.wanted:
            self.worker.put((frame, topics, header))

    def _publish(self, frame: Capture, topics: FrameTopics, header: Any) -> str:
        if frame.camera_info is None:
            raise InputError("camera_info is missing: remap it to the camera's")
        self._sensors.wait_for_depth(frame)
        depth = frame.depth()
        clouds = self._clouds(topics.prediction, frame.camera_info, depth, not topics.blank)
        for name, points in clouds.items():
            if not self.worker.closed and self._publishers[name].get_subscription_count():
                self._publishers[name].publish(cloud_message(points, header))
        if doubt := misfit(frame.camera_info, depth, header.frame_id):
            raise InputError(doubt)
        return "from flat ground" if depth is None else "from depth"

    def _build(self, frames: Iterator[tuple[Capture, FrameTopics, Any]]) -> None:
        for frame in frames:
            try:
                self._state = self._publish(*frame)
            except InputError as error:
                self._state = str(error)
                self._warn(f"points: {error}")
