"""AUSE: how nearly removing the least confident pixels removes the worst errors."""

import numpy as np

from uncert_seg_ros.metrics.detection import area_under, ratio

REMOVED_SHARES = np.arange(100) / 100


def remaining_error(counts: np.ndarray, errors: np.ndarray, root: bool = False) -> np.ndarray:
    """The mean error left as bins are removed from the low end, over that of all pixels."""
    kept, error = (np.append(0, values[::-1].cumsum()) for values in (counts, errors))
    wanted = (1 - REMOVED_SHARES) * kept[-1]
    means = ratio(np.interp(wanted, kept, error), wanted)
    return ratio(means, means[0]) ** (0.5 if root else 1)


def ause(by_confidence: np.ndarray, by_error: np.ndarray) -> float:
    return area_under(by_confidence - by_error, REMOVED_SHARES)
