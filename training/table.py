"""Train and score every method and baseline of a plan. Running it again resumes it."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from training.comparison.plan import make_table
from training.comparison.plan_schema import load_plans
from training.engine.console import configure_logging
from uncert_seg_ros.support.errors import exit_status


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m training.table", description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="for every recipe")
    parser.add_argument(
        "--plan", default="protocol", help="a YAML file, or a name in config/tables"
    )
    parser.add_argument("--out", type=Path, default=Path("runs/table"), help="runs and tables")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, on a core each")
    parser.add_argument("--minutes", type=float, help="stop then, and report the finished rows")
    args = parser.parse_intermixed_args(argv)

    def command() -> None:
        configure_logging()
        make_table(load_plans(args.plan), args.out, args.overrides, args.jobs, args.minutes)

    return exit_status(command)


if __name__ == "__main__":
    sys.exit(main())
