"""`uncert-seg replay`: segment every frame of a recording, and report on it."""

import argparse
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from uncert_seg_ros.commands import arguments
from uncert_seg_ros.comparison.gates import DriveGates
from uncert_seg_ros.metrics.tally import VOID_WORDS
from uncert_seg_ros.recordings.incidents import each_drive
from uncert_seg_ros.replay import drive as replaying
from uncert_seg_ros.replay import fleet
from uncert_seg_ros.replay.figures import EXIT_FIGURES
from uncert_seg_ros.report.drive_page import PAGES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.drives_in(parser, "the folder of results")
    arguments.label_options(parser)
    parser.add_argument(
        "--void", choices=list(VOID_WORDS), default="left_out", help="how unlabelled pixels count"
    )
    parser.add_argument("--exits", type=Path, help="CSV of the true exits: start, end")
    parser.add_argument("--video", action="store_true", help="write overlay.webm")
    parser.add_argument(
        "--masks", action="store_true", help="write labels, masks and chances as PNG"
    )
    parser.add_argument("--bag", action="store_true", help="write a bag of the node's topics")
    arguments.stretch_options(parser)
    arguments.sensor_options(parser)
    parser.add_argument(
        "--fail-on", nargs="+", action="extend", default=[], metavar="GATE", help="e.g. 'miou<0.5'"
    )
    arguments.driving_options(parser)
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--jobs", type=arguments.between(int, 1, 1024), default=1, help="drives at a time"
    )
    where.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster")


def _print_drive(name: str, drive: dict[str, Any]) -> None:
    figures, notes = drive["figures"], drive["notes"]
    if figures is None:
        print(f"error: {name}: {'; '.join(notes)}", file=sys.stderr)
        return
    inside = f"{figures['in_odd_share']:.0%} in the ODD"
    stops = f", {figures['stops']} stop(s)" if "stops" in figures else ""
    print(f"{name}: {figures['frames']} frames, {inside}, {figures['alarms']} alarm(s){stops}")
    print(f"  {drive['verdict']['text']}")
    shown = ("accuracy", "miou", "auroc", "certain_accuracy", "mean_speed_limit", *EXIT_FIGURES)
    if scores := [f"{key} {figures[key]:.3g}" for key in shown if figures.get(key) is not None]:
        print(f"  {', '.join(scores)}")
    for note in notes:
        print(f"  note: {note}")


def run(args: Namespace) -> int:
    options = arguments.given_options(args)
    gates = DriveGates(args.fail_on, bool(args.labels), bool(args.exits))
    paths = each_drive(args.inputs)
    if paths != [args.inputs[0].expanduser()] or args.scheduler:
        drives = fleet.replay_many(paths, args.out, options, args.jobs, args.scheduler, PAGES)
        page = "index.html"
    else:
        summary = replaying.replay(paths[0], args.out, options, pages=PAGES)
        drives, page = [summary | {"title": summary["input"]}], "report.html"
    failed_gates = False
    for drive in drives:
        name = drive["title"] + " (done before)" * drive.get("skipped", False)
        _print_drive(name, drive)
        for failure in gates.failures(drive) if drive["figures"] else ():
            print(f"FAILED {drive['title']}: {failure}")
            failed_gates = True
    if args.labels:
        print(VOID_WORDS[args.void])
    print(args.out / page)
    return 2 if any(drive["figures"] is None for drive in drives) else int(failed_gates)
