"""Leaving out of a calibration the frames that would widen it to what it should refuse."""

from collections.abc import Sequence

import numpy as np

from uncert_seg_ros.calibration.fitting import MIN_DISTINCT_FRAMES, cross_fitted
from uncert_seg_ros.calibration.footage import Footage
from uncert_seg_ros.odd.signals.novelty import LEAST_SPREAD
from uncert_seg_ros.odd.signals.signal import typical_and_spread
from uncert_seg_ros.support.errors import InputError

_OUTLYING_SPREADS = 6.0
_MOST_OUTLYING = 0.05  # of the frames; more are a place, and no accident


def usable(drive: Footage, floor: float) -> Footage:
    drive = drive.without(drive.columns["is_blank"] > 0, "blank")
    drive = drive.without(drive.columns["is_repeated"] > 0, "repeated")
    return drive.without(drive.columns["expected_accuracy"] < floor, "lost")


def refuse_lost(drive: Footage, floor: float) -> None:
    accuracies = usable(drive, 0).columns["expected_accuracy"]
    if (accuracies < floor).sum() > len(accuracies) / 2:
        raise InputError(
            f"the model is lost on {drive.name}: its expected accuracy is "
            f"{np.median(accuracies):.2f}, under min_expected_accuracy ({floor:g}). No "
            "calibration mends that: train on this footage (docs/adapt.md)"
        )


def screened(drives: Sequence[Footage], floor: float) -> list[Footage]:
    """Without the frames that are blank, repeated, below the `floor` of accuracy, or outlying."""
    kept = [usable(drive, floor) for drive in drives]
    judged = [drive for drive in kept if len(drive.distinct)]
    if sum(len(drive.distinct) for drive in judged) < MIN_DISTINCT_FRAMES:
        return kept
    sample = cross_fitted(judged, [], common_only=True)
    typical, spread = typical_and_spread(np.log(sample.distinct["distance"]), LEAST_SPREAD)
    outlying = [np.log(d["distance"]) > typical + _OUTLYING_SPREADS * spread for d in sample.drives]
    if np.concatenate(outlying).mean() > _MOST_OUTLYING:
        return kept
    found = iter(outlying)
    return [d.without(next(found), "outlying") if len(d.distinct) else d for d in kept]


def left_out_report(drives: Sequence[Footage]) -> list[dict[str, object]]:
    return [
        {"input": drive.name, "cause": cause, "count": len(numbers), "frames": numbers[:10]}
        for drive in drives
        for cause, numbers in drive.left_out.items()
    ]
