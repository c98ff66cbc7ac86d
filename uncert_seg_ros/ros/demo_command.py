"""`uncert-seg demo`: run the node on a rendered drive, or on your recording."""

import argparse
from argparse import Namespace
from pathlib import Path

from uncert_seg_ros import arguments
from uncert_seg_ros.ownership import owned_file
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.ros.environment import ros_is_available
from uncert_seg_ros.synthetic.rendered_drive import drive_into_fog
from uncert_seg_ros.workflows import demo as demonstration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", nargs="?", type=Path, metavar="INPUT", help=arguments.INPUT_HELP)
    arguments.input_options(parser)
    parser.add_argument("--model", help="a model file (default: the shipped one)")
    parser.add_argument("--out", type=Path, default=Path("out/demo.gif"), help="the animation")
    arguments.size_option(parser)
    arguments.overwrite_option(parser)


def run(args: Namespace) -> None:
    recording = arguments.given_options(args).open(args.input) if args.input else drive_into_fog()
    parameters = Parameters.of(arguments.given_parameters(args))
    animation = demonstration.Animation(parameters.node.read_model().info, args.out)
    with owned_file(args.out, "demo", args.overwrite, demonstration.is_first_release_demo) as draft:
        if ros_is_available():
            from uncert_seg_ros.ros.demo import run_over_dds

            run_over_dds(recording, parameters.node, animation.add, demonstration.print_state)
        else:
            print(
                "ROS 2 is not available here, so the same drive goes through replay, without DDS."
            )
            demonstration.run_through_replay(recording, parameters, animation)
        animation.save(draft)
    print(args.out)
