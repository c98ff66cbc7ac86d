"""What export fits to a graph from frames: γ and the accuracy map."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from training.data.image_set import ImageSet
from training.deployment.graphs import on_cpu
from training.deployment.predictor import Predictor, image_tallies, total
from uncert_seg_ros.calibration import score_fitting
from uncert_seg_ros.metrics.thresholds import gamma_for_precision
from uncert_seg_ros.perception.model_file import ModelFile

_MAX_SET_FRAMES = 400


def thinned(image_set: ImageSet, most: int = _MAX_SET_FRAMES) -> ImageSet:
    return replace(image_set, samples=image_set.samples[:: -(-len(image_set.samples) // most)])


def with_gamma(
    model: ModelFile, sets: Sequence[ImageSet], gamma: float, precision: float | None
) -> ModelFile:
    """Where training set no γ, it rejects as many held-out pixels as are wrong."""
    info, predictor = model.info, Predictor.of_segmenter(on_cpu(model))
    histogram = sum(total(image_tallies(predictor, s, info.class_names)).histogram for s in sets)
    assert isinstance(histogram, np.ndarray)
    origin = "training"
    if precision:
        gamma = gamma_for_precision(histogram, info.score_kind, precision)
        origin = f"a wanted precision of {precision} on the held-out frames"
    elif math.isnan(gamma):
        gamma, origin = (
            score_fitting.gamma_for_errors(histogram, info.score_kind),
            "held-out source",
        )
    score_range = score_fitting.score_range(histogram, info.score_kind, gamma)
    return model.changed(
        gamma=gamma, score_range=score_range, training=info.training | {"gamma_from": origin}
    )


def with_accuracy_map(model: ModelFile, held_out: Sequence[ImageSet]) -> ModelFile:
    def labelled() -> Iterator[score_fitting.Labelled]:
        for image_set in held_out:
            _, from_truth, from_model = image_set.common_classes(model.info.class_names)
            yield from (
                (s.read_image(), from_truth[s.labels()], from_model) for s in image_set.samples
            )

    count = sum(len(image_set.samples) for image_set in held_out)
    return model.changed(accuracy_map=score_fitting.accuracy_map(on_cpu(model), labelled(), count))
