"""The verdict."""

import math
from dataclasses import dataclass
from typing import Literal

State = Literal["in_odd", "leaving_odd", "out_of_odd", "unknown"]
Signal = Literal[
    "", "expected_accuracy", "novelty", "uncertain_fraction", "corridor", "featureless"
]

STATES: tuple[State, ...] = ("in_odd", "unknown", "leaving_odd", "out_of_odd")
ALARMS = ("leaving_odd", "out_of_odd")
LEVELS = {"in_odd": 0, "leaving_odd": 1, "out_of_odd": 2, "unknown": 3}  # of DiagnosticStatus


@dataclass(frozen=True)
class OddStatus:
    """A figure that could not be measured is NaN."""

    state: State
    reason: str
    signal: Signal = ""  # the one that raised the alarm
    uncertain_fraction: float = math.nan
    novelty: float = math.nan  # 1 is the edge of the ODD
    corridor_blob: float = math.nan
    evidence: float = math.nan  # seconds' worth, against the ODD
    expected_accuracy: float = math.nan

    def values(self) -> dict[str, str]:
        """As the key-value pairs of a DiagnosticStatus."""
        fields = ((name, value) for name, value in vars(self).items() if name != "state")
        return {
            name: f"{value:.4f}" if isinstance(value, float) else value for name, value in fields
        }
