"""What the clouds of a 640x480 depth image add to a frame, up to their messages."""

from types import SimpleNamespace

import numpy as np
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

from uncert_seg_ros import Segmenter
from uncert_seg_ros.geometry.clouds import Clouds
from uncert_seg_ros.geometry.settings import CloudSettings
from uncert_seg_ros.metrics.timing import durations
from uncert_seg_ros.ros.messages import cloud_message
from uncert_seg_ros.synthetic.street_renderer import render_street

_SIZE = {"height": 480, "width": 640}


def main() -> None:
    street = render_street(1, 0, (480, 640))
    found = Segmenter.load(backend="cpu")(street.rgb)
    matrix = [400.0, 0.0, 320.0, 0.0, 400.0, 240.0, 0.0, 0.0, 1.0]
    info = CameraInfo(k=matrix, d=[-0.1, 0.0, 0.0, 0.0], distortion_model="plumb_bob", **_SIZE)
    millimetres = (1000 * np.minimum(street.depth, 19)).astype("<u2")  # so that all are in range
    depth = SimpleNamespace(
        encoding="16UC1", data=millimetres.tobytes(), step=1280, is_bigendian=0, **_SIZE
    )

    def measure(title: str, source: object, stride: int) -> None:
        settings = CloudSettings(point_stride=stride, camera_height=1.5)
        build = Clouds(settings, found.info.class_names, None)
        times = durations(
            lambda: [cloud_message(x, Header()) for x in build(found, info, source).values()], 300
        )
        print(f"{title}, point_stride {stride}: {np.median(times):.2f} ms")

    measure("depth", depth, 2)
    measure("depth", depth, 1)
    measure("flat ground", None, 2)


if __name__ == "__main__":
    main()
