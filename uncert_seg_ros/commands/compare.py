"""`uncert-seg compare`: check a new model's replays against an old one's."""

import argparse
from argparse import Namespace
from pathlib import Path

from uncert_seg_ros.commands import arguments
from uncert_seg_ros.comparison.default_gates import DEFAULT_GATES
from uncert_seg_ros.comparison.page import write_comparison
from uncert_seg_ros.comparison.release_check import check_release
from uncert_seg_ros.comparison.text import release_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD", help="replay's --out: a drive or a fleet")
    parser.add_argument("new", type=Path, metavar="NEW", help="the same, with the new model")
    parser.add_argument("--out", type=Path, help="a folder for a page and for comparison.json")
    arguments.overwrite_option(parser)
    parser.add_argument(
        "--fail-on",
        nargs="+",
        action="extend",
        default=[],
        metavar="GATE",
        help="more gates, such as 'iou.*.change<-0.05' 'alarms_lost>0'",
    )
    parser.add_argument(
        "--skip-gate",
        action="append",
        default=[],
        choices=list(DEFAULT_GATES),
        help="turn one default gate off",
    )
    parser.add_argument("--no-default-gates", action="store_true", help="turn all of them off")
    parser.add_argument("--all-figures", action="store_true", help="also print unchanged figures")


def run(args: Namespace) -> int:
    skipped = DEFAULT_GATES if args.no_default_gates else args.skip_gate
    check = check_release(args.old, args.new, args.fail_on, skipped)
    page = args.out and write_comparison(args.out, check, args.overwrite)
    print(*filter(None, [release_text(check, args.all_figures), page]), sep="\n\n")
    return int(not check.passed)
