"""The settings and the state that an incident is replayed with, by its own model or by another."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.pipeline.decide import Pipeline
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.incidents import INCIDENT_FILE
from uncert_seg_ros.support.errors import InputError

# A calibration holds only for the values of these that it was fitted with.
_OF_THE_CALIBRATION = ("input_size", "ignore_mask")


def incident_parameters(
    incident: Mapping[str, Any], given: Mapping[str, Any]
) -> tuple[Parameters, list[str]]:
    """The recorded ones under those `given`, less any that would leave the model without a verdict.

    Also returns a note for each that was left out.
    """
    recorded = {**incident.get("parameters", {}), **incident["monitor"]}
    recorded["input_size"] = incident.get("input_size", 0)
    given = {key: value for key, value in given.items() if value or key != "input_size"}
    optional = [key for key in _OF_THE_CALIBRATION if recorded.get(key) and key not in given]
    usable = []
    for drops in product((False, True), repeat=len(optional)):
        dropped = [key for key, drop in zip(optional, drops, strict=True) if drop]
        parameters = Parameters.of({k: v for k, v in recorded.items() if k not in dropped} | given)
        notes = [
            f"the model is not calibrated for the incident's {x}, so it runs without"
            for x in dropped
        ]
        with suppress(InputError):  # such as a size that this model cannot take
            if not OddWatch(parameters.node.read_model(), parameters.monitor).uncalibrated:
                return parameters, notes
            usable.append((parameters, notes))
    return usable[0] if usable else (Parameters.of(recorded | given), [])


def resume(incident: Mapping[str, Any], pipeline: Pipeline, notes: list[str]) -> bool:
    """Returns whether the model is the one that recorded it. Another takes over no state."""
    if incident.get("model_sha256") != pipeline.segmenter.model.sha256:
        notes.append("the incident was recorded with another model, so the monitor starts afresh")
        return False
    try:
        pipeline.watch.restore(incident["watch"])
        if incident.get("driving"):
            pipeline.limiter.restore(incident["driving"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"the state in {INCIDENT_FILE} is damaged: move it away to replay the frames alone"
        ) from error
    notes.append("the monitor resumes from the incident's recorded state and settings")
    return True


class AtCameraSize(Segmenter):
    """For the network's own frames, whose shape is rounded and so does not fit camera_info."""

    def __init__(self, segmenter: Segmenter, size: Sequence[int] | None) -> None:
        super().__init__(segmenter.model, segmenter.backend)
        self._segmenter, self._size = segmenter, size

    def __call__(self, rgb: np.ndarray) -> Prediction:
        height, width = self._size or rgb.shape[:2]
        return replace(self._segmenter(rgb), size=(height, width))
