"""Running nodes until a signal ends them."""

import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from uncert_seg_ros.pipeline.parameter_file import check_file
from uncert_seg_ros.support.errors import InputError


def spin(make_node: Callable[[], Any], argv: Sequence[str] | None) -> None:
    spin_all((make() for make in [make_node]), argv)


def spin_all(nodes: Iterable[Any], argv: Sequence[str] | None) -> None:
    """`nodes` is read once ROS is up. Each one's `clean_up` runs while it can still publish."""
    # Signals only set a flag, so the context outlives the threads that publish.
    stops: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as by nohup
            signal.signal(number, lambda received, _: stops.append(received))
    try:
        rclpy.init(args=argv and list(argv), signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"the ROS arguments or parameter file cannot be used: {error}") from error
    with ExitStack() as stack:
        stack.callback(rclpy.try_shutdown)
        made = []
        for node in _made(nodes):
            stack.callback(node.destroy_node)
            stack.callback(node.clean_up)
            made.append(node)
            for flag, file in pairwise(argv or sys.argv):
                if flag == "--params-file":
                    for doubt in check_file(Path(file), node.get_fully_qualified_name()):
                        node.get_logger().warning(doubt)
        # An executor for each: rclpy goes through all that one holds for every message.
        with ThreadPoolExecutor(len(made)) as pool:
            others = [pool.submit(_serve, node, stops) for node in made[1:]]
            _serve(made[0], stops)
        for other in others:
            other.result()


def _made(nodes: Iterable[Any]) -> Iterator[Any]:
    try:
        yield from nodes
    except ValueError as error:
        if "PARAMETER_NOT_SET" not in str(error):
            raise
        raise InputError('ROS cannot read an empty list as a parameter: write "" for []') from error


def _serve(node: Any, stops: list[int]) -> None:
    try:
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not stops:
            executor.spin_once()
    finally:
        stops.append(0)
