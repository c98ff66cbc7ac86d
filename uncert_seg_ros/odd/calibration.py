"""The ODD as a model file stores it: known places, and how far each signal may stray."""

import base64
import math
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.odd.novelty import NoveltyModel
from uncert_seg_ros.perception.model_file import ModelFile

# An excess of this many spreads over a limit is full evidence; no frame can count for more.
FULL_EVIDENCE_SPREADS = 1.0
ACCURACY_SPREAD = 0.03


@dataclass(frozen=True)
class Limits:
    """A signal's limit, and its spread among frames inside the ODD."""

    log_distance: float
    log_distance_spread: float
    fractions: list[float]  # one for each place
    fraction_spread: float
    corridor_blob: float = 1.0  # never, unless the calibration had a corridor

    def blob_limit(self, asked: float) -> float:
        return asked if asked < 1 else self.corridor_blob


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
    novelty: NoveltyModel
    limits: Limits
    report: dict[str, Any] = field(default_factory=dict)
    appearance: list[list[float]] | None = None  # the usual range

    def excesses(
        self, descriptors: np.ndarray, fractions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each frame's novelty, and by how many spreads it and the fraction pass their limits."""
        distances, places = self.novelty.distances(descriptors)
        limits = self.limits
        novelty = distances / math.exp(limits.log_distance)
        over_fraction = (fractions - np.take(limits.fractions, places)) / limits.fraction_spread
        return novelty, np.log(novelty) / limits.log_distance_spread, over_fraction

    def stored_in(self, model: ModelFile, mask_sha256: str | None) -> ModelFile:
        stored = {
            "fitted_with": fitted_with(model, mask_sha256),
            "novelty": {name: _pack(array) for name, array in vars(self.novelty).items()},
            "limits": asdict(self.limits),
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
            novelty, limits = NoveltyModel(**arrays), Limits(**stored["limits"])
            calibration = cls(novelty, limits, stored["report"], stored.get("appearance"))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError("the calibration is damaged: run uncert-seg calibrate") from error
        if changed:
            raise InputError(
                f"the calibration does not fit the present {' and '.join(changed)}: "
                "run uncert-seg calibrate"
            )
        return calibration
