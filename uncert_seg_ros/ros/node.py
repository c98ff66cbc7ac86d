"""The `segment` executable."""

import sys
from collections.abc import Sequence

from rclpy.node import Node

from uncert_seg_ros.errors import exit_status
from uncert_seg_ros.ros.spinning import spin
from uncert_seg_ros.ros.wiring import Wiring
from uncert_seg_ros.settings import NODE_NAME


class SegmentNode(Node):
    def __init__(self) -> None:
        super().__init__(NODE_NAME)
        self.wiring = Wiring(self)
        self.clean_up = self.wiring.clean_up
        self.wiring.configure()
        self.wiring.activate()


def main(argv: Sequence[str] | None = None) -> int:
    return exit_status(lambda: spin(SegmentNode, argv))


if __name__ == "__main__":
    sys.exit(main())
