"""A CUSUM test in seconds, so that the frame rate does not change its verdicts."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from uncert_seg_ros.odd.settings import MonitorSettings

State = Literal["in_odd", "leaving_odd", "out_of_odd", "unknown"]
ALARMS = ("leaving_odd", "out_of_odd")
_ROUNDING = 1e-3
_FORGIVING = 0.125  # seconds of bad frames that one second of good frames makes up for


@dataclass
class Monitor:
    """A pure state machine: it is handed each frame's excess and the time since the last."""

    state: State = "unknown"
    evidence: float = 0.0
    watched: float = 0.0
    calm: float = 0.0
    lapses: float = 0.0  # like the evidence, but good frames drain it slowly

    @property
    def is_drained(self) -> bool:
        return self.evidence <= 0 and self.lapses <= 0

    def update(self, excess: float, elapsed: float, settings: MonitorSettings) -> State:
        """`excess` is in spreads over the limit, and negative inside the ODD."""
        strength = max(-1.0, min(1.0, excess))  # one spread is full evidence
        # However slow the camera, one frame stays short of a warning.
        gained = strength * min(elapsed, 0.8 * settings.warn_after)
        self.evidence = max(0.0, min(settings.alarm_after, self.evidence + gained))
        lapsed = gained if strength > 0 else -_FORGIVING * elapsed
        self.lapses = max(0.0, min(settings.warn_after, self.lapses + lapsed))
        self.watched += elapsed
        warned = max(self.evidence, self.lapses * (strength > 0)) >= settings.warn_after - _ROUNDING
        self.calm = 0.0 if warned else self.calm + min(elapsed, 1.0)

        if self.evidence >= settings.alarm_after - _ROUNDING:
            self.state = "out_of_odd"
        elif self.state in ALARMS:
            if self.evidence < _ROUNDING and self.calm >= settings.recover_after - _ROUNDING:
                self.state = "in_odd"
        elif warned:
            self.state = "leaving_odd"
        elif self.state == "unknown" and strength <= 0 and self.watched >= settings.warn_after:
            self.state = "in_odd"
        return self.state

    def interrupt(self, settle_again: bool) -> None:
        """After a doubt, `in_odd` must be earned by a frame inside the limits. An alarm stands."""
        if self.state == "in_odd":
            self.state = "unknown"
        if settle_again:  # not after mere silence, or a slow camera's alarm would never end
            self.watched = self.calm = 0.0


def count_alarms(excesses: np.ndarray, elapsed: np.ndarray, settings: MonitorSettings) -> int:
    monitor, alarms = Monitor(), 0
    for excess, seconds in zip(excesses.tolist(), elapsed.tolist(), strict=True):
        before = monitor.state
        alarms += monitor.update(excess, seconds, settings) in ALARMS and before not in ALARMS
    return alarms
