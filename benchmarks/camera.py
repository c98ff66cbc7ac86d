"""A 720p camera for the benchmarks of the live node. A frame's frame_id says if it is damaged.

Odometry goes out beside each image topic, so that the ground map works as on a moving robot.
"""

import argparse
import itertools
import sys
import time
from collections.abc import Mapping

import numpy as np
import rclpy
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.serialization import serialize_message
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from uncert_seg_ros.perception.scaling import scale_image
from uncert_seg_ros.ros.messages import MESSAGES
from uncert_seg_ros.support.errors import exit_status
from uncert_seg_ros.synthetic.rendered_drive import rendered_drive

_DAMAGE = (
    {"step": 7},
    {"encoding": "h264"},
    {"height": 721},
    {"width": 10**6},
    {"encoding": "16UC1"},
)
_STEP = 0.09  # metres from one picture to the next
_STAMP = slice(4, 12)  # of a serialised Image


def _serialised(rgb: np.ndarray, damage: Mapping[str, object]) -> bytearray:
    """Once, since a real camera's driver would not spend the node's cores on it."""
    message = MESSAGES.image(rgb, Header(frame_id="damaged" if damage else "good"))
    for name, value in damage.items():
        setattr(message, name, value)
    return bytearray(serialize_message(message))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", default=["image"], help="each gets every frame")
    parser.add_argument("--rate", type=float, default=30)
    parser.add_argument("--damaged", type=float, default=0.0, help="share of the frames")
    args, rng = parser.parse_args(), np.random.default_rng(0)
    pictures = [
        scale_image(frame.read(), (720, 1280)) for frame in rendered_drive(0.3, 100).frames()
    ]
    damaged = [_serialised(pictures[0], damage) for damage in _DAMAGE]
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    node, due = Node("camera"), time.monotonic()
    publishers = [node.create_publisher(Image, topic, 2) for topic in args.topics]
    wheels = [node.create_publisher(Odometry, x.replace("image", "odom"), 2) for x in args.topics]
    odometry, began = Odometry(header=Header(frame_id="odom"), child_frame_id="base_link"), due
    odometry.twist.twist.linear.x = speed = _STEP * args.rate
    for good in itertools.cycle([_serialised(rgb, {}) for rgb in pictures]):
        for publisher, wheel in zip(publishers, wheels, strict=True):
            content = damaged[rng.integers(len(damaged))] if rng.random() < args.damaged else good
            due = max(due + 1 / (args.rate * len(publishers)), time.monotonic() - 1 / args.rate)
            time.sleep(max(0, due - time.monotonic()))
            stamp = odometry.header.stamp
            stamp.sec, stamp.nanosec = divmod(time.time_ns(), 10**9)
            odometry.pose.pose.position.x = speed * (time.monotonic() - began)
            wheel.publish(odometry)
            content[_STAMP] = np.array([stamp.sec, stamp.nanosec], "<u4").tobytes()
            publisher.publish(bytes(content))


if __name__ == "__main__":
    sys.exit(exit_status(main))  # so that SIGTERM frees its shared memory
