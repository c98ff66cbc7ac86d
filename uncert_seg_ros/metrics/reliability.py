"""Whether confidences mean what they say: the expected calibration error."""

import numpy as np

from uncert_seg_ros.metrics.detection import ratio


def reliability_sums(confidence: np.ndarray, accurate: np.ndarray) -> np.ndarray:
    """(pixels, summed confidence, accurate pixels) × ten equal bins; 1 belongs to the last."""
    confidence = np.clip(confidence.ravel(), 0, 1)
    bins = np.minimum((confidence * 10).astype(np.intp), 9)
    return np.stack([np.bincount(bins, x, 10) for x in (None, confidence, accurate.ravel())])


def ece(sums: np.ndarray) -> float:
    return float(ratio(np.abs(sums[1] - sums[2]).sum(), sums[0].sum()))
