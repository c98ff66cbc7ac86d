"""The `segment` executable: a node for one camera, or one for each of `cameras`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rclpy.node import Node

from uncert_seg_ros.pipeline.parameters import NodeSettings, camera_info_beside
from uncert_seg_ros.ros.declared import overrides
from uncert_seg_ros.ros.node.wiring import Wiring
from uncert_seg_ros.ros.spinning import spin_all
from uncert_seg_ros.support.errors import exit_status
from uncert_seg_ros.support.settings import NODE_NAME

DECLARES_GIVEN: dict[str, Any] = {"automatically_declare_parameters_from_overrides": True}


class SegmentNode(Node):
    def __init__(self, cameras_in_process: int, ros_arguments: list[str]) -> None:
        super().__init__(NODE_NAME, cli_args=ros_arguments, **DECLARES_GIVEN)
        self.wiring = Wiring(self, cameras_in_process)
        self.clean_up = self.wiring.clean_up
        self.wiring.configure()
        self.wiring.activate()


def camera_nodes(kind: Callable[[int, list[str]], Any]) -> Iterator[Any]:
    """Each of `cameras` gets the node, in its own namespace, that its own process would have."""
    asker = Node(NODE_NAME, start_parameter_services=False, enable_rosout=False, **DECLARES_GIVEN)
    given, space = overrides(asker), asker.get_namespace().rstrip("/")
    asker.destroy_node()
    cameras = NodeSettings.pick({"cameras": given.get("cameras", ())}).camera_topics()
    for name, topic in cameras.items():
        rules = (
            f"__ns:={space}/{name}",
            f"image:={topic}",
            f"camera_info:={camera_info_beside(topic)}",
        )
        yield kind(len(cameras), ["--ros-args", *(x for rule in rules for x in ("-r", rule))])
    if not cameras:
        yield kind(1, [])


def main(argv: Sequence[str] | None = None) -> int:
    return exit_status(lambda: spin_all(camera_nodes(SegmentNode), argv))
