"""The monitor and its three rivals, each as one excess a frame for the same sequential test."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from training.deployment.predictor import Predictor
from training.engine.checkpoints import load_checkpoint
from uncert_seg_ros import Segmenter
from uncert_seg_ros.odd.calibration import Calibration
from uncert_seg_ros.odd.fitting import least_margin, typical_and_spread
from uncert_seg_ros.odd.frame_statistics import FrameMeter
from uncert_seg_ros.odd.monitor import Monitor
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.status import ALARMS

SETTINGS = MonitorSettings()
STEP = 0.1  # stills are played as if at 10 Hz
Signals = dict[str, np.ndarray]


@dataclass
class Detectors:
    """Novelty has the model's limit, from held-out stretches. `tune` sets the others likewise."""

    segmenter: Segmenter
    run: Path | None

    def __post_init__(self) -> None:
        self._calibration, self._meter = (
            Calibration.of(self.segmenter.model, None),
            FrameMeter(SETTINGS, None),
        )
        self._limits: dict[str, tuple[float, float]] = {}
        self._softmax = None
        if self.run:
            network = load_checkpoint(self.run).network()
            self._softmax = Predictor.of_network(
                network, self.segmenter.model.info.input_size, "softmax"
            )

    def measure(self, pictures: Iterable[np.ndarray], with_softmax: bool = True) -> Signals:
        frames, doubts = [], []
        for rgb in pictures:
            frames.append(self._meter(self.segmenter(rgb)))
            if self._softmax and with_softmax:
                doubts.append(1 - self._softmax.predict(rgb)[1].mean())
        fractions = np.array([frame.uncertain_fraction for frame in frames])
        _, novelty, fraction = self._calibration.excesses(
            np.array([f.descriptor for f in frames]), fractions
        )
        blank = np.array([frame.contrast < SETTINGS.min_contrast for frame in frames])
        signals = {
            "Monitor": np.where(blank, np.inf, np.maximum(novelty, fraction)),
            "Novelty alone": novelty,
            "Uncertain fraction alone": fractions,
        } | ({"Mean softmax confidence": np.array(doubts)} if doubts else {})
        for name in signals.keys() & self._limits.keys():
            signals[name] = (signals[name] - self._limits[name][0]) / self._limits[name][1]
        return signals

    def tune(self, validation: Sequence[Signals]) -> None:
        for name in list(validation[0])[2:]:
            typical, spread = typical_and_spread(
                np.concatenate([s[name] for s in validation]), 0.005
            )
            drives = [
                ((s[name] - typical) / spread, np.full(len(s[name]), STEP)) for s in validation
            ]
            self._limits[name] = typical + least_margin(drives, 0, SETTINGS)[0] * spread, spread


def delays(excesses: np.ndarray) -> np.ndarray:
    """Seconds to the alarm from a calm `in_odd`, for an entry at every sixth frame."""
    found = []
    for start in range(0, len(excesses) - 5, 6):
        monitor = Monitor("in_odd")
        alarmed = (monitor.update(x, STEP, SETTINGS) in ALARMS for x in excesses[start:].tolist())
        found.append(next((STEP * i for i, alarm in enumerate(alarmed) if alarm), np.inf))
    return np.array(found)


def wilson(hits: int, trials: int) -> str:
    share, z = hits / trials, 1.96
    reach = z * np.sqrt(share * (1 - share) / trials + z**2 / (4 * trials**2))
    low, high = ((share + z**2 / (2 * trials) + r) / (1 + z**2 / trials) for r in (-reach, reach))
    return f"{hits}/{trials} ({abs(low):.0%}–{high:.0%})"
