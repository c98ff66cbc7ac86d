"""`uncert-seg play`: publish a recording as a camera, with a bag's odometry and mount."""

import argparse
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from uncert_seg_ros.commands import arguments
from uncert_seg_ros.ros.tools.environment import require_ros


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help=arguments.INPUT_HELP)
    arguments.input_options(parser)
    parser.add_argument("--to", default="/camera/image_raw", help="the topic to publish")
    parser.add_argument("--odom", help="the bag's odometry (default: its only one), or none")
    parser.add_argument("--odom-to", default="/odom", help="the topic to publish it on")
    parser.add_argument("--tf-to", default="/tf_static", help="the topic for the bag's mount")
    parser.add_argument("--loop", action="store_true", help="play it again and again")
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
    options = replace(arguments.given_options(args), cmd_vel="none")
    recording = options.open(args.input)
    require_ros()
    from uncert_seg_ros.ros.tools.player import Targets, play

    play(recording, options, Targets(args.to, args.odom_to, args.tf_to), args.loop, args.camera_fov)
