"""Fitting places and limits to footage, and widening them by more."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from uncert_seg_ros.calibration.footage import Footage
from uncert_seg_ros.calibration.trial import raises_alarm
from uncert_seg_ros.odd.appearance import usual_range
from uncert_seg_ros.odd.calibration import Calibration, deciding
from uncert_seg_ros.odd.places import Places
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.signals.novelty import well_inside
from uncert_seg_ros.odd.signals.signal import Limits, Sample
from uncert_seg_ros.odd.signals.table import SIGNALS
from uncert_seg_ros.support.errors import InputError

MIN_DISTINCT_FRAMES = 10
_FOLDS = 5
_MAX_FIT_FRAMES = 6000
LEAST_MARGIN = 2.6  # spreads: short footage shows no alarm at margins that a long drive would
_MOST_FRAMES_ABOVE = 0.05  # one endless alarm is a single alarm, so time is bounded too


@dataclass(frozen=True)
class Aim:
    settings: MonitorSettings
    floor: float  # frames of a lower expected accuracy are not fitted
    budget: float = 1.0  # false alarms an hour
    margin: float = LEAST_MARGIN
    must_alarm: Sequence[Footage] = ()
    fit_only: Sequence[Footage] = ()  # it helps to map the places, but sets no limit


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
    folds = [drive.folds(_FOLDS, first) for first, drive in enumerate(drives)]
    of_frames = [np.zeros(len(drive)) for drive in drives]
    of_varied = [np.zeros(drive.varied_descriptors.shape[:2]) for drive in drives]
    for fold in range(_FOLDS):
        pairs = list(zip(drives, folds, strict=True))
        others = [d.varied_descriptors[of[d.distinct] != fold] for d, of in pairs] + extra
        if not sum(map(len, others)):
            raise InputError("too few of the frames differ from each other: give a longer drive")
        places = _fit(others, common_only)
        for (drive, of), frames, varied in zip(pairs, of_frames, of_varied, strict=True):
            held = of == fold
            frames[held] = places.distances(drive.descriptors[held])[0]
            rows = drive.varied_descriptors[held[drive.distinct]]
            distances = places.distances(rows.reshape(-1, rows.shape[2]))[0]
            varied[held[drive.distinct]] = distances.reshape(rows.shape[:2])
    distinct = {name: np.vstack([d.varied[name] for d in drives]) for name in drives[0].varied}
    readings = [
        drive.columns | {"distance": distances, "place": 0, "is_continuous": drive.is_continuous}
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
        alarms = sample.alarms(worst, settings)
        is_rare = (np.concatenate(worst) > 0).mean() <= _MOST_FRAMES_ABOVE
        if is_rare and alarms <= sample.allowed_alarms:
            return margin, alarms
        margin += max(0.25, margin / 20)


def _limits(sample: Sample, margin: float, settings: MonitorSettings) -> Limits:
    return {k: v for signal in SIGNALS for k, v in signal.fit(sample, margin, settings).items()}


def fit_calibration(drives: Sequence[Footage], aim: Aim) -> Calibration:
    """The limits come from distances to places that were fitted without the frame's stretch."""
    drives, settings = [drive for drive in drives if len(drive.distinct)], aim.settings
    extra = [drive.varied_descriptors for drive in aim.fit_only]
    sample = cross_fitted(drives, extra)
    places = _fit([drive.varied_descriptors for drive in drives] + extra)
    allowed = aim.budget * sum(drive.hours for drive in drives)
    sample = replace(sample, places=len(places.places), allowed_alarms=allowed)
    usual = usual_range(np.vstack([drive.appearances for drive in drives]))
    # The margin comes down from the customary one only as far as `must_alarm` needs.
    for least in np.arange(aim.margin, -0.01, -0.25).tolist():
        margin, alarms = _least_margin(sample, least, settings)
        limits = _limits(replace(sample, allowed_alarms=allowed - alarms), margin, settings)
        calibration = Calibration(places, limits, {"margin": margin}, usual, deciding(settings))
        if margin > least or all(raises_alarm(calibration, d, settings) for d in aim.must_alarm):
            break
    return calibration


def widen(calibration: Calibration, stretch: Footage, settings: MonitorSettings) -> Calibration:
    """Add places until the stretch lies well inside. What was inside stays inside."""
    frames = stretch.descriptors[:: -(-len(stretch) // _MAX_FIT_FRAMES)]
    descriptors = np.vstack([frames, stretch.varied_descriptors.reshape(-1, frames.shape[1])])
    places = calibration.places.reaching(descriptors, well_inside(calibration.limits))
    reading = {**stretch.reading(places), "is_continuous": True}  # it did raise an alarm
    sample = Sample(stretch.varied, [reading], len(places.places))
    limits = dict(calibration.limits)
    for signal in SIGNALS:
        limits |= signal.widen(calibration.limits, sample, settings)
    added = calibration.report.get("added_frames", 0) + len(stretch)
    report = calibration.report | {"added_frames": added}
    usual = calibration.appearance
    if usual:
        both = np.array([usual, usual_range(stretch.appearances)])
        usual = [both[:, 0].min(axis=0).tolist(), both[:, 1].max(axis=0).tolist()]
    return replace(calibration, places=places, limits=limits, report=report, appearance=usual)
