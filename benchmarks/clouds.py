"""What the clouds of a 640x480 depth image add to a frame, up to their messages."""

from dataclasses import replace

import numpy as np
from std_msgs.msg import Header

from uncert_seg_ros import Segmenter
from uncert_seg_ros.geometry.clouds import Clouds
from uncert_seg_ros.geometry.depth import Depth
from uncert_seg_ros.geometry.ground_finder import GroundFinder
from uncert_seg_ros.geometry.lens import Lens
from uncert_seg_ros.geometry.settings import CloudSettings, FreeSpaceSettings
from uncert_seg_ros.geometry.sight import Sight
from uncert_seg_ros.metrics.timing import durations
from uncert_seg_ros.ros.messages import MESSAGES
from uncert_seg_ros.synthetic.street_renderer import render_street


def main() -> None:
    street = render_street(1, 0, (480, 640))
    found = Segmenter.load(backend="cpu")(street.rgb)
    ideal = Lens.pinhole(1.35, (480, 640))
    lens = replace(ideal, model="plumb_bob", distortion=(-0.1, 0.0, 0.0, 0.0))
    depth = Depth(
        np.minimum(street.depth, 19).astype(np.float32), ideal
    )  # so that all are in range

    def measure(title: str, source: Depth | None, stride: int) -> None:
        settings = CloudSettings(point_stride=stride, camera_height=1.5)
        sight = Sight(0, 0, lens=lens, depth=source)
        view = GroundFinder(settings, FreeSpaceSettings(), found.info)(found, sight)
        build = Clouds(settings, found.info.class_names, None)
        times = durations(
            lambda: [MESSAGES.cloud(x, Header()) for x in build(found, sight, view).values()], 300
        )
        print(f"{title}, point_stride {stride}: {np.median(times):.2f} ms")

    measure("depth", depth, 2)
    measure("depth", depth, 1)
    measure("flat ground", None, 2)


if __name__ == "__main__":
    main()
