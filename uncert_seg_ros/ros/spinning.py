"""Running a node until a signal ends it."""

import signal
from collections.abc import Callable, Sequence
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from uncert_seg_ros.errors import InputError


def spin(make_node: Callable[[], Any], argv: Sequence[str] | None) -> None:
    """The node's `clean_up` runs while it can still publish."""
    # Signals only set a flag, so the context outlives the inference thread that publishes.
    stops: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: stops.append(received))
    try:
        rclpy.init(args=argv and list(argv), signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"the ROS arguments or parameter file cannot be used: {error}") from error
    node = None
    try:
        node = make_node()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not stops:
            executor.spin_once()
    finally:
        if node is not None:
            node.clean_up()
            node.destroy_node()
        rclpy.try_shutdown()
