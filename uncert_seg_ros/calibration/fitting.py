"""Fitting a calibration, with limits from stretches that the fit did not see."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uncert_seg_ros.calibration.false_alarms import rate_interval
from uncert_seg_ros.calibration.footage import Footage
from uncert_seg_ros.errors import InputError
from uncert_seg_ros.odd.appearance import usual_range
from uncert_seg_ros.odd.calibration import Calibration
from uncert_seg_ros.odd.monitor import count_alarms
from uncert_seg_ros.odd.places import Places
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.signals.novelty import well_inside
from uncert_seg_ros.odd.signals.signal import Limits, Sample
from uncert_seg_ros.odd.signals.table import SIGNALS

MIN_DISTINCT_FRAMES = 10
_FOLDS = 5
_MAX_FIT_FRAMES = 6000
LEAST_MARGIN = 2.6  # spreads: short footage shows no alarm at margins that a long drive would


def _fit(descriptors: Sequence[np.ndarray], common_only: bool = False) -> Places:
    frames = np.concatenate(descriptors)
    frames = frames[:: -(-len(frames) // _MAX_FIT_FRAMES)]
    return Places.fit(frames.reshape(-1, frames.shape[2]), len(frames), common_only)


def require_variety(drives: Sequence[Footage]) -> int:
    distinct = sum(len(drive.distinct) for drive in drives)
    if distinct < MIN_DISTINCT_FRAMES:
        raise InputError(
            f"calibration needs {MIN_DISTINCT_FRAMES} frames that differ from each other, "
            f"and this footage has {distinct}: give a longer drive"
        )
    return distinct


def cross_fitted(
    drives: Sequence[Footage], extra: list[np.ndarray], common_only: bool = False
) -> Sample:
    """The footage's readings, each by places that were fitted without its stretch."""
    descriptors = [drive.varied_descriptors for drive in drives]
    folds = [np.arange(len(rows)) * _FOLDS // len(rows) for rows in descriptors]
    of_frames = [np.zeros(len(drive)) for drive in drives]
    of_varied = [np.zeros(rows.shape[:2]) for rows in descriptors]
    for fold in range(_FOLDS):
        others = [rows[of != fold] for rows, of in zip(descriptors, folds, strict=True)] + extra
        if not sum(map(len, others)):
            raise InputError("each input is a single view: give drives, or a folder of images")
        places = _fit(others, common_only)
        for drive, of, frames, varied in zip(drives, folds, of_frames, of_varied, strict=True):
            runs = np.searchsorted(drive.distinct, np.arange(len(drive)), side="right") - 1
            held, rows = of[runs.clip(0)] == fold, drive.varied_descriptors[of == fold]
            frames[held] = places.distances(drive.descriptors[held])[0]
            distances = places.distances(rows.reshape(-1, rows.shape[2]))[0]
            varied[of == fold] = distances.reshape(rows.shape[:2])
    distinct = {name: np.vstack([d.varied[name] for d in drives]) for name in drives[0].varied}
    readings = [
        drive.columns | {"distance": distances, "place": 0}
        for drive, distances in zip(drives, of_frames, strict=True)
    ]
    return Sample(distinct | {"distance": np.vstack(of_varied)}, readings, places=1)


def _least_margin(sample: Sample, margin: float, settings: MonitorSettings) -> tuple[float, int]:
    """The least from `margin` on that keeps the allowed alarms, and the alarms at it."""
    signals = [signal for signal in SIGNALS if signal.follows_margin]
    settings = replace(settings, extra_margin=0.0)  # or the fit would undo it
    while True:
        limits = {k: v for s in signals for k, v in s.fit(sample, margin, settings).items()}
        worst = [np.max([s.excess(d, limits, settings) for s in signals], 0) for d in sample.drives]
        pairs = zip(worst, sample.drives, strict=True)
        alarms = sum(count_alarms(excess, drive["elapsed"], settings) for excess, drive in pairs)
        # One endless alarm is a single alarm, so time above the limit is bounded too.
        if alarms <= sample.allowed_alarms and (np.concatenate(worst) > 0).mean() <= 0.05:
            return margin, alarms
        margin += max(0.25, margin / 20)


def _limits(sample: Sample, margin: float, settings: MonitorSettings) -> Limits:
    return {k: v for signal in SIGNALS for k, v in signal.fit(sample, margin, settings).items()}


def raises_alarm(calibration: Calibration, drive: Footage, settings: MonitorSettings) -> bool:
    """Blank frames always alarm."""
    excesses = calibration.excesses(drive.reading(calibration.places), settings)
    worst = np.max(list(excesses.values()), axis=0)
    is_blank = len(drive.left_out.get("blank", [])) > len(drive)
    return is_blank or count_alarms(worst, drive.columns["elapsed"], settings) > 0


def refuse_silence(
    calibration: Calibration, drives: Sequence[Footage], settings: MonitorSettings
) -> None:
    if silent := [drive.name for drive in drives if not raises_alarm(calibration, drive, settings)]:
        raise InputError(
            f"no limits both alarm on {', '.join(silent)} and stay quiet on the footage inside the "
            "ODD, so nothing was written: the model sees them alike, or it is too short"
        )


def fit_calibration(
    drives: Sequence[Footage],
    budget: float,
    settings: MonitorSettings,
    fit_only: Sequence[Footage] = (),
    must_alarm: Sequence[Footage] = (),
    least_wanted: float = LEAST_MARGIN,
) -> Calibration:
    """`budget` is false alarms an hour. `fit_only` helps to map the places, but sets no limit."""
    distinct, drives = require_variety(drives), [drive for drive in drives if len(drive.distinct)]
    extra = [drive.varied_descriptors for drive in fit_only]
    hours = float(sum(drive.columns["elapsed"].sum() for drive in drives)) / 3600
    places = _fit([drive.varied_descriptors for drive in drives] + extra)
    sample = cross_fitted(drives, extra)
    sample = replace(sample, places=len(places.places), allowed_alarms=budget * hours)
    usual = usual_range(np.vstack([drive.appearances for drive in drives]))
    # The margin comes down from the customary one only as far as `must_alarm` needs.
    for least in np.arange(least_wanted, -0.01, -0.25).tolist():
        margin, alarms = _least_margin(sample, least, settings)
        rest = replace(sample, allowed_alarms=sample.allowed_alarms - alarms)
        calibration = Calibration(places, _limits(rest, margin, settings), {}, usual)
        if margin > least or all(raises_alarm(calibration, d, settings) for d in must_alarm):
            break
    refuse_silence(calibration, must_alarm, settings)
    low, high = rate_interval(alarms, hours)
    report = {
        "frames": sum(map(len, drives)),
        "distinct_frames": distinct,
        "hours": hours,
        "margin": margin,
        "budget_per_hour": budget,
        "false_alarms": alarms,
        "false_alarms_per_hour_interval": [low, min(high, 1e9)],
        "budget_supported": high <= budget,
        "hours_needed": rate_interval(0, 1)[1] / budget,
    }
    return replace(calibration, report=report)


def widen(calibration: Calibration, stretch: Footage, settings: MonitorSettings) -> Calibration:
    """Add places until the stretch lies well inside. What was inside stays inside."""
    frames = stretch.descriptors[:: -(-len(stretch) // _MAX_FIT_FRAMES)]
    descriptors = np.vstack([frames, stretch.varied_descriptors.reshape(-1, frames.shape[1])])
    places = calibration.places.reaching(descriptors, well_inside(calibration.limits))
    sample = Sample(stretch.varied, [stretch.reading(places)], len(places.places))
    limits = dict(calibration.limits)
    for signal in SIGNALS:
        limits |= signal.widen(calibration.limits, sample, settings)
    added = calibration.report.get("added_frames", 0) + len(stretch)
    report = calibration.report | {"added_frames": added}
    usual = calibration.appearance
    if usual:
        both = np.array([usual, usual_range(stretch.appearances)])
        usual = [both[:, 0].min(axis=0).tolist(), both[:, 1].max(axis=0).tolist()]
    return Calibration(places, limits, report, usual)
