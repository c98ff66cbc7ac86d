"""`uncert-seg calibrate`: a new model file, fitted to the user's own drives."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uncert_seg_ros.errors import InputError, one_line
from uncert_seg_ros.files import shipped
from uncert_seg_ros.metrics.score_bins import BINS
from uncert_seg_ros.metrics.tally import PixelCounter
from uncert_seg_ros.metrics.thresholds import gamma_for_precision, gamma_for_share
from uncert_seg_ros.odd.calibration import Calibration
from uncert_seg_ros.odd.fitting import fit_calibration, widen
from uncert_seg_ros.odd.footage import Footage, measure_footage
from uncert_seg_ros.odd.frame_statistics import FrameMeter, read_ignore_mask
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.model_file import DEFAULT_MODEL, ModelFile
from uncert_seg_ros.perception.scaling import scale_nearest
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.recordings.recording import Frame, Recording
from uncert_seg_ros.replay import labels as ground_truth
from uncert_seg_ros.replay.drive import ReplayOptions, open_segmenter
from uncert_seg_ros.replay.judging import timed_frames

log = logging.getLogger(__name__)
_LONGEST_STEP = 2.0  # a gap in a recording is not time spent without an alarm


@dataclass(frozen=True)
class CalibrateOptions:
    budget: float = 1.0
    add: bool = False
    start: float = 0.0
    end: float = math.inf
    certain_share: float | None = None
    precision: float | None = None


def _readable(
    recording: Recording, wanted: CalibrateOptions
) -> Iterator[tuple[int, Frame, np.ndarray, float]]:
    last, faults = None, []
    for index, time, frame in timed_frames(recording):
        if time > wanted.end:
            break
        if time >= wanted.start:
            try:
                rgb = frame.read()
            except InputError as error:
                faults.append(one_line(error))
                continue
            yield index, frame, rgb, 0.0 if last is None else min(time - last, _LONGEST_STEP)
            last = time
    if last is None:
        cause = faults[0] if faults else "none lies between --start and --end"
        raise InputError(f"{recording.name} has no usable frame: {cause}")
    if faults:
        log.warning(
            "%s: %d unreadable frames left out (%s)", recording.name, len(faults), faults[0]
        )
    for note in recording.notes:
        log.warning("%s: %s", recording.name, note)


def _with_gamma(
    paths: Sequence[Path],
    segmenter: Segmenter,
    meter: FrameMeter,
    options: ReplayOptions,
    wanted: CalibrateOptions,
) -> ModelFile:
    info, histogram = segmenter.model.info, np.zeros((2, BINS), np.int64)
    count = PixelCounter(len(info.class_names), info.score_kind, info.gamma)
    coding = ground_truth.read_label_map(options.label_map, info.class_names)
    for path in paths:
        recording = options.open(path)
        labels = options.labels and ground_truth.open_labels(
            options.labels, path, recording, coding
        )
        for index, frame, rgb, _ in _readable(recording, wanted):
            if not labels:
                found = segmenter(rgb)
                truth, predicted, score = (
                    found.coarse_labels,
                    found.coarse_labels,
                    found.coarse_score,
                )
            elif (known := labels(index, frame)) is not None:
                ground_truth.check_same_size(known, rgb, frame.name or str(index))
                found = segmenter(rgb)
                truth, predicted, score = known, found.labels, found.score
            else:
                continue
            if meter.ignored is not None:
                ignored = scale_nearest(meter.ignored, (truth.shape[0], truth.shape[1]))
                truth = np.where(ignored, VOID_ID, truth)
            histogram += count(truth, predicted, score).histogram
    if not histogram.any():
        raise InputError(ground_truth.NO_MATCH)
    if wanted.precision is not None:
        gamma = gamma_for_precision(histogram, info.score_kind, wanted.precision)
        origin = f"a wanted precision of {wanted.precision}"
    else:
        gamma = gamma_for_share(histogram, info.score_kind, wanted.certain_share or 0)
        origin = f"a wanted certain share of {wanted.certain_share}"
    low, high = (gamma_for_share(histogram, info.score_kind, s) for s in (0.9995, 0.0005))
    score_range = min(low, info.score_range[0]), max(high, info.score_range[1])
    training = info.training | {"gamma_from": origin}
    return segmenter.model.changed(gamma=gamma, score_range=score_range, training=training)


def _check(out: Path, model: str, options: ReplayOptions, wanted: CalibrateOptions) -> None:
    if out.resolve() == (Path(model).expanduser() if model else shipped(DEFAULT_MODEL)).resolve():
        raise InputError("--out is the model that is being calibrated: name a new file")
    if out.suffix != ".onnx" or out.is_dir():
        raise InputError(f"--out must name an .onnx file, not {out}")
    if (wanted.precision is None) != (options.labels is None):
        raise InputError("--precision and --labels go together")
    if wanted.add and (wanted.precision or wanted.certain_share):
        raise InputError("--add keeps the calibration, which a new γ would void: use one of them")


def calibrate(
    paths: Sequence[Path], out: Path, options: ReplayOptions, wanted: CalibrateOptions
) -> ModelFile:
    parameters = Parameters.of(options.parameters)
    _check(out, parameters.node.model, options, wanted)
    recordings = [options.open(path) for path in paths]
    segmenter, settings = open_segmenter(parameters), parameters.monitor
    meter = FrameMeter(settings, read_ignore_mask(settings.ignore_mask))
    if wanted.precision or wanted.certain_share:
        segmenter.model = _with_gamma(paths, segmenter, meter, options, wanted)

    def footage(recording: Recording) -> Footage:
        frames = ((rgb, elapsed) for _, _, rgb, elapsed in _readable(recording, wanted))
        return measure_footage(frames, segmenter, meter)

    if wanted.add:
        calibration = Calibration.of(segmenter.model, meter.mask_sha256)
        for recording in recordings:
            calibration = widen(calibration, footage(recording))
    else:
        calibration = fit_calibration(list(map(footage, recordings)), wanted.budget, settings)
    names = [*calibration.report.get("inputs", []), *(recording.name for recording in recordings)]
    calibration.report["inputs"] = names
    model = calibration.stored_in(segmenter.model, meter.mask_sha256)
    model.write(out)
    return model
