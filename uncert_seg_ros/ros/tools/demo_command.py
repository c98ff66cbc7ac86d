"""`uncert-seg demo`: the node drives a rendered street, or watches your recording."""

import argparse
from argparse import Namespace
from pathlib import Path

from uncert_seg_ros.commands import arguments
from uncert_seg_ros.commands import demo as demonstration
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.ros.tools.environment import ros_is_available
from uncert_seg_ros.support.ownership import owned_file
from uncert_seg_ros.synthetic.hard_scenes import demo_scene
from uncert_seg_ros.synthetic.scene_parameters import scene_parameters


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", nargs="?", type=Path, metavar="INPUT", help=arguments.INPUT_HELP)
    arguments.input_options(parser)
    parser.add_argument("--model", help="a model file (default: the shipped one)")
    parser.add_argument("--out", type=Path, default=Path("out/demo.gif"), help="the animation")
    arguments.size_option(parser)
    arguments.overwrite_option(parser)


def run(args: Namespace) -> None:
    recording = arguments.given_options(args).open(args.input) if args.input else None
    given = arguments.given_parameters(args)
    given = given if recording else scene_parameters(demo_scene(), given)
    parameters, show = Parameters.of(given), demonstration.Show(args.out)
    parameters.node.read_model()  # refused here, and not in the node's process
    with owned_file(args.out, "demo", args.overwrite) as draft:
        if ros_is_available():
            from uncert_seg_ros.ros.tools.demo import run_over_dds

            run_over_dds(recording, given, show)
        else:
            print("ROS 2 is not available here, so the same drive runs without DDS.")
            if recording:
                demonstration.play_without_ros(recording, parameters, show)
            else:
                demonstration.drive_without_ros(parameters, show)
        show.save(draft)
    print(args.out)
