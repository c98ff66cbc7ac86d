"""The node's topics, which replay's bags hold too. Each message is built only on request."""

from dataclasses import astuple, replace
from functools import cached_property

import cv2
import numpy as np

from uncert_seg_ros.driving.limit import SpeedLimit
from uncert_seg_ros.geometry.clouds import CLOUD_NAMES, Clouds
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.perception.classes import UNCERTAIN_ID
from uncert_seg_ros.perception.drawing import overlay
from uncert_seg_ros.perception.scaling import Size, network_size
from uncert_seg_ros.pipeline.frame import Frame
from uncert_seg_ros.pipeline.messages import Message, Messages
from uncert_seg_ros.pipeline.outcome import Outcome
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.support.errors import InputError

LABEL_TOPICS = ("labels", "uncertainty_mask", "certain_labels", "confidence")
IMAGE_TOPICS = (*LABEL_TOPICS, "drivable", "people", "unknown", "overlay")
SPEED_TOPICS = ("speed_limit", "clear_distance", "person_distance")  # fields of a SpeedLimit
# Both tables are in the order of publishing: what can stop the robot goes first.
LIMIT_TOPICS = {
    "clearance": "std_msgs/Float64MultiArray",
    **dict.fromkeys(SPEED_TOPICS, "std_msgs/Float32"),
    "limit_reason": "std_msgs/String",
}
FRAME_TOPICS = {
    "free_space": "sensor_msgs/LaserScan",
    "ground_map": "nav_msgs/OccupancyGrid",
    "expected_accuracy": "std_msgs/Float32",
    **dict.fromkeys(IMAGE_TOPICS, "sensor_msgs/Image"),
    "overlay/compressed": "sensor_msgs/CompressedImage",
    **dict.fromkeys(CLOUD_NAMES, "sensor_msgs/PointCloud2"),
}


def scan_frame(parameters: Parameters, image_frame: str) -> str:
    return parameters.free_space.scan_frame or f"{image_frame or 'camera'}_scan"


def stamp_of(frame: Frame) -> int:
    return round(frame.arrival * 1e9) if frame.nanoseconds is None else frame.nanoseconds


def limit_message(name: str, speed: SpeedLimit, messages: Messages) -> Message:
    """One of LIMIT_TOPICS."""
    if name == "clearance":
        layout = messages.make("std_msgs/MultiArrayLayout", dim=[], data_offset=0)
        figures = np.array(astuple(speed.clearance), float)
        return messages.make(LIMIT_TOPICS[name], layout=layout, data=figures)
    if name == "limit_reason":
        return messages.make(LIMIT_TOPICS[name], data=speed.limit_reason)
    return messages.number(getattr(speed, name))


def status_messages(status: OddStatus, header: Message, messages: Messages) -> dict[str, Message]:
    return {
        "leaving_odd": messages.make("std_msgs/Bool", data=status.state != "in_odd"),
        "odd_status": messages.diagnostic(header, "odd", status.state, status.values()),
    }


class FrameTopics:
    """Of an outcome that has a prediction. While `blank`, none of them clears any ground."""

    def __init__(
        self, outcome: Outcome, parameters: Parameters, ignored: np.ndarray | None = None
    ) -> None:
        assert outcome.rgb is not None and outcome.prediction is not None
        self.outcome, self.prediction, self._rgb = outcome, outcome.prediction, outcome.rgb
        self.blank = parameters.node.blank_outside_odd and outcome.status.state != "in_odd"
        self._parameters, self._ignored, size = parameters, ignored, parameters.node.output_size
        self._sized = replace(self.prediction, size=size) if size else self.prediction

    def message(self, name: str, messages: Messages) -> Message | None:
        """One of FRAME_TOPICS, or None if this frame cannot tell. A cloud raises why not."""
        frame, ground, kind = self.outcome.frame, self.outcome.ground, FRAME_TOPICS[name]
        header = messages.header(stamp_of(frame), frame.frame_id)
        if name in IMAGE_TOPICS:
            return None if (pixels := self.image(name)) is None else messages.image(pixels, header)
        if name in CLOUD_NAMES:
            return messages.cloud(self._clouds[name], header)
        if name == "expected_accuracy":
            return messages.number(self.outcome.status.expected_accuracy)
        if name == "overlay/compressed":
            encoding = "rgb8; jpeg compressed bgr8"
            return messages.make(kind, header=header, format=encoding, data=self._small_jpeg())
        if ground is None:
            return None
        if name == "ground_map":
            return messages.grid(ground.grid_fields(self.blank), stamp_of(frame))
        header.frame_id = scan_frame(self._parameters, frame.frame_id)
        return messages.make(kind, header=header, **ground.scan_fields(self.blank))

    def image(self, name: str) -> np.ndarray | None:
        """One of IMAGE_TOPICS, or None if the model cannot tell."""
        sized, given = self._sized, self._parameters
        if name == "overlay":
            return self.overlay(sized.size)
        if name == "unknown":
            return sized.unknown_image
        if self.blank and name in ("certain_labels", "drivable"):
            return np.full(sized.size, UNCERTAIN_ID if name == "certain_labels" else 0, np.uint8)
        if name in LABEL_TOPICS:
            return np.asarray(getattr(sized, name))
        is_people = name == "people"
        classes = given.free_space.people_classes if is_people else given.clouds.drivable_classes
        known = [x for x in classes if x in sized.info.class_names]
        return sized.chance_image(*known) if known else None

    def overlay(self, size: Size) -> np.ndarray:
        sized = self._sized if size == self._sized.size else replace(self.prediction, size=size)
        ground = self.outcome.ground
        return overlay(
            self._rgb, sized, ground.outline if ground else None, self.outcome.clear_path
        )

    def _small_jpeg(self) -> np.ndarray:
        """For a radio link."""
        size = network_size(self.prediction.size, min(360, *self.prediction.size), 1)
        bgr = cv2.cvtColor(self.overlay(size), cv2.COLOR_RGB2BGR)
        return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 60])[1].ravel()

    @cached_property
    def _clouds(self) -> dict[str, np.ndarray]:
        sight, ground = self.outcome.readings.sight, self.outcome.ground
        if sight is None or not (ground or sight.depth):
            raise InputError(self.outcome.lack)
        clouds = Clouds(self._parameters.clouds, self.prediction.info.class_names, self._ignored)
        return clouds(self.prediction, sight, ground.view if ground else None, not self.blank)
