"""uncert-seg: its commands. Each one's module has `add_arguments` and `run`."""

import argparse
import logging
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from uncert_seg_ros.support.errors import exit_status

_COMMANDS = {
    "replay": ("commands.replay", "segment every frame of a recording, and report on it"),
    "calibrate": ("commands.calibrate", "fit the ODD monitor to drives from inside your ODD"),
    "harvest": ("commands.harvest", "pick frames for the next training run"),
    "adopt": ("commands.adopt", "make a model file of your own segmentation graph"),
    "play": ("ros.tools.play_command", "publish a recording as a camera"),
    "compare": ("commands.compare", "set two replays side by side"),
    "simulate": ("commands.simulate", "drive the rendered street in closed loop, and count hits"),
    "bench": ("commands.bench", "measure the speed on this machine"),
    "engine": ("commands.engine", "build the TensorRT engine ahead of time"),
    "doctor": ("commands.doctor", "find what is wrong with this install"),
    "inspect": ("commands.describe", "show what a model file holds"),
    "demo": ("ros.tools.demo_command", "run the node on a rendered drive, or on your recording"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser("uncert-seg", description="Segmentation that says when not to trust it.")
    choices = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    named = [word for word in (sys.argv[1:] if argv is None else argv) if word in _COMMANDS]
    for name, (module, purpose) in _COMMANDS.items():
        own = choices.add_parser(name, help=purpose, description=purpose)
        if name in named[:1]:  # loading the others would only take time
            (command := import_module(f"uncert_seg_ros.{module}")).add_arguments(own)
    args = parser.parse_args(argv)
    # Standard error is kept for the one line that names a fault.
    logging.basicConfig(format="%(message)s", stream=sys.stdout)
    return exit_status(lambda: command.run(args))


if __name__ == "__main__":
    sys.exit(main())
