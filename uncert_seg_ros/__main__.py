"""uncert-seg: its commands. Each one's module has `add_arguments` and `run`."""

import argparse
import logging
import sys
from collections.abc import Sequence
from typing import NoReturn

from uncert_seg_ros.commands import (
    adopt,
    bench,
    calibrate,
    compare,
    describe,
    doctor,
    engine,
    harvest,
    replay,
    simulate,
)
from uncert_seg_ros.ros.tools import demo_command, play_command
from uncert_seg_ros.support.errors import exit_status

_COMMANDS = {
    "replay": (replay, "segment every frame of a recording, and report on it"),
    "calibrate": (calibrate, "fit the ODD monitor to drives from inside your ODD"),
    "harvest": (harvest, "pick frames for the next training run"),
    "adopt": (adopt, "make a model file of your own segmentation graph"),
    "play": (play_command, "publish a recording as a camera"),
    "compare": (compare, "set two replays side by side"),
    "simulate": (simulate, "drive the rendered street in closed loop, and count what is hit"),
    "bench": (bench, "measure the speed on this machine"),
    "engine": (engine, "build the TensorRT engine ahead of time"),
    "doctor": (doctor, "find what is wrong with this install"),
    "inspect": (describe, "show what a model file holds"),
    "demo": (demo_command, "run the node on a rendered drive, or on your recording"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser("uncert-seg", description="Segmentation that says when not to trust it.")
    choices = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (command, purpose) in _COMMANDS.items():
        command.add_arguments(choices.add_parser(name, help=purpose, description=purpose))
    args = parser.parse_args(argv)
    # Standard error is kept for the one line that names a fault.
    logging.basicConfig(format="%(message)s", stream=sys.stdout)
    return exit_status(lambda: _COMMANDS[args.command][0].run(args))


if __name__ == "__main__":
    sys.exit(main())
