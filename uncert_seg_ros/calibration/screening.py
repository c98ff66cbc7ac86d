"""Leaving out of a calibration the frames that would widen it to what it should refuse."""

from collections.abc import Sequence

import numpy as np

from uncert_seg_ros.calibration.fitting import (
    held_out_distances,
    require_variety,
    typical_and_spread,
)
from uncert_seg_ros.calibration.footage import Footage
from uncert_seg_ros.errors import InputError

_OUTLYING_SPREADS = 6.0
_MOST_OUTLYING = 0.05  # of the frames; more are a place, and no accident


def without_lost_frames(drive: Footage, floor: float) -> Footage:
    lost = drive.accuracies < floor
    if lost.sum() > len(lost) / 2:
        raise InputError(
            f"the model is lost on {drive.name}: its expected accuracy is "
            f"{np.median(drive.accuracies):.2f}, under min_expected_accuracy ({floor:g}). No "
            "calibration mends that: train on this footage (docs/your_own_robot.md)"
        )
    return drive.without(lost, "lost")


def without_outlying_frames(drives: Sequence[Footage]) -> list[Footage]:
    require_variety(drives)
    judged = [drive for drive in drives if len(drive.distinct)]
    distances, distinct = held_out_distances(judged, [], common_only=True)
    typical, spread = typical_and_spread(distinct, 0.05)
    outlying = [logs > typical + _OUTLYING_SPREADS * spread for logs in distances]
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
