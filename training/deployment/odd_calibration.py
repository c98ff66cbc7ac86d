"""The ODD calibration that export fits to a graph."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from training.data.catalogue import open_set
from training.data.image_set import ImageSet
from training.deployment.calibrating import thinned
from training.deployment.graphs import on_cpu
from training.recipes.schema import Recipe
from uncert_seg_ros.calibration.fitting import MIN_DISTINCT_FRAMES, Aim
from uncert_seg_ros.calibration.footage import Footage, measure_footage
from uncert_seg_ros.calibration.history import with_history
from uncert_seg_ros.calibration.procedure import calibrate_on
from uncert_seg_ros.calibration.screening import usable
from uncert_seg_ros.calibration.sensitivity import alarming_severities
from uncert_seg_ros.odd.frame_statistics import FrameMeter, is_near_copy, thumbnail
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.signals.featureless import contrast
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.support.errors import InputError

log = logging.getLogger(__name__)
_MAX_SOURCE_FRAMES = 50


def _has_variety(sets: Sequence[ImageSet]) -> bool:
    distinct, last, least_contrast = 0, None, MonitorSettings().min_contrast
    for sample in (sample for image_set in sets for sample in image_set.samples):
        look = thumbnail(sample.read_image())
        if contrast(look) >= least_contrast and (last is None or not is_near_copy(look, last)):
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
        targets = [spec for stage in stages for spec in stage.unlabelled_domain]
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


def measure_set(image_set: ImageSet, segmenter: Segmenter) -> Footage:
    """A set has no times, so no alarms are counted on it."""
    settings, samples = MonitorSettings(), enumerate(image_set.samples)
    frames = ((number, sample.read_image(), 0.0) for number, sample in samples)
    meter, name = FrameMeter(settings, None), image_set.spec.title
    return replace(measure_footage(frames, segmenter, meter, settings, name), is_continuous=False)


def _floor_for_the_fit(drives: Sequence[Footage], floor: float) -> float:
    """A weak model, or one with few frames, is still calibrated: on all of them."""
    accuracies = np.concatenate([usable(d, 0).columns["expected_accuracy"] for d in drives])
    if np.mean(accuracies < floor) > 0.25:
        log.warning(
            "the expected accuracy of its own frames is %.2f at the median, so the node will often "
            "alarm: label more, or lower min_expected_accuracy from %g",
            np.median(accuracies),
            floor,
        )
        return 0.0
    return floor if np.sum(accuracies >= floor) >= 3 * MIN_DISTINCT_FRAMES else 0.0


def with_calibration(
    model: ModelFile, recipe: Recipe, sets: Sequence[ImageSet], margin: float
) -> ModelFile:
    settings, segmenter = MonitorSettings(), on_cpu(model)
    sources = [thinned(open_set(spec, recipe), _MAX_SOURCE_FRAMES) for spec in recipe.data.source]
    drives, trained_on = ([measure_set(s, segmenter) for s in each] for each in (sets, sources))
    floor = _floor_for_the_fit(drives, settings.min_expected_accuracy)
    calibration, kept = calibrate_on(
        drives, Aim(settings, floor, margin=margin, fit_only=trained_on)
    )
    meter = FrameMeter(settings, None)
    calibration.report["detects"] = alarming_severities(
        calibration, kept, segmenter, meter, settings
    )
    return with_history(calibration.stored_in(model, None), [])
