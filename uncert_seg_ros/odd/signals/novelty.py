"""How far a frame lies from the nearest calibrated place."""

import math
from typing import Any

import numpy as np

from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.signals.signal import (
    Limits,
    Reading,
    Sample,
    Signal,
    View,
    typical_and_spread,
)

LEAST_SPREAD = 0.05


class Novelty(Signal):
    name = figure = "novelty"
    title = "Novelty"
    explanation = "How unlike the calibration's footage the scene is. Its limit is 1."
    is_share, follows_margin = False, True

    def measure(self, view: View) -> float:
        return math.nan  # it takes the calibration's places, which add `distance` to the reading

    def value(self, reading: Reading, limits: Limits) -> Any:
        return reading["distance"] / math.exp(limits["log_distance"]) if limits else math.nan

    def fit(self, sample: Sample, margin: float, settings: MonitorSettings) -> Limits:
        typical, spread = typical_and_spread(np.log(sample.distinct["distance"]), LEAST_SPREAD)
        return {"log_distance": typical + margin * spread, "log_distance_spread": spread}

    def limit(self, limits: Limits, settings: MonitorSettings) -> float | None:
        return math.exp(settings.extra_margin * limits["log_distance_spread"]) if limits else None

    def excess(self, reading: Reading, limits: Limits, settings: MonitorSettings) -> Any:
        spreads = np.log(self.value(reading, limits)) / limits["log_distance_spread"]
        return spreads - settings.extra_margin

    def cause(self, value: float) -> str:
        return f"the scene is unlike the calibrated ODD (novelty {value:.2f}, limit 1)"


def well_inside(limits: Limits) -> float:
    """The distance from a place that is one spread short of the limit."""
    return math.exp(limits["log_distance"] - limits["log_distance_spread"])
