"""The map from a score to the chance of being right, by isotonic regression."""

import numpy as np

from uncert_seg_ros.metrics.score_bins import ScoreScale, lower_edges

_KNOTS = 48


def fit_accuracy_map(histogram: np.ndarray, scale: ScoreScale) -> list[list[float]]:
    """`histogram` is (wrong, accurate) × score bins. Returns rising scores, and their chances."""
    pixels = histogram.sum(axis=0)
    groups = ((pixels.cumsum() - pixels / 2) * _KNOTS / pixels.sum()).astype(int)
    sums = [np.bincount(groups, x) for x in (pixels, pixels * lower_edges(scale), histogram[1])]
    pools: list[np.ndarray] = []
    for pool in np.transpose(sums)[sums[0] > 0]:
        while pools and pools[-1][2] / pools[-1][0] >= pool[2] / pool[0]:
            pool = pool + pools.pop()
        pools.append(pool)
    counts, scores, accurate = np.transpose(pools)
    return [(scores / counts).tolist(), (accurate / counts).tolist()]
