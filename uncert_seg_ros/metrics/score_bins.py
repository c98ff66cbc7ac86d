"""Histogram bins for float scores, so that rankings can be streamed in constant memory."""

from typing import Literal

import numpy as np

ScoreScale = Literal["cosine", "probability", "unbounded"]

BINS = 16384
_SMALLEST = 1e-7
_REACH = {"cosine": 2.0, "probability": 17.0, "unbounded": 32.0}


def score_bins(scores: np.ndarray, scale: ScoreScale) -> np.ndarray:
    """Bin numbers that rise with the score, and are finest where scores crowd."""
    stretched = np.asarray(scores, np.float32)
    if scale == "probability":
        stretched = np.log(
            np.maximum(stretched, _SMALLEST) / np.maximum(1 - stretched, _SMALLEST / 2)
        )
    elif scale == "unbounded":
        stretched = np.arcsinh(stretched / _SMALLEST)
    return np.clip((stretched / _REACH[scale] + 1) * (BINS / 2), 0, BINS - 1).astype(np.int32)


def lower_edges(scale: ScoreScale) -> np.ndarray:
    """The least score of each bin."""
    stretched = (np.arange(BINS) / (BINS / 2) - 1) * _REACH[scale]
    if scale == "probability":
        return 1 / (1 + np.exp(-stretched))
    return np.sinh(stretched) * _SMALLEST if scale == "unbounded" else stretched
