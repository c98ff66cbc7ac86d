"""`uncert-seg calibrate`: a new model file, fitted to the user's own drives."""

import argparse
from argparse import Namespace
from pathlib import Path

from uncert_seg_ros.calibration.history import history_of, steps_to_repeat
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


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="*", type=Path, metavar="INPUT", help=arguments.INPUT_HELP)
    parser.add_argument("--out", type=Path, required=True, help="the new model file")
    arguments.overwrite_option(parser)
    arguments.input_options(parser)
    arguments.model_options(parser)
    arguments.label_options(parser)
    share, rate = arguments.between(float, 0.001, 0.999), arguments.between(float, 1e-4, 3600)
    parser.add_argument(
        "--false-alarms-per-hour", type=rate, default=1.0, help="the budget (default 1)"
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


def _check_flags(args: Namespace, options: ReplayOptions, wanted: CalibrateOptions) -> None:
    if args.like:
        is_read_anew = any(
            getattr(options, n) != getattr(ReplayOptions, n) for n in READING_OPTIONS
        )
        if args.inputs or wanted != CalibrateOptions() or is_read_anew:
            raise InputError(
                "--like takes its inputs and their flags from the old file: leave them out, "
                "and name the folder of moved footage with --footage"
            )
    elif not args.inputs or args.footage:
        raise InputError("give drives as INPUT, or --like OLD.onnx; --footage needs --like")
    if bool(wanted.precision or wanted.miss_rate) != bool(options.labels):
        raise InputError("--precision and --miss-rate need --labels, and --labels one of them")
    if wanted.add and (wanted.precision or wanted.certain_share):
        raise InputError("--add keeps the calibration, which a new γ would void: use one of them")


def _other_weights(args: Namespace) -> ModelFile | None:
    """What a forgotten --model would destroy. No file says whether its weights once shipped."""
    try:
        there = ModelFile.read(args.out)
    except InputError:
        return None
    is_other = there.weights_sha256 != ModelFile.read().weights_sha256
    is_export = there.info.calibration is None or history_of(there) == []
    if (is_other and is_export) or ((is_other or args.add) and not args.overwrite):
        raise InputError(
            f"without --model, the shipped model would replace {args.out}: give --model {args.out} "
            "and a new --out" + ", or --overwrite" * (not is_export)
        )
    return there if is_other else None


def run(args: Namespace) -> None:
    options, out = arguments.given_options(args), args.out
    wanted = CalibrateOptions(
        args.false_alarms_per_hour,
        args.add,
        Stretch(args.start, args.end),
        args.certain_share,
        args.precision,
        tuple(args.must_alarm),
        args.miss_rate,
    )
    _check_flags(args, options, wanted)
    named = Parameters.of(options.parameters).node.model
    read = filter(None, [named or shipped(DEFAULT_MODEL), args.like])
    if out.suffix != ".onnx" or out.resolve() in (Path(x).expanduser().resolve() for x in read):
        raise InputError(f"--out must name a new file that ends in .onnx, not {out}")
    other = None if named else _other_weights(args)
    with owned_file(out, "calibrate", options.overwrite) as draft:
        if args.like:
            model = repeated(steps_to_repeat(args.like), options, args.footage)
        else:
            model = CalibrationRun(ModelFile.read(named), args.inputs, options, wanted)()
        model.write(draft)
        if other:
            other.write(kept := out.with_suffix(f".{other.sha256[:8]}.onnx"))
            print(f"{out} held other weights than the shipped ones, so it is kept as {kept}")
    stored = model.info.calibration or {}
    lines = describe_calibration(stored["report"]), describe_miss_rate(stored)
    print(*filter(None, lines), f"γ = {model.info.gamma:.4f}", out, sep="\n")
