"""The flags that several commands share, and what they come to."""

import argparse
import dataclasses
import math
import re
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from uncert_seg_ros.perception.backends.interface import BACKEND_NAMES
from uncert_seg_ros.pipeline.parameter_file import read_parameter_file
from uncert_seg_ros.pipeline.parameters import PARAMETER_FIELDS
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.support.errors import InputError

INPUT_HELP = "a rosbag2 folder, .db3, .mcap, ROS 1 .bag, video, image folder or image"
_DRIVING_FLAGS = (
    *("camera_fov", "camera_height", "camera_pitch", "drivable_classes", "people_classes"),
    *("min_drivable_chance", "robot_width", "robot_front", "braking", "reaction_time"),
    *("stop_margin", "max_speed", "slow_signals", "cautious_speed", "base_frame"),
    *("robot_height", "camera_delay"),
)
_PARAMETER_FLAGS = ("model", "backend", "input_size", "channel_order", "bit_depth", *_DRIVING_FLAGS)


def between(kind: type, least: float, most: float) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not least <= (value := kind(text)) <= most:
            raise argparse.ArgumentTypeError(f"{text} is not from {least:g} to {most:g}")
        return value

    return number


def frame_size(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d+)[xX×](\d+)", text)):
        raise argparse.ArgumentTypeError("give a size such as 1280x720")
    return int(found[2]), int(found[1])


def model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help="a model file (default: the shipped one)")
    running_options(parser)


def running_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--params", type=Path, help="the node's parameter file")
    parser.add_argument("--namespace", help="which node of the parameter file, if it sets several")
    parser.add_argument("--backend", choices=("auto", *BACKEND_NAMES))
    size_option(parser)


def size_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--input-size", type=between(int, 1, 4096), help="the network's shorter side"
    )


def overwrite_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="also replace changed and other files"
    )


def stretch_options(parser: argparse.ArgumentParser) -> None:
    seconds = between(float, 0, math.inf)
    parser.add_argument("--start", type=seconds, default=0.0, help="seconds into each input")
    parser.add_argument("--end", type=seconds, default=math.inf, help="seconds into each input")


def input_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--topic", help="the camera, if the bag has several")
    parser.add_argument("--fps", type=float, help="rate of an image folder (default 10) or a video")
    parser.add_argument(
        "--channel-order", choices=("rgb", "bgr"), help="where a format leaves it open"
    )
    parser.add_argument("--bit-depth", type=between(int, 1, 16), help="bits in use, of 16")


def label_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--labels", help="masks or polygons, in a folder, a .zip or a .json; or a topic of the bag"
    )
    parser.add_argument(
        "--label-map", type=Path, help="YAML: each id, R,G,B or name to a class or void"
    )
    parser.add_argument(
        "--first-mask", type=between(int, 0, 10**9), help="the number of the first frame's mask"
    )
    parser.add_argument(
        "--masks-drawn-on",
        choices=("unset", "upright", "stored"),
        default="unset",
        help="for images with an EXIF turn",
    )


def sensor_options(parser: argparse.ArgumentParser) -> None:
    for flag, about in (
        ("--odom", "the robot's pose (default: the bag's only odometry); or none"),
        ("--camera-info", "the lens (default: beside the image); it adds the clouds to --bag"),
        ("--depth", "depth that is registered to the camera"),
        ("--cmd-vel", "the planner's command (default: the bag's cmd_vel_in); or none"),
    ):
        parser.add_argument(flag, metavar="TOPIC", help=about)


def driving_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the node's parameters for the free space and speed limit")
    for name in _DRIVING_FLAGS:
        about = PARAMETER_FIELDS[name].metadata
        group.add_argument(
            f"--{name.replace('_', '-')}",
            type=between(float, *about["limits"]) if about["limits"] else str,
            metavar="X" if about["limits"] else "NAME" if name == "base_frame" else "NAME,...",
            help=about["description"].replace("%", "%%"),
        )


def drives_in(parser: argparse.ArgumentParser, out: str) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help=INPUT_HELP)
    parser.add_argument("--out", type=Path, required=True, help=out)
    overwrite_option(parser)
    input_options(parser)
    model_options(parser)


def given_parameters(args: Namespace) -> dict[str, Any]:
    flags = {
        name: value for name in _PARAMETER_FLAGS if (value := vars(args).get(name)) is not None
    }
    file = vars(args).get("params")
    return (read_parameter_file(file, vars(args).get("namespace")) if file else {}) | flags


def given_options(args: Namespace) -> ReplayOptions:
    names = {field.name for field in dataclasses.fields(ReplayOptions)}
    given = {name: value for name, value in vars(args).items() if name in names}
    if given.get("label_map") and not given["labels"]:
        raise InputError("--label-map needs --labels")
    return ReplayOptions(given_parameters(args), **given)
