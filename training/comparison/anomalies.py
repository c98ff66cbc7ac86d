"""How well a low score finds objects of no known class."""

from collections.abc import Sequence

import numpy as np

from training.data.image_set import ImageSet
from training.deployment.predictor import Predictor
from training.recipes.vocabularies import ANOMALY_CLASSES
from uncert_seg_ros.metrics.detection import Detection
from uncert_seg_ros.metrics.score_bins import BINS, ScoreScale, score_bins
from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.scaling import scale_nearest


def marks_anomalies(image_set: ImageSet) -> bool:
    return image_set.class_names == ANOMALY_CLASSES


def anomaly_histogram(truth: np.ndarray, score: np.ndarray, scale: ScoreScale) -> np.ndarray:
    """(normal, unknown) × bins, which rise as the score falls."""
    known = truth != VOID_ID
    doubt = BINS - 1 - score_bins(score[known], scale)
    return np.bincount(doubt + BINS * (truth[known] == 1), minlength=2 * BINS).reshape(2, BINS)


def ranking_figures(histogram: np.ndarray) -> dict[str, float]:
    sweep = Detection.sweep(histogram)
    return {
        "average_precision": sweep.aupr(),
        "fpr95": float(sweep.false_positive_rate[(sweep.recall >= 0.95).argmax()]),
    }


def anomaly_figures(
    predictor: Predictor, image_set: ImageSet, classes: Sequence[str]
) -> dict[str, float]:
    """Pooled over all pixels. `taken_for_road` counts photos, and needs a γ and that class."""
    histogram, taken_for_road = np.zeros((2, BINS), np.int64), []
    for sample in image_set.samples:
        truth = sample.labels()
        labels, score = (
            scale_nearest(x, truth.shape) for x in predictor.predict(sample.read_image())
        )
        histogram += anomaly_histogram(truth, score, predictor.scale)
        unknown = truth == 1
        if "road" in classes and unknown.any() and not np.isnan(predictor.gamma):
            sure = (labels[unknown] == classes.index("road")) & (score[unknown] >= predictor.gamma)
            taken_for_road.append(sure.mean() > 0.5)
    share = float(np.mean(taken_for_road)) if taken_for_road else np.nan
    return ranking_figures(histogram) | {"taken_for_road": share}
