"""uncert-seg: the arguments of each command. uncert_seg_ros.commands carries them out."""

import argparse
import logging
import math
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from uncert_seg_ros import commands
from uncert_seg_ros.errors import exit_status
from uncert_seg_ros.metrics.tally import VOID_WORDS
from uncert_seg_ros.perception.backends.interface import BACKEND_NAMES

_INPUT = "a rosbag2 folder, .db3, .mcap, ROS 1 .bag, video, image folder or image"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")


def _between(kind: type, least: float, most: float) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not least <= (value := kind(text)) <= most:
            raise argparse.ArgumentTypeError(f"{text} is not from {least:g} to {most:g}")
        return value

    return number


def _size(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d+)[xX×](\d+)", text)):
        raise argparse.ArgumentTypeError("give a size such as 1280x720")
    return int(found[2]), int(found[1])


def _model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help="a model file (default: the shipped one)")
    _running_options(parser)


def _running_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--params", type=Path, help="the node's parameter file")
    parser.add_argument("--backend", choices=("auto", *BACKEND_NAMES))
    _size_option(parser)


def _size_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--input-size", type=_between(int, 1, 4096), help="the network's shorter side"
    )


def _overwrite_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="also replace changed and other files"
    )


def _stretch_options(parser: argparse.ArgumentParser) -> None:
    seconds = _between(float, 0, math.inf)
    parser.add_argument("--start", type=seconds, default=0.0, help="seconds into each input")
    parser.add_argument("--end", type=seconds, default=math.inf, help="seconds into each input")


def _input_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--topic", help="the camera, if the bag has several")
    parser.add_argument("--fps", type=float, help="rate of an image folder (default 10) or a video")
    parser.add_argument(
        "--channel-order", choices=("rgb", "bgr"), help="where a format leaves it open"
    )
    parser.add_argument("--bit-depth", type=_between(int, 1, 16), help="bits in use, of 16")


def _label_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--labels", help="a folder of masks, or a topic of the bag")
    parser.add_argument("--label-map", type=Path, help="YAML: each id or R,G,B to a class or void")
    parser.add_argument(
        "--first-mask", type=_between(int, 0, 10**9), help="the number of the first frame's mask"
    )
    parser.add_argument(
        "--masks-drawn-on",
        choices=("unset", "upright", "stored"),
        default="unset",
        help="for images with an EXIF turn",
    )


def _drives_in(parser: argparse.ArgumentParser, out: str) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help=_INPUT)
    parser.add_argument("--out", type=Path, required=True, help=out)
    _overwrite_option(parser)
    _input_options(parser)
    _model_options(parser)


def _replay(parser: argparse.ArgumentParser) -> None:
    _drives_in(parser, "the folder of results")
    _label_options(parser)
    parser.add_argument("--void", choices=list(VOID_WORDS), default="left_out")
    parser.add_argument("--exits", type=Path, help="CSV of the true exits: start, end")
    parser.add_argument("--video", action="store_true", help="write overlay.webm")
    parser.add_argument("--masks", action="store_true", help="write labels and masks as PNG")
    parser.add_argument("--bag", action="store_true", help="write a bag of the node's topics")
    parser.add_argument("--odom", metavar="TOPIC", help="tells a parked robot from a frozen camera")
    parser.add_argument("--camera-info", metavar="TOPIC", help="adds the clouds to --bag")
    parser.add_argument("--depth", metavar="TOPIC", help="registered depth for the clouds")
    parser.add_argument(
        "--fail-on", nargs="+", action="extend", default=[], metavar="GATE", help="e.g. 'miou<0.5'"
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=_between(int, 1, 1024), default=1, help="drives at a time")
    where.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster")


def _calibrate(parser: argparse.ArgumentParser) -> None:
    _drives_in(parser, "the new model file")
    _label_options(parser)
    share = _between(float, 0.001, 0.999)
    parser.add_argument("--false-alarms-per-hour", type=_between(float, 1e-4, 3600), default=1.0)
    parser.add_argument("--add", action="store_true", help="widen the model's ODD by the input")
    parser.add_argument(
        "--must-alarm",
        nargs="+",
        action="extend",
        type=Path,
        default=[],
        metavar="INPUT",
        help="footage from outside the ODD",
    )
    _stretch_options(parser)
    gamma = parser.add_mutually_exclusive_group()
    gamma.add_argument("--certain-share", type=share, help="set γ to leave this share certain")
    gamma.add_argument("--precision", type=share, help="set γ for this accuracy; needs --labels")


