"""The largest blob of deep doubt in the driving corridor."""

import math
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
    all_or_nothing,
)

LEAST_BLOB = 0.001
_CANDIDATES = np.geomspace(LEAST_BLOB, 1, 31).tolist()
_MOST_FRAMES_ABOVE = 0.02  # one endless alarm is a single alarm, so time is bounded too
_DEEP = 0.375  # of the way from γ to the lowest score


class Corridor(Signal):
    name, figure = "corridor", "corridor_blob"
    title = "Blob in the corridor"
    explanation = "The largest patch of deep doubt in the driving corridor, as a share of it."
    may_slow, tells_appearance = False, False

    def measure(self, view: View) -> float:
        area = cv2.countNonZero(view.corridor)
        if not area:
            return math.nan
        info, uncertain, thinnest = view.prediction.info, view.uncertain, 5
        if info.accuracy_map:  # older models keep their verdicts
            # Outlines and worn road lie a little below γ, and unknown things far below.
            depth = _DEEP * (info.gamma - info.score_range[0])
            uncertain, thinnest = uncertain & (view.prediction.coarse_score < info.gamma - depth), 3
        # A class boundary is a thin uncertain line, which would join all blobs into one.
        solid = cv2.morphologyEx(uncertain, cv2.MORPH_OPEN, np.ones((thinnest,) * 2, np.uint8))
        blobs = cv2.connectedComponentsWithStats(cv2.bitwise_and(solid, view.corridor))[2][1:]
        return float(blobs[:, cv2.CC_STAT_AREA].max(initial=0)) / area

    def fit(self, sample: Sample, margin: float, settings: MonitorSettings) -> Limits:
        """The least limit at which lasting blobs raise few enough alarms; 1 without a corridor."""
        blobs = np.concatenate([drive[self.name] for drive in sample.drives])

        def holds(limit: float) -> bool:
            excesses = [all_or_nothing(drive[self.name] > limit) for drive in sample.drives]
            is_rare = (blobs > limit).mean() <= _MOST_FRAMES_ABOVE
            return is_rare and sample.alarms(excesses, settings) <= sample.allowed_alarms

        return {self.figure: 1.0 if np.isnan(blobs).all() else next(filter(holds, _CANDIDATES))}

    def widen(self, limits: Limits, sample: Sample, settings: MonitorSettings) -> Limits:
        if not settings.corridor:
            return {}
        needed = self.fit(sample, 0, settings)[self.figure]
        return {self.figure: max(limits.get(self.figure, 1.0), needed)}

    def limit(self, limits: Limits, settings: MonitorSettings) -> float | None:
        asked = settings.max_corridor_blob
        limit = asked if asked < 1 else limits.get(self.figure, 1.0)
        return limit if limit < 1 else None

    def excess(self, reading: Reading, limits: Limits, settings: MonitorSettings) -> Any:
        limit = self.limit(limits, settings)
        return all_or_nothing(reading[self.name] > (1 if limit is None else limit))

    def cause(self, value: float) -> str:
        return f"an uncertain blob covers {value:.1%} of the corridor"

    def notice(self, limits: Limits, settings: MonitorSettings) -> str:
        if not settings.corridor or self.limit(limits, settings) is not None:
            return ""
        return (
            "the corridor has no limit, so it raises no alarm: set max_corridor_blob, "
            "or run uncert-seg calibrate with this corridor in --params"
        )
