"""`uncert-seg calibrate`: a new model file, fitted to the user's own drives."""

import argparse
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path

from uncert_seg_ros.calibration.history import (
    steps_to_repeat,
)
from uncert_seg_ros.calibration.steps import (
    READING_OPTIONS,
    CalibrateOptions,
    CalibrationRun,
    repeated,
)
from uncert_seg_ros.calibration.wording import describe_calibration, describe_miss_rate
from uncert_seg_ros.commands import arguments
from uncert_seg_ros.perception.model_file import DEFAULT_MODEL, ModelFile
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.recordings.stretch import Stretch
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import shipped
from uncert_seg_ros.support.ownership import owned_file


def _weights(path: Path) -> str | None:
    try:
        return ModelFile.read(path).weights_sha256
    except InputError:
        return None


def _check_out(out: Path, model: Path | None) -> None:
    source = model or shipped(DEFAULT_MODEL)
    if out.resolve() == source.resolve():
        raise InputError("--out is the model that is being calibrated: name a new file")
    if out.suffix != ".onnx" or out.is_dir():
        raise InputError(f"--out must name an .onnx file, not {out}")
    if not model and _weights(out) not in (None, _weights(source)):
        raise InputError(
            f"{out} holds weights of its own, which the shipped ones would replace: "
            f"give --model {out} and a new --out"
        )


def _written(out: Path, options: ReplayOptions, make: Callable[[], ModelFile]) -> ModelFile:
    named = Parameters.of(options.parameters).node.model
    source = Path(named).expanduser() if named else None
    _check_out(out, source)

    with owned_file(out, "calibrate", options.overwrite) as draft:
        model = make()
        model.write(draft)
    return model


def calibrate(
    paths: Sequence[Path], out: Path, options: ReplayOptions, wanted: CalibrateOptions
) -> ModelFile:
    model = Parameters.of(options.parameters).node.model
    if wanted.add and not model and out.exists() and not options.overwrite:
        raise InputError(
            f"--add without --model widens the shipped calibration, and would replace {out}: "
            f"give --model {out} and a new --out, or --overwrite"
        )
    if bool(wanted.precision or wanted.miss_rate) != bool(options.labels):
        raise InputError("--precision and --miss-rate need --labels, and --labels one of them")
    if wanted.add and (wanted.precision or wanted.certain_share):
        raise InputError("--add keeps the calibration, which a new γ would void: use one of them")
    return _written(
        out, options, lambda: CalibrationRun(ModelFile.read(model), paths, options, wanted)()
    )


def calibrate_like(
    old: Path, out: Path, options: ReplayOptions, footage: Path | None = None
) -> ModelFile:
    if out.resolve() == old.expanduser().resolve():
        raise InputError("--out is the file that --like repeats: name a new file")
    steps = steps_to_repeat(old)
    return _written(out, options, lambda: repeated(steps, options, footage))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="*", type=Path, metavar="INPUT", help=arguments.INPUT_HELP)
    parser.add_argument("--out", type=Path, required=True, help="the new model file")
    arguments.overwrite_option(parser)
    arguments.input_options(parser)
    arguments.model_options(parser)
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
    parser.add_argument(
        "--miss-rate", type=share, help="the share of obstacles that may be missed; needs --labels"
    )
    parser.add_argument(
        "--like", type=Path, metavar="OLD.onnx", help="repeat that file's calibration for --model"
    )
    parser.add_argument(
        "--footage", type=Path, metavar="FOLDER", help="for --like: where its inputs are now"
    )


def run(args: Namespace) -> None:
    options, stretch = arguments.given_options(args), Stretch(args.start, args.end)
    wanted = CalibrateOptions(
        args.false_alarms_per_hour,
        args.add,
        stretch,
        args.certain_share,
        args.precision,
        tuple(args.must_alarm),
        args.miss_rate,
    )
    if args.like:
        is_read_anew = any(
            getattr(options, n) != getattr(ReplayOptions(), n) for n in READING_OPTIONS
        )
        if args.inputs or wanted != CalibrateOptions() or is_read_anew:
            raise InputError(
                "--like takes its inputs and their flags from the old file: leave them out, "
                "and name the folder of moved footage with --footage"
            )
        model = calibrate_like(args.like, args.out, options, args.footage)
    elif not args.inputs or args.footage:
        raise InputError("give drives as INPUT, or --like OLD.onnx; --footage needs --like")
    else:
        model = calibrate(args.inputs, args.out, options, wanted)
    stored = model.info.calibration
    assert stored is not None
    lines = describe_calibration(stored["report"]), describe_miss_rate(stored)
    print(*filter(None, lines), f"γ = {model.info.gamma:.4f}", args.out, sep="\n")
