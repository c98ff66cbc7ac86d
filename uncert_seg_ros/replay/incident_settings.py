"""The settings and the state that an incident is replayed with, by its own model or by another."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.pipeline.decide import Decider
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.incidents import Incident, damaged
from uncert_seg_ros.support.errors import InputError

# A calibration holds only for the values of these that it was fitted with.
_OF_THE_CALIBRATION = ("input_size", "ignore_mask")


def incident_parameters(
    incident: Incident, given: Mapping[str, Any]
) -> tuple[Parameters, list[str]]:
    """The recorded ones under those `given`, less any that would leave the model without a verdict.

    Also returns a note for each that was left out.
    """
    recorded = incident.settings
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


def resume(incident: Incident, folder: Path, decider: Decider, start: float) -> str:
    """Only the model that recorded it takes over its state. Returns a note that says which."""
    if incident.model_sha256 != decider.model.sha256:
        return "the incident was recorded with another model, so the monitor starts afresh"
    if start:
        return "the incident's state is that of its first frame, so the monitor starts afresh"
    try:
        decider.watch.restore(incident.watch)
        if incident.driving:
            decider.limiter.restore(incident.driving)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise damaged(folder, error) from error
    return "the monitor resumes from the incident's recorded state and settings"
