"""A picture with next to no contrast."""

from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.signals.signal import Limits, Reading, Signal, View, all_or_nothing


def contrast(thumbnail: np.ndarray) -> float:
    return float(cv2.meanStdDev(thumbnail)[1].item())


class Featureless(Signal):
    name = "featureless"
    title = "Contrast"
    explanation = "The spread of grey levels in the picture. A covered lens has almost none."
    low_is_bad = True
    is_share = may_slow = widens = tells_appearance = False

    def measure(self, view: View) -> float:
        return contrast(view.thumbnail)

    def limit(self, limits: Limits, settings: MonitorSettings) -> float:
        return settings.min_contrast

    def excess(self, reading: Reading, limits: Limits, settings: MonitorSettings) -> Any:
        return all_or_nothing(reading[self.name] < settings.min_contrast)

    def cause(self, value: float) -> str:
        return "the picture is featureless: the lens is covered, or it is too dark or bright"
