"""A 30 Hz 720p camera for the soak. A frame's frame_id says whether it is damaged."""

import argparse
import itertools
import time

import numpy as np
import rclpy
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from uncert_seg_ros.perception.scaling import scale_image
from uncert_seg_ros.ros.messages import image_message
from uncert_seg_ros.synthetic.rendered_drive import rendered_drive

_DAMAGE = (
    {"step": 7},
    {"encoding": "h264"},
    {"height": 721},
    {"width": 10**6},
    {"encoding": "16UC1"},
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("damaged_share", type=float)
    share, rng = parser.parse_args().damaged_share, np.random.default_rng(0)
    pictures = [scale_image(frame.read(), (720, 1280)) for frame in rendered_drive(1).frames()]
    rclpy.init(args=[])
    node = Node("camera")
    publisher, due = node.create_publisher(Image, "image", 2), time.monotonic()
    for rgb in itertools.cycle(pictures):
        damaged = rng.random() < share
        message = image_message(rgb, Header(frame_id="damaged" if damaged else "good"))
        for name, value in _DAMAGE[rng.integers(len(_DAMAGE))].items() if damaged else ():
            setattr(message, name, value)
        due = max(due + 1 / 30, time.monotonic())
        time.sleep(max(0, due - time.monotonic()))
        message.header.stamp = node.get_clock().now().to_msg()
        publisher.publish(message)


if __name__ == "__main__":
    main()
