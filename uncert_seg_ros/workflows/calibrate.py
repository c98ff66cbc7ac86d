"""`uncert-seg calibrate`: a new model file, fitted to the user's own drives."""

import argparse
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from uncert_seg_ros import arguments
from uncert_seg_ros.calibration.fitting import fit_calibration, refuse_silence, widen
from uncert_seg_ros.calibration.footage import Footage, measure_footage
from uncert_seg_ros.calibration.screening import (
    left_out_report,
    without_lost_frames,
    without_outlying_frames,
)
from uncert_seg_ros.calibration.sensitivity import alarming_severities
from uncert_seg_ros.calibration.wording import describe_calibration
from uncert_seg_ros.errors import InputError
from uncert_seg_ros.files import shipped
from uncert_seg_ros.metrics.score_bins import BINS
from uncert_seg_ros.metrics.tally import PixelCounter
from uncert_seg_ros.metrics.thresholds import gamma_for_precision, gamma_for_share
from uncert_seg_ros.odd.calibration import Calibration
from uncert_seg_ros.odd.frame_statistics import FrameMeter, read_ignore_mask
from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.ownership import owned_file
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.model_file import DEFAULT_MODEL, ModelFile, is_first_release_model
from uncert_seg_ros.perception.scaling import scale_nearest
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.recordings.recording import Recording
from uncert_seg_ros.replay.labels import NO_MATCH
from uncert_seg_ros.replay.options import ReplayOptions, open_segmenter
from uncert_seg_ros.replay.stretch import Stretch


@dataclass(frozen=True)
class CalibrateOptions:
    budget: float = 1.0
    add: bool = False
    stretch: Stretch = field(default_factory=Stretch)
    certain_share: float | None = None
    precision: float | None = None
    must_alarm: Sequence[Path] = ()


def _scored(
    recording: Recording, segmenter: Segmenter, options: ReplayOptions, stretch: Stretch
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Truth, labels and score. Without --labels, the labels stand in for the truth."""
    if labels := options.open_labels(recording, segmenter.model.info.class_names):
        for rgb, truth in stretch.labelled(recording, labels):
            yield truth, (found := segmenter(rgb)).labels, found.score
        return
    for _, _, rgb, _ in stretch.frames(recording):
        yield (found := segmenter(rgb)).coarse_labels, found.coarse_labels, found.coarse_score


def _with_gamma(
    paths: Sequence[Path],
    segmenter: Segmenter,
    meter: FrameMeter,
    options: ReplayOptions,
    wanted: CalibrateOptions,
) -> ModelFile:
    info, histogram = segmenter.model.info, np.zeros((2, BINS), np.int64)
    count = PixelCounter(len(info.class_names), info.score_kind, info.gamma)
    for path in paths:
        for truth, labels, score in _scored(options.open(path), segmenter, options, wanted.stretch):
            if meter.ignored is not None:
                ignored = scale_nearest(meter.ignored, (truth.shape[0], truth.shape[1]))
                truth = np.where(ignored, VOID_ID, truth)
            histogram += count(truth, labels, score).histogram
    if not histogram.any():
        raise InputError(NO_MATCH)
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
    if wanted.add and not model and out.exists() and not options.overwrite:
        raise InputError(
            f"--add without --model widens the shipped calibration, and would replace {out}: "
            f"give --model {out} and a new --out, or --overwrite"
        )
    if (wanted.precision is None) != (options.labels is None):
        raise InputError("--precision and --labels go together")
    if wanted.add and (wanted.precision or wanted.certain_share):
        raise InputError("--add keeps the calibration, which a new γ would void: use one of them")


def _calibrated(
    paths: Sequence[Path], options: ReplayOptions, wanted: CalibrateOptions
) -> ModelFile:
    parameters = Parameters.of(options.parameters)
    recordings, alarming = (list(map(options.open, x)) for x in (paths, wanted.must_alarm))
    segmenter, settings = open_segmenter(parameters), parameters.monitor
    meter = FrameMeter(settings, read_ignore_mask(settings.ignore_mask))
    if wanted.precision or wanted.certain_share:
        segmenter.model = _with_gamma(paths, segmenter, meter, options, wanted)
    earlier = Calibration.of(segmenter.model, meter.mask_sha256) if wanted.add else None

    def footage(recording: Recording, stretch: Stretch) -> Footage:
        frames = ((index, rgb, elapsed) for index, _, rgb, elapsed in stretch.frames(recording))
        return measure_footage(frames, segmenter, meter, settings, recording.name)

    floor = settings.min_expected_accuracy
    drives = [without_lost_frames(footage(r, wanted.stretch), floor) for r in recordings]
    must_alarm = [footage(recording, Stretch()) for recording in alarming]
    if calibration := earlier:
        for drive in drives:
            if not len(drive.distinct):
                raise InputError(f"{drive.name} has nothing to add: its frames are blank or lost")
            calibration = widen(calibration, drive, settings)
        refuse_silence(calibration, must_alarm, settings)
    else:
        drives = without_outlying_frames(drives)
        calibration = fit_calibration(drives, wanted.budget, settings, must_alarm=must_alarm)
    # The other sizes' calibrations are the old ODD, which must not pass for this one.
    model = segmenter.model.changed(other_sizes=None)
    watch = OddWatch(calibration.stored_in(model, meter.mask_sha256), settings)
    calibration.report.update(
        inputs=[*calibration.report.get("inputs", []), *(drive.name for drive in drives)],
        left_out=left_out_report(drives),
        detects=alarming_severities(drives, segmenter, watch),
        corridor_blob=calibration.limits.get("corridor_blob", 1.0),
        must_alarm=[drive.name for drive in must_alarm],
    )
    return calibration.stored_in(model, meter.mask_sha256)


def calibrate(
    paths: Sequence[Path], out: Path, options: ReplayOptions, wanted: CalibrateOptions
) -> ModelFile:
    _check(out, Parameters.of(options.parameters).node.model, options, wanted)
    with owned_file(out, "calibrate", options.overwrite, is_first_release_model) as draft:
        model = _calibrated(paths, options, wanted)
        model.write(draft)
    return model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.drives_in(parser, "the new model file")
    arguments.label_options(parser)
    share = arguments.between(float, 0.001, 0.999)
    parser.add_argument(
        "--false-alarms-per-hour", type=arguments.between(float, 1e-4, 3600), default=1.0
    )
    parser.add_argument("--add", action="store_true", help="widen the model's ODD by the input")
    parser.add_argument(
        "--must-alarm",
        nargs="+",
        action="extend",
        type=Path,
        default=[],
        metavar="INPUT",
        help="footage from outside the ODD",
    )
    arguments.stretch_options(parser)
    gamma = parser.add_mutually_exclusive_group()
    gamma.add_argument("--certain-share", type=share, help="set γ to leave this share certain")
    gamma.add_argument("--precision", type=share, help="set γ for this accuracy; needs --labels")


def run(args: Namespace) -> None:
    wanted = CalibrateOptions(
        args.false_alarms_per_hour,
        args.add,
        Stretch(args.start, args.end),
        args.certain_share,
        args.precision,
        args.must_alarm,
    )
    info = calibrate(args.inputs, args.out, arguments.given_options(args), wanted).info
    assert info.calibration is not None
    print(
        describe_calibration(info.calibration["report"]),
        f"γ = {info.gamma:.4f}",
        args.out,
        sep="\n",
    )
