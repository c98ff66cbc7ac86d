"""Write a run as a model file, calibrated on its held-out source images."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from training.deployment.exporting import ExportOptions, export
from training.engine.console import configure_logging
from uncert_seg_ros.calibration.fitting import LEAST_MARGIN
from uncert_seg_ros.commands.describe import describe_model
from uncert_seg_ros.support.errors import exit_status


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m training.export", description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="a run; several make an ensemble")
    parser.add_argument("--out", type=Path, required=True, help="the .onnx file")
    parser.add_argument("--fp16", action="store_true", help="write a mixed-precision graph")
    parser.add_argument(
        "--dropout-samples", type=int, default=0, metavar="M", help="MC dropout with M fixed masks"
    )
    parser.add_argument("--onnx-only", action="store_true", help="write no .pt2 file beside it")
    parser.add_argument(
        "--precision", type=float, help="set γ for this accuracy of the certain held-out pixels"
    )
    parser.add_argument(
        "--score", choices=("prototypes", "softmax"), help="default: the better one"
    )
    parser.add_argument(
        "--input-size",
        nargs="+",
        type=int,
        default=[],
        help="each is calibrated; the first is the default",
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="also replace changed and other files"
    )
    parser.add_argument(
        "--margin", type=float, default=LEAST_MARGIN, help="the ODD's least, in spreads"
    )
    parser.add_argument(
        "--unknown-things",
        nargs="+",
        default=[],
        metavar="SET",
        help="calibrate the chance of an unknown thing on these, such as anomaly/road_anomaly21",
    )
    args = parser.parse_args(argv)
    if not 0 <= args.margin <= 10:
        parser.error("--margin must be from 0 to 10")
    if args.precision is not None and not 0 < args.precision < 1:
        parser.error("--precision must lie between 0 and 1")
    if args.dropout_samples < 0:
        parser.error("--dropout-samples must be positive")

    def command() -> None:
        configure_logging()
        wanted = ExportOptions(
            args.fp16,
            args.dropout_samples,
            not args.onnx_only,
            args.precision,
            args.score,
            args.input_size,
            args.overwrite,
            args.margin,
            args.unknown_things,
        )
        print(describe_model(export(args.runs, args.out, wanted)))

    return exit_status(command)


if __name__ == "__main__":
    sys.exit(main())
