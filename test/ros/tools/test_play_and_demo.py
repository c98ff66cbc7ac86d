import math
import re
import subprocess
import sys
from contextlib import closing, contextmanager

import numpy as np
import pytest
from messages import camera_info

pytest.importorskip("rclpy", reason="no ROS 2 is sourced, and its wheels are for x86-64 Linux")

from sensor_msgs.msg import CameraInfo

from uncert_seg_ros.recordings.bag_writer import BagWriter, header, image_message, message

COMMAND = [sys.executable, "-m", "uncert_seg_ros"]


@contextmanager
def playing(rig, *arguments):
    rig.heard.clear()
    command = [*COMMAND, "play", *arguments, "--loop", "--to", f"{rig.space}/image"]
    with subprocess.Popen(command) as player:
        try:
            yield
        finally:
            player.terminate()


def test_play_feeds_the_node_with_the_bags_camera_info_or_an_ideal_one(
    start, tmp_path, folder_of, clear
):
    rig, lens = start(), camera_info((360, 640), 396.0, (-0.1, 0.02, 0, 0, 0))
    rig.hear("camera_info", CameraInfo)
    with playing(rig, folder_of(clear[:12]), "--camera-fov", str(math.pi / 2)):
        rig.reach("in_odd")
        rig.until(lambda: rig.heard["camera_info"])
    assert rig.heard["camera_info"][-1].k == pytest.approx([320, 0, 319.5, 0, 320, 179.5, 0, 0, 1])

    window = {"x_offset": 0, "y_offset": 0, "height": 0, "width": 0, "do_rectify": False}
    roi = message("sensor_msgs/RegionOfInterest", **window)
    with closing(BagWriter(tmp_path / "bag")) as bag:
        for index, rgb in enumerate(clear[:3]):
            stamped, seconds = header((10 + index) * 10**8, "recorded"), 1 + index / 10
            info = message("sensor_msgs/CameraInfo", header=stamped, roi=roi, **lens)
            bag.write("/front/camera_info", seconds, info)
            bag.write("/front/image_raw", seconds, image_message(rgb, stamped))

    def paired():
        headers = [x.header for x in rig.heard["labels"] if x.header.frame_id == "recorded"]
        return [info for info in rig.heard["camera_info"] if info.header in headers]

    with playing(rig, tmp_path / "bag"):
        rig.until(paired)
    assert all(np.array_equal(getattr(paired()[0], name), lens[name]) for name in "dkrp")


def test_the_demo_slows_for_fog_stops_for_a_thing_and_drives_on(tmp_path):
    command = [*COMMAND, "demo", "--out", tmp_path / "demo.gif"]
    text = subprocess.run(command, capture_output=True, text=True, check=True, timeout=600).stdout
    lines = re.findall(r"([\d.]+) s +([\d.]+) m/s +(\w+) +(.*)", text)

    def first(after, holds):
        times = (float(t) for t, v, *words in lines if holds(float(v), *words))
        return min((time for time in times if time > after), default=math.inf)

    slows = first(1.5, lambda speed, state, cause: speed < 3.5)
    goes_on = first(slows, lambda speed, state, cause: speed > 3.5 and state == "in_odd")
    stops = first(goes_on, lambda speed, state, cause: speed == 0 and "m are clear" in cause)
    assert slows < 7, text
    assert first(stops, lambda speed, state, cause: speed > 0.9) < math.inf, text
    assert "hit nothing" in text
    assert (tmp_path / "demo.gif").stat().st_size > 100_000
