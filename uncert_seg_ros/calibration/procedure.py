"""A calibration's whole way: screen the footage, fit, and try the result on unseen footage."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from uncert_seg_ros.calibration.false_alarms import rate_interval
from uncert_seg_ros.calibration.fitting import Aim, fit_calibration, require_variety
from uncert_seg_ros.calibration.footage import Footage
from uncert_seg_ros.calibration.screening import left_out_report, screened
from uncert_seg_ros.calibration.trial import Trial, raises_alarm
from uncert_seg_ros.odd.calibration import Calibration
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.support.errors import InputError

_FOLDS = 3


def refuse_silence(
    calibration: Calibration, drives: Sequence[Footage], settings: MonitorSettings
) -> None:
    if silent := [drive.name for drive in drives if not raises_alarm(calibration, drive, settings)]:
        raise InputError(
            f"no limits both alarm on {', '.join(silent)} and stay quiet on the footage inside the "
            "ODD, so nothing was written: the model sees them alike, or it is too short"
        )


def _cross_validated(drives: Sequence[Footage], aim: Aim) -> Trial:
    """Each fold is judged, whole, by a calibration that was screened and fitted without it."""
    trial, folds = Trial(), [drive.folds(_FOLDS, first) for first, drive in enumerate(drives)]
    for fold in range(_FOLDS):
        others = [drive.part(of != fold) for drive, of in zip(drives, folds, strict=True)]
        calibration = fit_calibration(screened(others, aim.floor), aim)
        for drive, of in zip(drives, folds, strict=True):
            trial.run(calibration, drive.part(of == fold), aim.settings)
    return trial


def _trial_report(trial: Trial, budget: float) -> dict[str, Any]:
    alarms = sum(trial.alarms.values())
    low, high = rate_interval(alarms, trial.hours)
    return {
        "inside": {name: [trial.inside[name], count] for name, count in trial.frames.items()},
        "camera_faults": trial.camera_faults,
        "hours": trial.hours,
        "budget_per_hour": budget,
        "false_alarms": alarms,
        "false_alarms_by_signal": dict(trial.alarms),
        "false_alarms_per_hour_interval": [low, min(high, 1e9)],
        "budget_supported": high <= budget,
        "hours_needed": rate_interval(0, 1)[1] / budget,
    }


def calibrate_on(drives: Sequence[Footage], aim: Aim) -> tuple[Calibration, list[Footage]]:
    """The calibration with its report, and the footage that screening kept for it."""
    kept = screened(drives, aim.floor)
    distinct = require_variety(kept)
    calibration = fit_calibration(kept, aim)
    refuse_silence(calibration, aim.must_alarm, aim.settings)
    report = calibration.report | {
        "inputs": [drive.name for drive in drives],
        "frames": sum(map(len, kept)),
        "distinct_frames": distinct,
        "left_out": left_out_report(kept),
        **_trial_report(_cross_validated(drives, aim), aim.budget),
    }
    return replace(calibration, report=report), kept
