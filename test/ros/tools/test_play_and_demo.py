import math
import os
import re
import subprocess
import sys
from contextlib import closing, contextmanager

import numpy as np
import pytest
from messages import camera_info
from PIL import Image

pytest.importorskip("rclpy", reason="no ROS 2 is sourced, and its wheels are for x86-64 Linux")

from nav_msgs.msg import Odometry
from rig import STAND_INS
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Float32

from uncert_seg_ros.perception.outputs import stamp_seconds
from uncert_seg_ros.recordings.bag_writer import MESSAGES, BagWriter, header, image_message, message
from uncert_seg_ros.synthetic import instruments
from uncert_seg_ros.synthetic.cameras import photograph
from uncert_seg_ros.synthetic.robots import OdometryFaults
from uncert_seg_ros.synthetic.scenes import basic_scene
from uncert_seg_ros.synthetic.world import World

COMMAND = [sys.executable, "-m", "uncert_seg_ros"]


@contextmanager
def playing(rig, *arguments):
    rig.heard.clear()
    command = [*COMMAND, "play", *arguments, "--loop", "--to", f"{rig.space}/image"]
    command += ["--odom-to", f"{rig.space}/odom", "--tf-to", f"{rig.space}/tf_static"]
    paths = os.pathsep.join([os.environ.get("PYTHONPATH", ""), STAND_INS])
    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": paths}) as player:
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


def test_play_gives_the_node_a_bags_mount_and_each_pose_at_its_frames_time(start, tmp_path):
    rig, world = start(), World(basic_scene(0), 2.0)
    odometer, places = instruments.Odometer(world, OdometryFaults()), []
    with closing(BagWriter(tmp_path / "bag")) as bag:
        bag.write("/tf_static", 1, instruments.tf_static(MESSAGES, world.scene.robot.camera))
        bag.write("/front/camera_info", 1, instruments.camera_info(MESSAGES))
        for step in range(16):
            seconds, nanoseconds = 1 + step / 20, (20 + step) * 5 * 10**7
            bag.write("/wheels", seconds + 0.01, odometer.report(MESSAGES, nanoseconds))
            if step % 2 == 0:
                stamped = header(nanoseconds, instruments.CAMERA_FRAME)
                bag.write(
                    "/front/image", seconds + 0.03, image_message(photograph(world)[0], stamped)
                )
                places.append(odometer.place[0])
            world.step(2.0, 0.05)
    rig.hear("odom", Odometry)
    rig.hear("uncert_seg/clear_distance", Float32, "clear")
    with playing(rig, tmp_path / "bag"):
        rig.until(lambda: any(x.data > 10 for x in rig.heard["clear"]) and rig.heard["odom"][30:])
    frames = {stamp_seconds(x.header.stamp) for x in rig.heard["labels"]}
    taken = [x for x in rig.heard["odom"] if stamp_seconds(x.header.stamp) in frames]
    assert taken and all(x.pose.pose.position.x in places for x in taken)


def test_the_demo_passes_a_cover_slows_for_fog_stops_for_a_thing_and_drives_on(tmp_path):
    command = [*COMMAND, "demo", "--out", tmp_path / "demo.gif"]
    text = subprocess.run(command, capture_output=True, text=True, check=True, timeout=600).stdout
    lines = re.findall(r"([\d.]+) s +([\d.]+) m/s +(\w+) +(.*)", text)

    def first(after, holds):
        times = (float(t) for t, v, *words in lines if holds(float(v), *words))
        return min((time for time in times if time > after), default=math.inf)

    slows = first(3.5, lambda speed, state, cause: speed < 3.5)
    goes_on = first(slows, lambda speed, state, cause: speed > 3.5 and state == "in_odd")
    stops = first(goes_on, lambda speed, state, cause: speed == 0 and "m are clear" in cause)
    assert first(0, lambda speed, state, cause: speed < 1) > slows and slows < 8.5, text
    assert first(stops, lambda speed, state, cause: speed > 0.9) < math.inf, text
    assert "hit nothing" in text
    with Image.open(tmp_path / "demo.gif") as animation:
        assert animation.n_frames > 30 and animation.width == 3 * 320 + 180  # the map is square
