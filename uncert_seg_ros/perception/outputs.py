"""The image outputs by topic name, for the node and for replay's bags."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.perception.classes import UNCERTAIN_ID
from uncert_seg_ros.perception.drawing import overlay
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.scaling import network_size

JPEG_FORMAT = "rgb8; jpeg compressed bgr8"

IMAGE_OUTPUTS: dict[str, Callable[[np.ndarray, Prediction], np.ndarray]] = {
    "labels": lambda rgb, prediction: prediction.labels,
    "uncertainty_mask": lambda rgb, prediction: prediction.uncertainty_mask,
    "certain_labels": lambda rgb, prediction: prediction.certain_labels,
    "confidence": lambda rgb, prediction: prediction.confidence,
    "overlay": overlay,
}
CHANCE_OUTPUTS = ("drivable", "people", "unknown")


def image_output(name: str, rgb: np.ndarray, prediction: Prediction, blank: bool) -> np.ndarray:
    """With `blank`, no label is certain."""
    if blank and name == "certain_labels":
        return np.full(prediction.size, UNCERTAIN_ID, np.uint8)
    return IMAGE_OUTPUTS[name](rgb, prediction)


def chance_output(
    name: str,
    prediction: Prediction,
    drivable_classes: Sequence[str],
    people_classes: Sequence[str],
    blank: bool,
) -> np.ndarray | None:
    """One of CHANCE_OUTPUTS, or None if the model cannot tell. With `blank`, none is drivable."""
    if name == "unknown":
        return prediction.unknown_image
    wanted = {"drivable": drivable_classes, "people": people_classes}[name]
    known = [class_name for class_name in wanted if class_name in prediction.info.class_names]
    if not known:
        return None
    if blank and name == "drivable":
        return np.zeros(prediction.size, np.uint8)
    return prediction.chance_image(*known)


def image_fields(pixels: np.ndarray) -> dict[str, int | str]:
    """Those of a sensor_msgs/Image, less its header and data."""
    return {
        "height": pixels.shape[0],
        "width": pixels.shape[1],
        "encoding": "rgb8" if pixels.ndim == 3 else "mono8",
        "is_bigendian": 0,
        "step": pixels[0].size,
    }


def overlay_jpeg(rgb: np.ndarray, prediction: Prediction) -> bytes:
    """Small enough for a radio link."""
    size = network_size(prediction.size, min(360, *prediction.size), 1)
    bgr = cv2.cvtColor(overlay(rgb, replace(prediction, size=size)), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 60])[1].tobytes()


def header_of(message: Any) -> Any:
    """A CompressedVideo has a header's fields, but no header."""
    if hasattr(message, "header"):
        return message.header
    return SimpleNamespace(stamp=message.timestamp, frame_id=message.frame_id)


def stamp_seconds(stamp: object) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)  # type: ignore[attr-defined]
