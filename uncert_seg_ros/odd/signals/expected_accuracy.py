"""The share of the labels that are likely right. No calibration lowers its floor."""

from typing import Any

import numpy as np

from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.signals.signal import Limits, Reading, Signal, View
from uncert_seg_ros.perception.scaling import scale_nearest

_SPREAD = 0.03


class ExpectedAccuracy(Signal):
    name = figure = "expected_accuracy"
    title = "Expected accuracy"
    explanation = "The share of the labels that are likely right, by the model's own estimate."
    low_is_bad, widens = True, False

    def measure(self, view: View) -> float:
        chances = view.prediction.grid_chance_right
        right = chances[scale_nearest(view.watched[1::4, 1::4], chances.shape) > 0]
        return float(right.sum() / max(1, len(right)))

    def limit(self, limits: Limits, settings: MonitorSettings) -> float:
        return settings.min_expected_accuracy

    def excess(self, reading: Reading, limits: Limits, settings: MonitorSettings) -> Any:
        shortfall = (settings.min_expected_accuracy - reading[self.name]) / _SPREAD
        return np.fmax(shortfall, -np.inf)  # a model without an accuracy map has no floor

    def cause(self, value: float) -> str:
        return f"the model cannot see well: {value:.0%} of its labels are likely right"
