"""How well an uncertainty fits any per-pixel error: AUSE, and AUCE for regression."""

from statistics import NormalDist

import numpy as np

from uncert_seg_ros.metrics.detection import area_under
from uncert_seg_ros.metrics.score_bins import BINS, ScoreScale, score_bins
from uncert_seg_ros.metrics.sparsification import ause, remaining_error

NOMINAL_COVERAGES = np.arange(1, 100) / 100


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


def observed_coverages(error: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The share of errors inside each nominal Gaussian interval."""
    half_widths = [NormalDist().inv_cdf((1 + share) / 2) for share in NOMINAL_COVERAGES]
    deviations = np.sort(np.abs(error / np.sqrt(variance)), axis=None)
    return np.searchsorted(deviations, half_widths, side="right") / deviations.size


def auce(coverages: np.ndarray) -> float:
    return area_under(np.abs(coverages - NOMINAL_COVERAGES), NOMINAL_COVERAGES)
