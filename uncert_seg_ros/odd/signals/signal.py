"""What every signal does, and what it is handed."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from uncert_seg_ros.odd.monitor import count_alarms
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.perception.prediction import Prediction

# What each signal measured, by its name, and the nearest `place` with the `distance` to it.
# The values are numbers for one frame, and arrays for many.
Reading = Mapping[str, Any]
# As the model file stores them. Each signal owns its keys.
Limits = Mapping[str, Any]


@dataclass(frozen=True)
class View:
    """One frame. The masks are 0 or 1, at the network's size."""

    prediction: Prediction
    thumbnail: np.ndarray
    watched: np.ndarray  # outside the ignore mask and any letterbox
    uncertain: np.ndarray  # watched, and below γ
    corridor: np.ndarray


@dataclass(frozen=True)
class Sample:
    """Footage from inside the ODD, to which limits are fitted."""

    distinct: Reading  # of the frames that differ, and of their harmless variants
    drives: Sequence[Reading]  # of every frame, with `elapsed`, and whether it `is_continuous`
    places: int
    allowed_alarms: float = 0.0

    def alarms(self, excesses: Sequence[np.ndarray], settings: MonitorSettings) -> int:
        """That these excesses, an array for each drive, would raise on the continuous drives."""
        return sum(
            count_alarms(of_drive, drive["elapsed"], settings)
            for of_drive, drive in zip(excesses, self.drives, strict=True)
            if drive["is_continuous"]
        )


class Signal(ABC):
    name: str  # in the status's `signal`, and in `slow_signals`
    figure = ""  # its name in the status and in frames.csv; empty if it is not shown
    title: str
    explanation: str
    is_share = True
    low_is_bad = False
    may_slow = True  # whether slow driving can be an answer to it
    widens = True  # whether `calibrate --add` can mend its alarm
    follows_margin = False  # whether its limit moves out until the false alarms are few enough
    tells_appearance = True  # whether its reason adds how the picture differs

    @abstractmethod
    def measure(self, view: View) -> float:
        """NaN where it cannot be measured."""

    def value(self, reading: Reading, limits: Limits) -> Any:
        """The figure that is shown."""
        return reading[self.name]

    def fit(self, sample: Sample, margin: float, settings: MonitorSettings) -> Limits:
        """Its keys of the limits. `margin` is in spreads above the typical frame."""
        return {}

    def widen(self, limits: Limits, sample: Sample, settings: MonitorSettings) -> Limits:
        """The keys that must change, so that `sample` lies inside too."""
        return {}

    @abstractmethod
    def limit(self, limits: Limits, settings: MonitorSettings) -> float | None:
        """In the unit of `value`; None if no limit is in force."""

    @abstractmethod
    def excess(self, reading: Reading, limits: Limits, settings: MonitorSettings) -> Any:
        """By how many spreads it is past its limit; negative inside."""

    @abstractmethod
    def cause(self, value: float) -> str:
        """The reason that an alarm gives."""

    def notice(self, limits: Limits, settings: MonitorSettings) -> str:
        """What the user should know about these settings, if anything."""
        return ""


def all_or_nothing(is_past: Any) -> Any:
    """The excess of a signal that has no spread."""
    return np.where(is_past, np.inf, -np.inf)


def typical_and_spread(values: np.ndarray, least: float) -> tuple[float, float]:
    """Only the upper side matters, and it is the wider one."""
    median, high = np.quantile(values, [0.5, 0.9])
    return float(median), max(least, float(high - median) / 1.2816)
