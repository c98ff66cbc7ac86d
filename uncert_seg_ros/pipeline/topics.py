"""What a frame's topics hold, for the node and for replay's bags. Each is built only on request."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.perception.classes import UNCERTAIN_ID
from uncert_seg_ros.perception.drawing import overlay
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.scaling import network_size
from uncert_seg_ros.pipeline.decide import Outcome
from uncert_seg_ros.pipeline.parameters import Parameters

LABEL_TOPICS = ("labels", "uncertainty_mask", "certain_labels", "confidence")
IMAGE_TOPICS = (*LABEL_TOPICS, "drivable", "people", "unknown", "overlay")
SPEED_TOPICS = ("speed_limit", "clear_distance", "person_distance")  # fields of a SpeedLimit
JPEG_FORMAT = "rgb8; jpeg compressed bgr8"


def scan_frame(parameters: Parameters, image_frame: str) -> str:
    return parameters.free_space.scan_frame or f"{image_frame or 'camera'}_scan"


class FrameTopics:
    """Of an outcome that has a prediction. While `blank`, none of them clears any ground."""

    def __init__(self, outcome: Outcome, parameters: Parameters) -> None:
        assert outcome.rgb is not None and outcome.prediction is not None
        self.outcome, self.prediction, self._rgb = outcome, outcome.prediction, outcome.rgb
        self.blank = parameters.node.blank_outside_odd and outcome.status.state != "in_odd"
        size = parameters.node.output_size
        self._sized = replace(self.prediction, size=size) if size else self.prediction
        self._classes = {
            "drivable": parameters.clouds.drivable_classes,
            "people": parameters.free_space.people_classes,
        }

    def image(self, name: str) -> np.ndarray | None:
        """One of IMAGE_TOPICS, or None if the model cannot tell."""
        sized = self._sized
        if name == "overlay":
            return self._overlay(sized)
        if name == "unknown":
            return sized.unknown_image
        if self.blank and name in ("certain_labels", "drivable"):
            return np.full(sized.size, UNCERTAIN_ID if name == "certain_labels" else 0, np.uint8)
        if name in LABEL_TOPICS:
            return np.asarray(getattr(sized, name))
        known = [x for x in self._classes[name] if x in sized.info.class_names]
        return sized.chance_image(*known) if known else None

    def overlay_jpeg(self) -> bytes:
        """Small enough for a radio link."""
        size = network_size(self.prediction.size, min(360, *self.prediction.size), 1)
        bgr = cv2.cvtColor(self._overlay(replace(self.prediction, size=size)), cv2.COLOR_RGB2BGR)
        return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 60])[1].tobytes()

    def scan_fields(self) -> dict[str, Any] | None:
        """A LaserScan's, less its header."""
        if (free_space := self.outcome.free_space) is None:
            return None
        return (free_space.blanked() if self.blank else free_space).scan_fields()

    def _overlay(self, sized: Prediction) -> np.ndarray:
        if (free_space := self.outcome.free_space) is None:
            return overlay(self._rgb, sized)
        return overlay(self._rgb, sized, free_space.outline, self.outcome.speed.outline(free_space))
