"""`uncert-seg play`: publish a recording as a camera."""

import argparse
from argparse import Namespace
from pathlib import Path

from uncert_seg_ros.commands import arguments
from uncert_seg_ros.ros.tools.environment import require_ros


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help=arguments.INPUT_HELP)
    arguments.input_options(parser)
    parser.add_argument("--to", default="/camera/image_raw", help="the topic to publish")
    parser.add_argument("--loop", action="store_true")
    lens = parser.add_mutually_exclusive_group()
    lens.add_argument(
        "--camera-info", help="the bag's topic to publish with it (default: beside the image's)"
    )
    lens.add_argument(
        "--camera-fov",
        type=arguments.between(float, 0.01, 3.0),
        default=0.0,
        help="publish the camera_info of an ideal lens this wide, in radians",
    )


def run(args: Namespace) -> None:
    recording = arguments.given_options(args).open(args.input)
    require_ros()
    from uncert_seg_ros.ros.tools.player import play as publish

    publish(recording, args.to, args.loop, args.camera_info, args.camera_fov)
