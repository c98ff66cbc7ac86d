"""The first half of a frame's way. It keeps no state, so frames may overlap."""

from dataclasses import dataclass

import numpy as np

from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.pipeline.frame import Frame


@dataclass(frozen=True)
class Perceived:
    frame: Frame
    rgb: np.ndarray | None = None
    prediction: Prediction | None = None
    error: Exception | None = None  # in place of those two


def perceive(segmenter: Segmenter, frame: Frame) -> Perceived:
    try:
        rgb = frame.read()
        return Perceived(frame, rgb, segmenter(rgb))
    except Exception as error:  # no frame, however damaged, may end the drive
        return Perceived(frame, error=error)
