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
        """The calibrated chance of each label, where there is one: it ranks frames better."""
        prediction, info = view.prediction, view.prediction.info
        if prediction.grid_chances is not None and info.training.get("chances_from"):
            chances = prediction.grid_chances[: len(info.class_names)].max(axis=0)
            right = chances[scale_nearest(view.watched, chances.shape) > 0]
        else:
            scores = prediction.coarse_score[1::4, 1::4][view.watched[1::4, 1::4] > 0]
            right = info.chance_of_being_right(scores)
        return float(right.sum() / max(1, len(right)))

    def limit(self, limits: Limits, settings: MonitorSettings) -> float:
        return settings.min_expected_accuracy

    def excess(self, reading: Reading, limits: Limits, settings: MonitorSettings) -> Any:
        shortfall = (settings.min_expected_accuracy - reading[self.name]) / _SPREAD
        return np.fmax(shortfall, -np.inf)  # a model without an accuracy map has no floor

    def cause(self, value: float) -> str:
        return f"the model cannot see well: {value:.0%} of its labels are likely right"
