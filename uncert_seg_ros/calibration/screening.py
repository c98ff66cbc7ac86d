"""Leaving out of a calibration the frames that would widen it to what it should refuse."""

from collections.abc import Sequence

import numpy as np

from uncert_seg_ros.calibration.fitting import cross_fitted, require_variety
from uncert_seg_ros.calibration.footage import Footage
from uncert_seg_ros.errors import InputError
from uncert_seg_ros.odd.signals.novelty import LEAST_SPREAD
from uncert_seg_ros.odd.signals.signal import typical_and_spread

_OUTLYING_SPREADS = 6.0
_MOST_OUTLYING = 0.05  # of the frames; more are a place, and no accident


def without_lost_frames(drive: Footage, floor: float) -> Footage:
    accuracies = drive.columns["expected_accuracy"]
    lost = accuracies < floor
    if lost.sum() > len(lost) / 2:
        raise InputError(
            f"the model is lost on {drive.name}: its expected accuracy is "
            f"{np.median(accuracies):.2f}, under min_expected_accuracy ({floor:g}). No "
            "calibration mends that: train on this footage (docs/your_own_robot.md)"
        )
    return drive.without(lost, "lost")


def without_outlying_frames(drives: Sequence[Footage]) -> list[Footage]:
    require_variety(drives)
    judged = [drive for drive in drives if len(drive.distinct)]
    sample = cross_fitted(judged, [], common_only=True)
    typical, spread = typical_and_spread(np.log(sample.distinct["distance"]), LEAST_SPREAD)
    outlying = [np.log(d["distance"]) > typical + _OUTLYING_SPREADS * spread for d in sample.drives]
    if np.concatenate(outlying).mean() > _MOST_OUTLYING:
        return list(drives)
    found = iter(outlying)
    return [d.without(next(found), "outlying") if len(d.distinct) else d for d in drives]


def left_out_report(drives: Sequence[Footage]) -> list[dict[str, object]]:
    return [
        {"input": drive.name, "cause": cause, "count": len(numbers), "frames": numbers[:10]}
        for drive in drives
        for cause, numbers in drive.left_out.items()
    ]
