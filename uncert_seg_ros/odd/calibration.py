"""The ODD as a model file stores it: known places, and how far each signal may stray."""

import base64
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from uncert_seg_ros.odd.frame_statistics import FrameStatistics
from uncert_seg_ros.odd.places import Places
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.signals.signal import Limits, Reading
from uncert_seg_ros.odd.signals.table import SIGNALS
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.support.errors import InputError

DAMAGED = "the calibration is damaged: run uncert-seg calibrate"
CALIBRATION_VERSION = 2  # the first has no such key
_DECIDING = (
    *("min_expected_accuracy", "min_contrast", "extra_margin", "max_corridor_blob"),
    *("warn_after", "alarm_after", "recover_after"),
)


def deciding(settings: MonitorSettings) -> dict[str, Any]:
    """The settings that decide which frames raise an alarm."""
    corners = settings.corridor_corners()
    corridor = {} if corners is None else {"corridor": corners.tolist()}
    return {name: getattr(settings, name) for name in _DECIDING} | corridor


def fitted_with(model: ModelFile, mask_sha256: str | None) -> dict[str, Any]:
    info = model.info
    return {
        "weights": model.weights_sha256,
        "γ": info.gamma,
        "input size": [info.input_size, info.multiple],
        "ignore mask": mask_sha256,
    }


def _pack(array: np.ndarray) -> dict[str, Any]:
    return {
        "shape": array.shape,
        "float32": base64.b64encode(array.astype("<f4").tobytes()).decode(),
    }


def _unpack(stored: dict[str, Any]) -> np.ndarray:
    values = np.frombuffer(base64.b64decode(stored["float32"]), "<f4")
    return values.reshape(stored["shape"]).astype(np.float64)


@dataclass(frozen=True)
class Calibration:
    places: Places
    limits: Limits
    report: dict[str, Any] = field(default_factory=dict)
    appearance: list[list[float]] | None = None  # the usual range
    settings: dict[str, Any] = field(default_factory=dict)  # under which it was fitted and tried

    def reading(self, frame: FrameStatistics) -> Reading:
        located = self.places.locate(frame.descriptor[None])
        return frame.measured | {name: values[0] for name, values in located.items()}

    def excesses(self, reading: Reading, settings: MonitorSettings) -> dict[str, Any]:
        """By how many spreads each signal is past its limit."""
        return {signal.name: signal.excess(reading, self.limits, settings) for signal in SIGNALS}

    def notices(self, settings: MonitorSettings) -> list[str]:
        notices = [signal.notice(self.limits, settings) for signal in SIGNALS]
        now = deciding(settings)
        if others := [f"{k} {v}" for k, v in self.settings.items() if now.get(k, v) != v]:
            notices.append(
                f"the calibration was made with {' and '.join(others)}, so its figures for false "
                "alarms do not hold for the present settings"
            )
        return list(filter(None, notices))

    def stored_in(self, model: ModelFile, mask_sha256: str | None) -> ModelFile:
        stored = {
            "version": CALIBRATION_VERSION,
            "settings": self.settings,
            "fitted_with": fitted_with(model, mask_sha256),
            "novelty": {name: _pack(array) for name, array in vars(self.places).items()},
            "limits": dict(self.limits),
            "report": self.report,
            "appearance": self.appearance,
        }
        return model.changed(calibration=stored)

    @classmethod
    def of(cls, model: ModelFile, mask_sha256: str | None) -> "Calibration":
        """Raises InputError, with the reason, when the model has no valid one."""
        stored = model.info.calibration
        if stored is None:
            raise InputError("the model is uncalibrated: run uncert-seg calibrate")
        try:
            now, then = fitted_with(model, mask_sha256), stored["fitted_with"]
            changed = [name for name in now if now[name] != then[name]]
            arrays = {name: _unpack(array) for name, array in stored["novelty"].items()}
            places, limits = Places(**arrays), dict(stored["limits"])
            calibration = cls(
                places,
                limits,
                stored["report"],
                stored.get("appearance"),
                dict(stored.get("settings", {})),
            )
            # A limit that is missing must show here, and not on the first frame.
            trial = dict.fromkeys((signal.name for signal in SIGNALS), 0.0)
            trial |= {"distance": 1.0, "place": len(places.places) - 1}
            calibration.excesses(trial, MonitorSettings())
        except (LookupError, TypeError, ValueError, ArithmeticError) as error:
            raise InputError(DAMAGED) from error
        if changed:
            raise InputError(
                f"the calibration does not fit the present {' and '.join(changed)}: "
                "run uncert-seg calibrate"
            )
        return calibration
