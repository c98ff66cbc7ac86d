"""`uncert-seg compare`: set two replays side by side."""

import argparse
from argparse import Namespace
from pathlib import Path

from uncert_seg_ros.replay import results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", nargs=2, type=Path, metavar="DIR", help="a replay's folder")


def run(args: Namespace) -> None:
    print(results.compare(*args.results))
