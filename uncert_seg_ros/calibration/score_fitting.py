"""What labelled frames tell about a model's score: γ, its range, and the chance of being right."""

from collections.abc import Callable, Iterable

import numpy as np

from uncert_seg_ros.metrics.accuracy_map import fit_accuracy_map
from uncert_seg_ros.metrics.score_bins import BINS, ScoreScale, score_bins
from uncert_seg_ros.metrics.tally import PixelCounter
from uncert_seg_ros.metrics.thresholds import gamma_for_precision, gamma_for_share
from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.scaling import scale_nearest
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.synthetic.corruptions import HARMFUL

# A frame, its true classes, and a table from the model's classes into those.
Labelled = tuple[np.ndarray, np.ndarray, np.ndarray]
_ENOUGH_CORRUPTED = 60  # frames: fewer are each corrupted several times


def _histogram(
    segmenter: Segmenter, labelled: Labelled, change: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    rgb, truth, from_model = labelled
    found = segmenter(change(rgb))
    truth = scale_nearest(truth, found.coarse_labels.shape)
    known, right = truth != VOID_ID, from_model[found.coarse_labels] == truth
    bins = score_bins(found.coarse_score[known], found.info.score_kind) + BINS * right[known]
    return np.bincount(bins, minlength=2 * BINS).reshape(2, BINS)


def accuracy_map(segmenter: Segmenter, frames: Iterable[Labelled], count: int) -> list[list[float]]:
    """On the `count` frames clean, and as often under a corruption at any severity."""
    rng, changes = np.random.default_rng(0), list(HARMFUL.values())
    repeats, histogram = min(4, -(-_ENOUGH_CORRUPTED // count)), np.zeros((2, BINS), np.int64)

    def corrupted(rgb: np.ndarray) -> np.ndarray:
        return changes[rng.integers(len(changes))](rgb, rng.uniform(0.05, 1))

    for labelled in frames:
        histogram += repeats * _histogram(segmenter, labelled, np.asarray)
        histogram += sum(_histogram(segmenter, labelled, corrupted) for _ in range(repeats))
    return fit_accuracy_map(histogram, segmenter.model.info.score_kind)


def gamma_for_errors(histogram: np.ndarray, scale: ScoreScale) -> float:
    """It rejects as many pixels as are wrong."""
    return gamma_for_share(histogram, scale, histogram[1].sum() / histogram.sum())


def score_range(histogram: np.ndarray, scale: ScoreScale, gamma: float) -> tuple[float, float]:
    low, high = (gamma_for_share(histogram, scale, share) for share in (0.9995, 0.0005))
    low, high = min(low, gamma - 1e-3), max(high, gamma + 1e-3)
    # Unknown things score far lower than any source frame, and need room below.
    return low - (gamma - low), high + 0.03 * (high - gamma)


def with_wanted_gamma(
    model: ModelFile,
    pairs: Iterable[tuple[Prediction, np.ndarray]],
    precision: float | None,
    certain_share: float | None,
) -> ModelFile:
    """From predictions and their true labels: γ for the `precision`, or else for the share."""
    info, histogram = model.info, np.zeros((2, BINS), np.int64)
    count = PixelCounter(len(info.class_names), info.score_kind, info.gamma)
    for found, truth in pairs:
        histogram += count(truth, found.labels, found.score).histogram
    if not histogram.any():
        raise InputError("every labelled pixel is void or ignored, so γ cannot be set")
    if precision is not None:
        gamma = gamma_for_precision(histogram, info.score_kind, precision)
        origin = f"a wanted precision of {precision}"
    else:
        gamma = gamma_for_share(histogram, info.score_kind, certain_share or 0)
        origin = f"a wanted certain share of {certain_share}"
    low, high = (gamma_for_share(histogram, info.score_kind, s) for s in (0.9995, 0.0005))
    reach = min(low, info.score_range[0]), max(high, info.score_range[1])
    training = info.training | {"gamma_from": origin}
    return model.changed(gamma=gamma, score_range=reach, training=training)
