"""The share of the pixels below γ. Each place has its own limit."""

from typing import Any

import cv2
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

_LEAST_SPREAD = 0.02


class UncertainFraction(Signal):
    name = figure = "uncertain_fraction"
    title = "Uncertain pixels"
    explanation = "The share of the pixels whose score is below γ, the threshold of trust."
    follows_margin = True

    def measure(self, view: View) -> float:
        return cv2.countNonZero(view.uncertain) / max(1, cv2.countNonZero(view.watched))

    def fit(self, sample: Sample, margin: float, settings: MonitorSettings) -> Limits:
        typical, spread = typical_and_spread(sample.distinct[self.name], _LEAST_SPREAD)
        return {"fractions": [typical + margin * spread] * sample.places, "fraction_spread": spread}

    def widen(self, limits: Limits, sample: Sample, settings: MonitorSettings) -> Limits:
        fractions = list(limits["fractions"])
        fractions += [max(fractions)] * (sample.places - len(fractions))
        for drive in sample.drives:
            needed = float(np.quantile(drive[self.name], 0.98)) + limits["fraction_spread"]
            for place in np.unique(drive["place"]):
                fractions[place] = max(fractions[place], needed)
        return {"fractions": fractions}

    def limit(self, limits: Limits, settings: MonitorSettings) -> float | None:
        """The laxest of the places' limits."""
        if not limits:
            return None
        return float(max(limits["fractions"]) + settings.extra_margin * limits["fraction_spread"])

    def excess(self, reading: Reading, limits: Limits, settings: MonitorSettings) -> Any:
        over = reading[self.name] - np.take(limits["fractions"], reading["place"])
        return over / limits["fraction_spread"] - settings.extra_margin

    def cause(self, value: float) -> str:
        return f"too many pixels are uncertain ({value:.0%})"
