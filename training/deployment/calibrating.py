"""What export fits to a graph from frames: γ, the accuracy map and the chance map."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from training.data.image_set import ImageSet
from training.deployment.graphs import on_cpu
from training.deployment.predictor import Predictor, image_tallies, total
from training.deployment.unknown_chance import fit_unknown_chance
from training.recipes.vocabularies import ANOMALY_CLASSES
from uncert_seg_ros.calibration import score_fitting
from uncert_seg_ros.calibration.chances import ChanceMap, fit_class_chances
from uncert_seg_ros.metrics.thresholds import gamma_for_precision
from uncert_seg_ros.perception.classes import UNCERTAIN_ID, VOID_ID
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.support.errors import InputError

log = logging.getLogger(__name__)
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


def _labelled(sets: Sequence[ImageSet], classes: Sequence[str]) -> Iterator[score_fitting.Labelled]:
    for image_set in sets:
        _, from_truth, from_model = image_set.common_classes(classes)
        yield from ((s.read_image(), from_truth[s.labels()], from_model) for s in image_set.samples)


def _frame_count(sets: Sequence[ImageSet]) -> int:
    return sum(len(image_set.samples) for image_set in sets)


def with_accuracy_map(model: ModelFile, held_out: Sequence[ImageSet]) -> ModelFile:
    frames, count = _labelled(held_out, model.info.class_names), _frame_count(held_out)
    return model.changed(accuracy_map=score_fitting.accuracy_map(on_cpu(model), frames, count))


def _with_unknown_marked(
    sets: Sequence[ImageSet], classes: Sequence[str]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The frames that show an unknown thing."""
    for image_set in sets:
        if image_set.class_names == ANOMALY_CLASSES:
            table = np.array([0, UNCERTAIN_ID, *[VOID_ID] * 254], np.uint8)
        else:
            table = image_set.common_classes(classes)[1]
        for sample in image_set.samples:
            if ((truth := table[sample.labels()]) == UNCERTAIN_ID).any():
                yield sample.read_image(), truth


def _unknown_map(
    segmenter: Segmenter, held_out: Sequence[ImageSet], unknown_things: Sequence[ImageSet]
) -> tuple[float, float] | None:
    info = segmenter.model.info
    if not info.has_unknown:
        if unknown_things:
            raise InputError("--unknown-things needs a run with network.unknown_head")
        return None
    frames = _with_unknown_marked(unknown_things or held_out, info.class_names)
    if fitted := fit_unknown_chance(segmenter, frames):
        return fitted
    cause = "no mask marks an unknown thing that the model tells from the rest"
    if unknown_things:
        raise InputError(f"--unknown-things: {cause}")
    log.warning(
        "the chance of an unknown thing is not calibrated, as %s: give a held-out set "
        "'unknown_ids', or name a set with --unknown-things",
        cause,
    )
    return None


def fitted_chance_map(
    model: ModelFile, held_out: Sequence[ImageSet], unknown_things: Sequence[ImageSet]
) -> tuple[ChanceMap, dict[str, str]]:
    """For a graph that has the identity map; and what it was fitted on, for the model's record."""
    segmenter, classes, record = on_cpu(model), model.info.class_names, {}
    if unknown := _unknown_map(segmenter, held_out, unknown_things):
        record["unknown_from"] = ", ".join(s.spec.title for s in unknown_things or held_out)
    unknown = unknown or (1, 0)
    # Other sets draw the classes' borders elsewhere: India's two-wheelers are vehicles.
    sets = [
        image_set
        for image_set in held_out
        if image_set.common_classes(classes)[0] == classes and not image_set.spec.trusted
    ]
    frames, count = (labelled[:2] for labelled in _labelled(sets, classes)), _frame_count(sets)
    if fitted := fit_class_chances(segmenter, frames, count, unknown):
        return fitted, record | {"chances_from": f"{count} held-out frames"}
    log.warning("the chances are not calibrated: hold out masks that have the model's own classes")
    return ChanceMap.identity(len(classes), unknown), record
