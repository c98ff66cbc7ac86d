"""How well a low score finds objects of no known class."""

from collections.abc import Sequence

import numpy as np

from training.data.image_set import ImageSet
from training.deployment.predictor import Predictor
from training.recipes.vocabularies import ANOMALY_CLASSES
from uncert_seg_ros.metrics.detection import Detection
from uncert_seg_ros.metrics.score_bins import BINS, score_bins
from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.scaling import scale_nearest


def marks_anomalies(image_set: ImageSet) -> bool:
    return image_set.class_names == ANOMALY_CLASSES


def anomaly_figures(
    predictor: Predictor, image_set: ImageSet, classes: Sequence[str]
) -> dict[str, float]:
    """Pooled over all pixels. `taken_for_road` counts photos, and needs a γ and that class."""
    histogram, taken_for_road = np.zeros(2 * BINS, np.int64), []
    for sample in image_set.samples:
        truth = sample.labels()
        labels, score = (
            scale_nearest(x, truth.shape) for x in predictor.predict(sample.read_image())
        )
        known, unknown = truth != VOID_ID, truth == 1
        doubt = BINS - 1 - score_bins(score[known], predictor.scale)
        histogram += np.bincount(doubt + BINS * unknown[known], minlength=2 * BINS)
        if "road" in classes and unknown.any() and not np.isnan(predictor.gamma):
            sure = (labels[unknown] == classes.index("road")) & (score[unknown] >= predictor.gamma)
            taken_for_road.append(sure.mean() > 0.5)
    sweep = Detection.sweep(histogram.reshape(2, BINS))
    return {
        "average_precision": sweep.aupr(),
        "fpr95": float(sweep.false_positive_rate[(sweep.recall >= 0.95).argmax()]),
        "taken_for_road": float(np.mean(taken_for_road)) if taken_for_road else np.nan,
    }
