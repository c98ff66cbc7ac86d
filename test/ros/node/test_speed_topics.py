import csv
import json
import math

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="no ROS 2 is sourced, and its wheels are for x86-64 Linux")

from messages import depth_image
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy
from rig import raw_image
from sensor_msgs.msg import Image, LaserScan
from std_msgs.msg import Float32, Header

from uncert_seg_ros.perception.drawing import FREE_SPACE_COLOUR
from uncert_seg_ros.pipeline.topics import SPEED_TOPICS
from uncert_seg_ros.synthetic.harmless import noisy
from uncert_seg_ros.synthetic.street_renderer import CAMERA_HEIGHT, render_street

FOCAL = 396.0
PATIENT = {"camera_timeout": 3.0, "max_frame_age": 3.0, "max_speed": 20.0}


def street(obstacle_at=None):
    """As a parked camera sees it."""
    rgb, rng = render_street(1, 0).rgb.copy(), np.random.default_rng(0)
    if obstacle_at:
        foot = round(180 + FOCAL * CAMERA_HEIGHT / obstacle_at)
        rgb[foot - 50 : foot, 295:345] = (230, 40, 160)
    return [noisy(rgb, 1.5, rng) for _ in range(12)]


def hear_speed(rig):
    rig.hear("uncert_seg/free_space", LaserScan)
    for name in SPEED_TOPICS:
        rig.hear(f"uncert_seg/{name}", Float32)


def reach(rig, topic, holds, frames=()):
    rig.heard[topic].clear()
    rig.until(lambda: any(holds(message.data) for message in rig.heard[topic]), frames)
    return next(message.data for message in rig.heard[topic] if holds(message.data))


def diagnose(rig, words, frames):
    rig.heard["diagnostics"].clear()
    rig.until(lambda: any(words in x["free_space"] for x in rig.heard["diagnostics"]), frames)


def test_the_limit_follows_the_road_and_is_zero_without_a_verdict(start, cli, tmp_path, foggy):
    rig = start(
        camera_height=CAMERA_HEIGHT,
        robot_front=1.0,
        incident_folder=tmp_path / "saved",
        incident_before=2.0,
        incident_after=0.2,
        incident_full_size=True,
        **PATIENT,
    )
    free, blocked = street(), street(obstacle_at=10)
    hear_speed(rig)
    diagnose(rig, "set camera_fov", free)
    assert {message.data for message in rig.heard["speed_limit"]} == {0}
    assert "so the speed limit falls to 0" in rig.log.read_text()
    rig.publish_lens(FOCAL)
    wheels = rig.create_publisher(Odometry, "odom", 1)
    rig.create_timer(0.05, lambda: wheels.publish(Odometry()))
    reach(rig, "clear_distance", lambda metres: metres > 15, free)
    fast = reach(rig, "speed_limit", lambda speed: speed > 6, free)
    assert reach(rig, "person_distance", lambda metres: metres > 0, free) > 15

    clear = reach(rig, "clear_distance", lambda metres: metres < 12, blocked)
    assert clear == pytest.approx(9, abs=1.5)
    slow = reach(rig, "speed_limit", lambda speed: 0 < speed < fast, blocked)
    assert 0.3 * slow + slow**2 / (2 * 2.0) < 10
    scan = rig.heard["free_space"][-1]
    assert scan.header.frame_id == "lens_scan"
    assert scan.header.stamp in [header.stamp for header in rig.sent]
    ahead = scan.ranges[round(-scan.angle_min / scan.angle_increment)]
    assert ahead == pytest.approx(10, abs=1.5)
    overlay = np.frombuffer(rig.heard["overlay"][-1].data, np.uint8).reshape(-1, 3)
    assert (overlay == FREE_SPACE_COLOUR).all(axis=1).sum() > 200

    change = Parameter("max_speed", value=0.75).to_parameter_msg()
    assert rig.call(SetParameters, "set_parameters", parameters=[change]).results[0].successful
    reach(rig, "speed_limit", lambda speed: speed == 0.75, free)
    rig.until(lambda: any(tmp_path.glob("saved/incident_*")), foggy)
    assert rig.heard["speed_limit"][-1].data == 0
    incident = next(tmp_path.glob("saved/incident_*"))
    assert json.loads((incident / "incident.json").read_text())["parameters"]["max_speed"] == 0.75
    cli("replay", incident, "--out", tmp_path / "out")
    rows = list(csv.DictReader((tmp_path / "out/frames.csv").read_text().splitlines()))
    assert len(rows) == len(list(incident.glob("frames/*.jpg")))

    reach(rig, "speed_limit", lambda speed: speed == 0.75, free)
    rig.reach("the camera is silent")
    rig.heard.clear()
    rig.until(lambda: len(rig.heard["speed_limit"]) > 10)
    assert {message.data for message in rig.heard["speed_limit"]} == {0}
    (publisher,) = rig.get_publishers_info_by_topic(f"{rig.space}/uncert_seg/speed_limit")
    assert publisher.qos_profile.durability == DurabilityPolicy.VOLATILE


def test_a_robot_that_loses_its_depth_stops_and_does_not_take_the_ground_for_flat(start):
    rig, free = start(camera_height=CAMERA_HEIGHT, max_depth_gap=0.5, **PATIENT), street()
    depths, metres = rig.create_publisher(Image, "depth", 2), render_street(1, 0).depth
    rig.publish_lens(FOCAL)
    diagnose(rig, "nobody subscribes", free)
    assert not depths.get_subscription_count()

    def send_depth():
        message = raw_image(depth_image(np.minimum(metres[::4, ::4], 60) / 2, "32FC1"))
        message.header = Header(stamp=rig.get_clock().now().to_msg(), frame_id="lens")
        depths.publish(message)

    timer = rig.create_timer(0.1, send_depth)
    hear_speed(rig)
    reach(rig, "speed_limit", lambda speed: speed > 1, free)
    timer.cancel()
    diagnose(rig, "depth is stale", free)
    reach(rig, "clear_distance", math.isnan, free)
    rig.reach("in_odd", free)
    assert rig.heard["speed_limit"][-1].data == 0


def test_chances_are_built_only_when_wanted_and_a_corridor_without_a_limit_is_logged(
    start, clear, segmenter
):
    rig = start(drivable_classes="[road, sidewalk]", corridor='"[[0.2, 1], [0.5, 0.6], [0.8, 1]]"')
    prediction = segmenter(clear[0])
    expected = {
        "drivable": prediction.chance_of("road", "sidewalk"),
        "people": prediction.chance_of("pedestrian", "cyclist"),
    } | ({} if prediction.unknown is None else {"unknown": prediction.unknown})
    rig.fault.write_text("tell")
    rig.until(lambda: rig.log.read_text().count("built overlay") > 1, clear[:1])
    assert not any(f"built {name}" in rig.log.read_text() for name in expected)
    for name in expected:
        rig.hear(f"uncert_seg/{name}", Image)
    rig.until(lambda: all(rig.heard[name] for name in expected), clear[:1])
    for name, chance in expected.items():
        message = rig.heard[name][-1]
        assert (message.encoding, message.header in rig.sent) == ("mono8", True)
        assert np.abs(np.frombuffer(message.data, np.uint8) - 255 * chance.ravel()).max() < 2
    assert rig.log.read_text().count("max_corridor_blob") == 1
