"""Score a run or a model file. A run's own softmax is printed beside it."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from training.comparison.scoring import as_table, evaluate
from training.engine.console import configure_logging
from uncert_seg_ros.metrics.tally import VOID_WORDS
from uncert_seg_ros.support.errors import exit_status
from uncert_seg_ros.support.files import write_json


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m training.evaluate", description=__doc__)
    parser.add_argument("run", type=Path, help="a run's folder, a checkpoint or an .onnx file")
    parser.add_argument("--sets", nargs="+", default=[], help="default: the recipe's held_out")
    parser.add_argument(
        "--void", choices=list(VOID_WORDS), default="left_out", help="how void pixels count"
    )
    parser.add_argument("--input-size", type=int, help="the shorter side (default: the model's)")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    args = parser.parse_args(argv)

    def command() -> None:
        configure_logging()
        report = evaluate(args.run, args.sets, args.void, args.input_size)
        print(as_table(report["results"]), VOID_WORDS[args.void], sep="\n")
        if report["collapse"]:
            print(f"warning: the run collapsed ({report['collapse']}), whatever its AUROC")
        if args.json:
            write_json(args.json, report)

    return exit_status(command)


if __name__ == "__main__":
    sys.exit(main())
