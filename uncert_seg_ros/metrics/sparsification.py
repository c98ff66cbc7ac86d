"""AUSE: how nearly removing the least confident pixels removes the worst errors."""

import numpy as np

from uncert_seg_ros.metrics.detection import area_under, ratio
from uncert_seg_ros.metrics.score_bins import BINS, ScoreScale, score_bins

REMOVED_SHARES = np.arange(100) / 100


def remaining_error(counts: np.ndarray, errors: np.ndarray, root: bool = False) -> np.ndarray:
    """The mean error left as bins are removed from the low end, over that of all pixels."""
    kept, error = (np.append(0, values[::-1].cumsum()) for values in (counts, errors))
    wanted = (1 - REMOVED_SHARES) * kept[-1]
    means = ratio(np.interp(wanted, kept, error), wanted)
    return ratio(means, means[0]) ** (0.5 if root else 1)


def ause(by_confidence: np.ndarray, by_error: np.ndarray) -> float:
    return area_under(by_confidence - by_error, REMOVED_SHARES)


class Sparsification:
    """Streams any per-pixel error. With `root`, errors are squares and the curves are of RMSE."""

    def __init__(self, scale: ScoreScale, root: bool = False) -> None:
        self._scale, self._root = scale, root
        self._sums = np.zeros((2, 2, BINS))

    def add(self, confidence: np.ndarray, error: np.ndarray) -> None:
        rankings = score_bins(confidence, self._scale), score_bins(-error, "unbounded")
        for sums, bins in zip(self._sums, rankings, strict=True):
            sums[0] += np.bincount(bins.ravel(), minlength=BINS)
            sums[1] += np.bincount(bins.ravel(), error.ravel(), BINS)

    def curves(self) -> tuple[np.ndarray, np.ndarray]:
        """Ranked by confidence, and by the true error."""
        ranked, oracle = (remaining_error(sums[0], sums[1], self._root) for sums in self._sums)
        return ranked, oracle

    def ause(self) -> float:
        return ause(*self.curves())
