"""γ and the ODD of an adapted model, both from unlabelled frames."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np
import torch

from training.adaptation.footage import SiteFootage
from training.adaptation.lessons import evenly
from training.methods.gamma import agreement_gamma
from uncert_seg_ros.calibration.fitting import Aim, widen
from uncert_seg_ros.calibration.footage import measure_footage
from uncert_seg_ros.calibration.history import history_of, with_history
from uncert_seg_ros.calibration.procedure import calibrate_on
from uncert_seg_ros.calibration.screening import usable
from uncert_seg_ros.calibration.sensitivity import alarming_severities
from uncert_seg_ros.odd.calibration import Calibration
from uncert_seg_ros.odd.frame_statistics import FrameMeter, read_ignore_mask
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.pipeline.overlap import SharedSegmenter
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.support.errors import InputError

_GAMMA_FRAMES, _WIDENING_FRAMES, _REPLACING_FRAMES = 24, 60, 600
_LEAST_TO_REPLACE = 200  # frames that differ


def footage_gamma(segmenter: Segmenter, pictures: Sequence[np.ndarray]) -> float:
    """γ-SSL's rule: it rejects as many pixels as a view and its mirrored zoom disagree on."""
    scores, agree = [], []
    for rgb in pictures:
        height, width = rgb.shape[:2]
        middle = np.s_[height // 6 : -height // 6, width // 6 : -width // 6]
        whole, zoomed = segmenter(rgb), segmenter(cv2.flip(rgb[middle], 1))
        scores.append(whole.score[middle][::4, ::4].ravel())
        agree.append((whole.labels[middle] == zoomed.labels[:, ::-1])[::4, ::4].ravel())
    return float(agreement_gamma(*(torch.tensor(np.concatenate(x)) for x in (scores, agree))))


def with_gamma(model: ModelFile, footage: SiteFootage, parameters: Parameters) -> ModelFile:
    """It never falls: a model can agree with itself and be wrong, most of all on unknown things."""
    pictures = [frame.rgb for frame in evenly(footage.frames, _GAMMA_FRAMES)]
    gamma = footage_gamma(SharedSegmenter.open(model, parameters.backend), pictures)
    if gamma <= model.info.gamma:
        return model
    origin = {"gamma_from": "the agreement of two views of the site's footage"}
    return model.changed(gamma=gamma, training=model.info.training | origin)


def present_odd(model: ModelFile) -> Calibration | None:
    """Whatever its ignore mask was, since no place depends on that."""
    with suppress(InputError, KeyError):
        fitted_with = (model.info.calibration or {})["fitted_with"]
        return Calibration.of(model, fitted_with["ignore mask"])
    return None


def with_odd(
    model: ModelFile,
    old: ModelFile,
    footage: SiteFootage,
    parameters: Parameters,
    minutes_to_replace: float,
) -> tuple[ModelFile, str]:
    """The calibrated model, and a sentence on what was done to the ODD."""
    settings, present, minutes = parameters.monitor, present_odd(old), footage.seconds / 60
    is_plenty = minutes >= minutes_to_replace and len(footage.frames) >= _LEAST_TO_REPLACE
    chosen = evenly(footage.frames, _REPLACING_FRAMES if is_plenty else _WIDENING_FRAMES)
    segmenter = SharedSegmenter.open(model, parameters.backend)
    meter = FrameMeter(settings, read_ignore_mask(settings.ignore_mask))
    frames = ((frame.index, frame.rgb, 0.0) for frame in chosen)
    measured = measure_footage(frames, segmenter, meter, settings, "the adapted site")
    measured = replace(measured, is_continuous=False)
    seen, history = usable(measured, settings.min_expected_accuracy), history_of(old)
    if present and not len(seen.distinct):
        calibration = present
        said = "The ODD was left as it was, because the new model is lost on all of the footage."
    elif present and not is_plenty:
        calibration = widen(present, seen, settings)
        said = (
            f"The old model's ODD was widened by this site: {minutes:.1f} minutes of footage "
            "show too little of it to replace that ODD."
        )
    else:
        aim = Aim(settings, settings.min_expected_accuracy)
        calibration, history = calibrate_on([measured], aim)[0], []
        why = "" if present else ", because the old model has none for this input size"
        said = f"The ODD was replaced by that of these {minutes:.1f} minutes of footage{why}."
    detects = alarming_severities(calibration, [seen], segmenter, meter, settings)
    calibration = replace(calibration, report=calibration.report | {"detects": detects})
    return with_history(calibration.stored_in(model, meter.mask_sha256), history), said
