"""The ODD calibration that export fits to a graph."""

import logging
from collections.abc import Sequence

import numpy as np

from training.data.catalogue import open_set
from training.data.image_set import ImageSet
from training.deployment.calibrating import thinned
from training.deployment.graphs import on_cpu
from training.recipes.schema import Recipe
from uncert_seg_ros.calibration.fitting import MIN_DISTINCT_FRAMES, fit_calibration
from uncert_seg_ros.calibration.footage import Footage, measure_footage
from uncert_seg_ros.calibration.screening import left_out_report, without_outlying_frames
from uncert_seg_ros.calibration.sensitivity import alarming_severities
from uncert_seg_ros.errors import InputError
from uncert_seg_ros.odd.frame_statistics import FrameMeter, is_near_copy, thumbnail
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.perception.model_file import ModelFile

log = logging.getLogger(__name__)
_STILL_SECONDS = 0.1  # stills are taken as a drive at 10 Hz
_MAX_SOURCE_FRAMES = 100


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
    accuracies = np.concatenate([drive.columns["expected_accuracy"] for drive in drives])
    if np.mean(accuracies < floor) > 0.25:
        log.warning(
            "the expected accuracy of its own frames is %.2f at the median, so the node will often "
            "alarm: label more, or lower min_expected_accuracy from %g",
            np.median(accuracies),
            floor,
        )
    elif np.sum(accuracies >= floor) >= 3 * MIN_DISTINCT_FRAMES:
        drives = [
            drive.without(drive.columns["expected_accuracy"] < floor, "lost") for drive in drives
        ]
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
