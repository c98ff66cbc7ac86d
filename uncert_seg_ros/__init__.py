"""Semantic segmentation that says when not to trust it."""

from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.support.errors import InferenceError, InputError

__all__ = ["InferenceError", "InputError", "Prediction", "Segmenter"]
