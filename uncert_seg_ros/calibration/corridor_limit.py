"""How large a blob in the corridor may be, for a budget of false alarms."""

from collections.abc import Sequence

import numpy as np

from uncert_seg_ros.calibration.false_alarms import count_alarms
from uncert_seg_ros.calibration.footage import Footage
from uncert_seg_ros.odd.settings import MonitorSettings

LEAST_BLOB = 0.001
_LIMITS = np.geomspace(LEAST_BLOB, 1, 31).tolist()
_MOST_FRAMES_ABOVE = 0.02  # one endless alarm is a single alarm, so time is bounded too


def blob_excesses(blobs: np.ndarray, limit: float) -> np.ndarray:
    return np.where(blobs > limit, np.inf, -np.inf)


def corridor_limit(drives: Sequence[Footage], allowed: float, settings: MonitorSettings) -> float:
    """The least at which lasting blobs raise at most `allowed` alarms; 1 without a corridor."""
    blobs = np.concatenate([drive.blobs for drive in drives])
    if np.isnan(blobs).all():
        return 1.0

    def holds(limit: float) -> bool:
        alarms = (count_alarms(blob_excesses(d.blobs, limit), d.elapsed, settings) for d in drives)
        return (blobs > limit).mean() <= _MOST_FRAMES_ABOVE and sum(alarms) <= allowed

    return float(next(filter(holds, _LIMITS)))
