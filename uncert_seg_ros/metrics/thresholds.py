"""Choosing γ from a histogram of (wrong, accurate) pixels by score."""

import numpy as np

from uncert_seg_ros.metrics.detection import Detection
from uncert_seg_ros.metrics.score_bins import BINS, ScoreScale, lower_edges
from uncert_seg_ros.support.errors import InputError


def threshold_at(point: int, scale: ScoreScale) -> float:
    """The γ of a point of `Detection.sweep`."""
    return float(lower_edges(scale)[BINS - max(1, point)])


def gamma_for_share(histogram: np.ndarray, scale: ScoreScale, share: float) -> float:
    """The highest γ that leaves at least `share` of the pixels certain."""
    return threshold_at(int((Detection.sweep(histogram).certain_share >= share).argmax()), scale)


def gamma_for_precision(histogram: np.ndarray, scale: ScoreScale, precision: float) -> float:
    """The lowest γ at which the certain pixels are at least that accurate."""
    sweep = Detection.sweep(histogram)
    # The last few pixels reach any precision by luck.
    reached = np.nan_to_num(sweep.precision) * (sweep.certain_share >= 0.01)
    if reached.max() < precision:
        raise InputError(f"no γ gives a precision of {precision}: the best is {reached.max():.3f}")
    useful = (reached >= precision) & (np.diff(sweep.certain_share, prepend=0) > 0)
    return threshold_at(int(np.flatnonzero(useful)[-1]), scale)
