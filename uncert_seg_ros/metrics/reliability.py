"""Whether confidences mean what they say: ECE for classes, AUCE for regression."""

from statistics import NormalDist

import numpy as np

from uncert_seg_ros.metrics.detection import area_under, ratio

NOMINAL_COVERAGES = np.arange(1, 100) / 100


def reliability_sums(confidence: np.ndarray, accurate: np.ndarray) -> np.ndarray:
    """(pixels, summed confidence, accurate pixels) × ten equal bins; 1 belongs to the last."""
    confidence = np.clip(confidence.ravel(), 0, 1)
    bins = np.minimum((confidence * 10).astype(np.intp), 9)
    return np.stack([np.bincount(bins, x, 10) for x in (None, confidence, accurate.ravel())])


def ece(sums: np.ndarray) -> float:
    return float(ratio(np.abs(sums[1] - sums[2]).sum(), sums[0].sum()))


def observed_coverages(error: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The share of errors inside each nominal Gaussian interval."""
    half_widths = [NormalDist().inv_cdf((1 + share) / 2) for share in NOMINAL_COVERAGES]
    deviations = np.sort(np.abs(error / np.sqrt(variance)), axis=None)
    return np.searchsorted(deviations, half_widths, side="right") / deviations.size


def auce(coverages: np.ndarray) -> float:
    return area_under(np.abs(coverages - NOMINAL_COVERAGES), NOMINAL_COVERAGES)
