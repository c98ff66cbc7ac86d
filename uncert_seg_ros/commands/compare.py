"""`uncert-seg compare`: check a new model's replays against an old one's."""

import argparse
from argparse import Namespace
from pathlib import Path

from uncert_seg_ros.commands import arguments
from uncert_seg_ros.comparison.gates import Gate
from uncert_seg_ros.comparison.page import PAGE_FILE, write_comparison
from uncert_seg_ros.comparison.release_check import Comparison
from uncert_seg_ros.comparison.text import comparison_text
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.ownership import owned_folder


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
        help="e.g. 'iou.*.change<-0.05' 'people_missed.change>0' 'alarms_lost>0'",
    )


def _check_out(out: Path, results: tuple[Path, Path]) -> None:
    for result in map(Path.resolve, results):
        folder = result if result.is_dir() else result.parent
        if out.resolve() in (folder, *folder.parents) or result in out.resolve().parents:
            raise InputError(f"--out {out} holds a result, or lies in one: name another folder")


def run(args: Namespace) -> int:
    gates = [Gate.parse(text) for text in args.fail_on]
    comparison = Comparison.read(args.old, args.new)
    failures = comparison.failures(gates)
    if args.out:
        _check_out(args.out, comparison.paths)
        with owned_folder(args.out, "compare", args.overwrite) as draft:
            write_comparison(draft, args.out, comparison, args.fail_on, failures)
    print(comparison_text(comparison, failures))
    if gates and not failures:
        print("Every gate passed.")
    if args.out:
        print(args.out / PAGE_FILE)
    return int(bool(failures))
