"""What export fits to a graph from frames: γ, the accuracy map and the ODD calibration."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from training.data.catalogue import open_set
from training.data.image_set import ImageSet
from training.deployment.graphs import on_cpu
from training.deployment.predictor import Predictor, image_tallies, total
from training.recipes.schema import Recipe
from uncert_seg_ros.errors import InputError
from uncert_seg_ros.metrics.thresholds import gamma_for_precision
from uncert_seg_ros.odd.fitting import MIN_DISTINCT_FRAMES, fit_calibration
from uncert_seg_ros.odd.footage import Footage, measure_footage
from uncert_seg_ros.odd.frame_statistics import FrameMeter, is_near_copy, thumbnail
from uncert_seg_ros.odd.screening import left_out_report, without_outlying_frames
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.workflows import score_fitting
from uncert_seg_ros.workflows.sensitivity import alarming_severities

log = logging.getLogger(__name__)
_STILL_SECONDS = 0.1  # stills are taken as a drive at 10 Hz
_MAX_SET_FRAMES, _MAX_SOURCE_FRAMES = 400, 100


def thinned(image_set: ImageSet, most: int = _MAX_SET_FRAMES) -> ImageSet:
    return replace(image_set, samples=image_set.samples[:: -(-len(image_set.samples) // most)])


def _has_variety(sets: Sequence[ImageSet]) -> bool:
    distinct, last, least_contrast = 0, None, MonitorSettings().min_contrast
    for sample in (sample for image_set in sets for sample in image_set.samples):
        look = thumbnail(sample.read_image())
        if look.std() >= least_contrast and (last is None or not is_near_copy(look, last)):
            distinct, last = distinct + 1, look
        if distinct >= MIN_DISTINCT_FRAMES:
            return True
    return False


def calibration_sets(recipe: Recipe, held_out: Sequence[ImageSet]) -> list[ImageSet]:
    """Calibration needs no labels, so where the held-out frames are too few, the target joins."""
    if not held_out:
        raise InputError("export fits γ on data.held_out: add it, and run training.train again")
    sets = [*held_out, *(open_set(spec, recipe) for spec in recipe.data.calibration)]
    if not _has_variety(sets):
        stages = recipe.stages.values()
        targets = [
            spec
            for s in stages
            if s.method != "oodcon"
            for spec in (*s.taught, *getattr(s, "target", ()))
        ]
        unique = {spec.model_dump_json(): spec for spec in targets or recipe.data.source}.values()
        log.info(
            "too few frames are held out, so the ODD also takes in %s",
            ", ".join(s.title for s in unique),
        )
        sets += [open_set(spec, recipe) for spec in unique]
    if not _has_variety(sets):
        raise InputError(
            f"calibration needs {MIN_DISTINCT_FRAMES} frames that differ: name unlabelled ones "
            "from inside the ODD under data.calibration"
        )
    return list(map(thinned, sets))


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


def with_calibration(
    model: ModelFile, recipe: Recipe, sets: Sequence[ImageSet], margin: float
) -> ModelFile:
    settings, segmenter = MonitorSettings(), on_cpu(model)
    floor = settings.min_expected_accuracy

    def footage(image_set: ImageSet) -> Footage:
        frames = ((i, s.read_image(), _STILL_SECONDS) for i, s in enumerate(image_set.samples))
        return measure_footage(
            frames, segmenter, FrameMeter(settings, None), settings, image_set.spec.title
        )

    drives = list(map(footage, sets))
    accuracies = np.concatenate([drive.accuracies for drive in drives])
    if np.mean(accuracies < floor) > 0.25:
        log.warning(
            "the expected accuracy of its own frames is %.2f at the median, so the node will often "
            "alarm: label more, or lower min_expected_accuracy from %g",
            np.median(accuracies),
            floor,
        )
    elif np.sum(accuracies >= floor) >= 3 * MIN_DISTINCT_FRAMES:
        drives = [drive.without(drive.accuracies < floor, "lost") for drive in drives]
    drives = without_outlying_frames(drives)
    trained_on = [
        footage(thinned(open_set(s, recipe), _MAX_SOURCE_FRAMES)) for s in recipe.data.source
    ]
    calibration = fit_calibration(drives, 1.0, settings, trained_on, least_wanted=margin)
    watch = OddWatch(calibration.stored_in(model, None), settings)
    calibration.report.update(
        inputs=[drive.name for drive in drives],
        left_out=left_out_report(drives),
        detects=alarming_severities(drives, segmenter, watch),
    )
    return calibration.stored_in(model, None)
