"""Fitting a calibration, with limits from stretches that the fit did not see."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uncert_seg_ros.calibration.corridor_limit import blob_excesses, corridor_limit
from uncert_seg_ros.calibration.false_alarms import count_alarms, rate_interval
from uncert_seg_ros.calibration.footage import Footage
from uncert_seg_ros.errors import InputError
from uncert_seg_ros.odd.appearance import usual_range
from uncert_seg_ros.odd.calibration import ACCURACY_SPREAD, Calibration, Limits
from uncert_seg_ros.odd.novelty import NoveltyModel
from uncert_seg_ros.odd.settings import MonitorSettings

MIN_DISTINCT_FRAMES = 10
_FOLDS = 5
_MAX_FIT_FRAMES = 6000
LEAST_MARGIN = 2.6  # spreads: short footage shows no alarm at margins that a long drive would
_MAX_ADDED_PLACES = 32


def _fit(descriptors: Sequence[np.ndarray], common_only: bool = False) -> NoveltyModel:
    frames = np.concatenate(descriptors)
    frames = frames[:: -(-len(frames) // _MAX_FIT_FRAMES)]
    return NoveltyModel.fit(frames.reshape(-1, frames.shape[2]), len(frames), common_only)


def require_variety(drives: Sequence[Footage]) -> int:
    distinct = sum(len(drive.distinct) for drive in drives)
    if distinct < MIN_DISTINCT_FRAMES:
        raise InputError(
            f"calibration needs {MIN_DISTINCT_FRAMES} frames that differ from each other, "
            f"and this footage has {distinct}: give a longer drive"
        )
    return distinct


def held_out_distances(
    drives: Sequence[Footage], extra: list[np.ndarray], common_only: bool = False
) -> tuple[list[np.ndarray], np.ndarray]:
    """Log distances of each drive's frames, and of all distinct frames with their variants."""
    descriptors = [drive.distinct_with_variants()[0] for drive in drives]
    folds = [np.arange(len(rows)) * _FOLDS // len(rows) for rows in descriptors]
    of_frames, of_distinct = [np.zeros(len(drive.elapsed)) for drive in drives], []
    for fold in range(_FOLDS):
        others = [rows[of != fold] for rows, of in zip(descriptors, folds, strict=True)] + extra
        if not sum(map(len, others)):
            raise InputError("each input is a single view: give drives, or a folder of images")
        model = _fit(others, common_only)
        for drive, rows, of, distances in zip(drives, descriptors, folds, of_frames, strict=True):
            runs = np.searchsorted(drive.distinct, np.arange(len(distances)), side="right") - 1
            held = of[runs.clip(0)] == fold
            distances[held] = np.log(model.distances(drive.descriptors[held])[0])
            of_distinct.append(model.distances(rows[of == fold].reshape(-1, rows.shape[2]))[0])
    return of_frames, np.log(np.concatenate(of_distinct))


def typical_and_spread(values: np.ndarray, least: float) -> tuple[float, float]:
    """Only the upper side matters, and it is the wider one."""
    median, high = np.quantile(values, [0.5, 0.9])
    return float(median), max(least, float(high - median) / 1.2816)


def least_margin(
    drives: Sequence[tuple[np.ndarray, np.ndarray]],
    allowed: float,
    settings: MonitorSettings,
    margin: float = LEAST_MARGIN,
) -> tuple[float, int]:
    """For (spreads above typical, elapsed) of each drive: the margin, and the alarms at it."""
    while True:
        alarms = sum(count_alarms(z - margin, elapsed, settings) for z, elapsed in drives)
        # One endless alarm is a single alarm, so time above the limit is bounded too.
        above = np.concatenate([z for z, _ in drives]) > margin
        if alarms <= allowed and above.mean() <= 0.05:
            return margin, alarms
        margin += max(0.25, margin / 20)


def raises_alarm(calibration: Calibration, drive: Footage, settings: MonitorSettings) -> bool:
    """By the signals that a calibration and the floor decide. Blank frames always alarm."""
    excesses = calibration.excesses(drive.descriptors, drive.fractions)[1:]
    floor = (settings.min_expected_accuracy - drive.accuracies) / ACCURACY_SPREAD
    worst = np.fmax(np.maximum(*excesses) - settings.extra_margin, floor)
    blob_limit = calibration.limits.blob_limit(settings.max_corridor_blob)
    worst = np.maximum(worst, blob_excesses(drive.blobs, blob_limit))
    is_blank = len(drive.left_out.get("blank", [])) > len(drive.elapsed)
    return is_blank or count_alarms(worst, drive.elapsed, settings) > 0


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
    extra = [drive.distinct_with_variants()[0] for drive in fit_only]
    distances, distinct_distances = held_out_distances(drives, extra)
    fractions = np.concatenate([drive.distinct_with_variants()[1] for drive in drives])
    distance, distance_spread = typical_and_spread(distinct_distances, 0.05)
    fraction, fraction_spread = typical_and_spread(fractions, 0.02)
    sequences = [
        (
            np.maximum(
                (logs - distance) / distance_spread, (d.fractions - fraction) / fraction_spread
            ),
            d.elapsed,
        )
        for d, logs in zip(drives, distances, strict=True)
    ]
    hours = float(sum(drive.elapsed.sum() for drive in drives)) / 3600
    novelty = _fit([drive.distinct_with_variants()[0] for drive in drives] + extra)
    usual = usual_range(np.vstack([drive.appearances for drive in drives]))
    # The margin comes down from the customary one only as far as `must_alarm` needs.
    for least in np.arange(least_wanted, -0.01, -0.25).tolist():
        margin, alarms = least_margin(sequences, budget * hours, settings, least)
        limits = Limits(
            distance + margin * distance_spread,
            distance_spread,
            [fraction + margin * fraction_spread] * len(novelty.places),
            fraction_spread,
            corridor_limit(drives, budget * hours - alarms, settings),
        )
        calibration = Calibration(novelty, limits, {}, usual)
        if margin > least or all(raises_alarm(calibration, d, settings) for d in must_alarm):
            break
    refuse_silence(calibration, must_alarm, settings)
    low, high = rate_interval(alarms, hours)
    report = {
        "frames": sum(len(drive.elapsed) for drive in drives),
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
    descriptors, _ = stretch.distinct_with_variants()
    frames = stretch.descriptors[:: -(-len(stretch.elapsed) // _MAX_FIT_FRAMES)]
    descriptors = np.vstack([frames, descriptors.reshape(-1, descriptors.shape[2])])
    novelty, limits = calibration.novelty, calibration.limits
    reach = np.exp(limits.log_distance - limits.log_distance_spread)
    fraction = float(np.quantile(stretch.fractions, 0.98)) + limits.fraction_spread
    fractions, points = list(limits.fractions), novelty.whiten(descriptors)
    for _ in range(_MAX_ADDED_PLACES):
        distances = novelty.distances(descriptors)[0]
        if distances.max() <= reach:
            break
        around = np.linalg.norm(points - points[distances.argmax()], axis=1) <= reach
        novelty = replace(novelty, places=np.vstack([novelty.places, points[around].mean(axis=0)]))
        fractions.append(max(limits.fractions))
    for place in np.unique(novelty.distances(stretch.descriptors)[1]):
        fractions[place] = max(fractions[place], fraction)
    added = calibration.report.get("added_frames", 0) + len(stretch.elapsed)
    report = calibration.report | {"added_frames": added}
    usual = calibration.appearance
    if usual:
        both = np.array([usual, usual_range(stretch.appearances)])
        usual = [both[:, 0].min(axis=0).tolist(), both[:, 1].max(axis=0).tolist()]
    blob = limits.corridor_blob
    if settings.corridor:
        blob = max(blob, corridor_limit([stretch], 0, settings))
    limits = replace(limits, fractions=fractions, corridor_blob=blob)
    return Calibration(novelty, limits, report, usual)