def _harvest(parser: argparse.ArgumentParser) -> None:
    _drives_in(parser, "a new folder")
    parser.add_argument("--count", type=_between(int, 1, 100_000), default=200)
    parser.add_argument("--varied", action="store_true", help="pick by variety alone")
    parser.add_argument("--masks", action="store_true", help="also write masks that CVAT imports")
    parser.add_argument(
        "--teacher", type=Path, metavar="RUN", help="a training run whose teacher draws the --masks"
    )
    _stretch_options(parser)


def _adopt(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("graph", type=Path, metavar="THEIRS.onnx")
    parser.add_argument(
        "--classes", nargs="+", required=True, metavar="NAME", help="or a text file of them"
    )
    for name in ("mean", "std"):
        parser.add_argument(
            f"--{name}",
            nargs=3,
            type=float,
            required=True,
            metavar=tuple("RGB"),
            help="for pixels in 0 to 1",
        )
    parser.add_argument("--out", type=Path, required=True, help="the new model file")
    parser.add_argument("--bgr", action="store_true", help="the graph takes blue first")
    parser.add_argument(
        "--features", nargs="+", default=[], metavar="TENSOR", help="inner maps for the descriptor"
    )
    parser.add_argument(
        "--images", type=Path, metavar="INPUT", help="the frames that --labels labels"
    )
    for add_options in (_overwrite_option, _label_options, _input_options, _running_options):
        add_options(parser)


def _play(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help=_INPUT)
    _input_options(parser)
    parser.add_argument("--to", default="/camera/image_raw", help="the topic to publish")
    parser.add_argument("--loop", action="store_true")


def _compare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", nargs=2, type=Path, metavar="DIR", help="a replay's folder")


def _engine(parser: argparse.ArgumentParser) -> None:
    _model_options(parser)
    parser.add_argument("--size", type=_size, default=(720, 1280), help="the camera's: 1280x720")


def _bench(parser: argparse.ArgumentParser) -> None:
    _engine(parser)
    parser.add_argument("--frames", type=_between(int, 1, 10**6), default=200)
    parser.add_argument("--all", action="store_true", help="every back end present, with parity")


def _inspect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", help="default: the shipped one")
    _size_option(parser)


def _demo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", nargs="?", type=Path, metavar="INPUT", help=_INPUT)
    _input_options(parser)
    parser.add_argument("--model", help="a model file (default: the shipped one)")
    parser.add_argument("--out", type=Path, default=Path("out/demo.gif"), help="the animation")
    _size_option(parser)
    _overwrite_option(parser)


_COMMANDS: dict[str, tuple[Callable[[argparse.ArgumentParser], None], str]] = {
    "replay": (_replay, "segment every frame of a recording, and report on it"),
    "calibrate": (_calibrate, "fit the ODD monitor to drives from inside your ODD"),
    "harvest": (_harvest, "pick frames for the next training run"),
    "adopt": (_adopt, "make a model file of your own segmentation graph"),
    "play": (_play, "publish a recording as a camera"),
    "compare": (_compare, "set two replays side by side"),
    "bench": (_bench, "measure the speed on this machine"),
    "engine": (_engine, "build the TensorRT engine ahead of time"),
    "doctor": (lambda parser: None, "find what is wrong with this install"),
    "inspect": (_inspect, "show what a model file holds"),
    "demo": (_demo, "run the node on a rendered drive, or on your recording"),
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser("uncert-seg", description="Segmentation that says when not to trust it.")
    choices = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (add_arguments, purpose) in _COMMANDS.items():
        add_arguments(choices.add_parser(name, help=purpose, description=purpose))
    args = parser.parse_args(argv)
    # Standard error is kept for the one line that names a fault.
    logging.basicConfig(format="%(message)s", stream=sys.stdout)
    return exit_status(lambda: getattr(commands, args.command)(args))
