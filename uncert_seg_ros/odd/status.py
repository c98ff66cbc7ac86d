"""The verdict."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from uncert_seg_ros.odd.monitor import ALARMS as ALARMS
from uncert_seg_ros.odd.monitor import State as State
from uncert_seg_ros.odd.signals.table import SIGNALS

STATES: tuple[State, ...] = ("in_odd", "unknown", "leaving_odd", "out_of_odd")
LEVELS = {"in_odd": 0, "leaving_odd": 1, "out_of_odd": 2, "unknown": 3}  # of DiagnosticStatus


@dataclass(frozen=True)
class OddStatus:
    state: State
    reason: str
    signal: str = ""  # the one that gave the alarm its reason
    figures: Mapping[str, float] = field(default_factory=dict)  # by each signal's `figure`
    evidence: float = math.nan  # seconds' worth, against the ODD
    out: tuple[str, ...] = ()  # every signal that was past its limit during this alarm
    inside: bool | None = None  # whether this frame alone is inside every limit

    def figure(self, name: str) -> float:
        """NaN if it could not be measured."""
        return self.figures.get(name, math.nan)

    @property
    def uncertain_fraction(self) -> float:
        return self.figure("uncertain_fraction")

    @property
    def novelty(self) -> float:
        return self.figure("novelty")

    @property
    def expected_accuracy(self) -> float:
        return self.figure("expected_accuracy")

    def values(self) -> dict[str, str]:
        """As the key-value pairs of a DiagnosticStatus."""
        numbers = {s.figure: self.figure(s.figure) for s in SIGNALS if s.figure}
        numbers["evidence"] = self.evidence
        words = {"reason": self.reason, "signal": self.signal}
        return words | {name: f"{number:.4f}" for name, number in numbers.items()}
