import csv
import json
import math

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="no ROS 2 is sourced, and its wheels are for x86-64 Linux")

from geometry_msgs.msg import Twist
from messages import depth_image
from nav_msgs.msg import OccupancyGrid, Odometry
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from rig import raw_image
from sensor_msgs.msg import Image, LaserScan
from std_msgs.msg import Float32, Float64MultiArray, Header, String

from uncert_seg_ros.driving.clearance import Clearance
from uncert_seg_ros.geometry.mount import Mount, StaticTransforms
from uncert_seg_ros.perception.drawing import FREE_SPACE_COLOUR
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.pipeline.sensors import Sensors
from uncert_seg_ros.pipeline.topics import SPEED_TOPICS
from uncert_seg_ros.recordings.bag_storage import Topic
from uncert_seg_ros.recordings.bags import Bag
from uncert_seg_ros.recordings.message_types import deserialise
from uncert_seg_ros.ros.messages import message_type
from uncert_seg_ros.ros.node.scan_frame import scan_transform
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


def park(rig, at=0.0):
    """Odometry goes out with each frame, as a timer would leave gaps on a busy machine."""
    wheels, parked = rig.create_publisher(Odometry, "odom", 1), Odometry()
    parked.header.frame_id, parked.pose.pose.position.x = "odom", at

    def send(header):
        parked.header.stamp = header.stamp
        wheels.publish(parked)

    rig.with_each_frame = send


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
    park(rig)
    diagnose(rig, "set camera_fov", free)
    assert {message.data for message in rig.heard["speed_limit"]} == {0}
    assert "so the speed limit falls to 0" in rig.log.read_text()
    rig.publish_lens(FOCAL)
    reach(rig, "clear_distance", lambda metres: metres > 15, free)
    fast = reach(rig, "speed_limit", lambda speed: speed > 6, free)
    assert reach(rig, "person_distance", lambda metres: metres > 0, free) > 15

    reach(rig, "clear_distance", lambda metres: metres == pytest.approx(9, abs=1.5), blocked)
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
    live = [message.data for message in Bag(incident).sound_messages("/speed_limit")]
    assert [float(row["speed_limit"]) for row in rows] == pytest.approx(live, abs=1e-3)

    reach(rig, "speed_limit", lambda speed: speed == 0.75, free)
    rig.reach("the camera is silent")
    rig.heard.clear()
    rig.until(lambda: len(rig.heard["speed_limit"]) > 10)
    assert {message.data for message in rig.heard["speed_limit"]} == {0}
    (publisher,) = rig.get_publishers_info_by_topic(f"{rig.space}/uncert_seg/speed_limit")
    assert publisher.qos_profile.durability == DurabilityPolicy.VOLATILE


def test_tf_static_and_odometry_give_a_map_a_reason_and_an_answer_to_each_command(start):
    rig, blocked, static = start(**PATIENT), street(obstacle_at=10), []
    kinds = {"ground_map": OccupancyGrid, "limit_reason": String, "clearance": Float64MultiArray}
    for name, kind in kinds.items():
        rig.hear(f"uncert_seg/{name}", kind)
    park(rig, at=100.0)
    rig.publish_lens(FOCAL)
    diagnose(rig, "tf_static", blocked)
    assert rig.heard["limit_reason"][-1].data == "no_geometry" and not rig.heard["ground_map"]

    rig.publish_mount(CAMERA_HEIGHT, ahead=0.5)
    reach(rig, "limit_reason", lambda why: why in ("unknown_thing", "obstacle"), blocked)
    rig.until(
        lambda: [x for x in rig.heard["ground_map"][-1:] if x.header.frame_id == "odom"], blocked
    )
    info, cells = (grid := rig.heard["ground_map"][-1]).info, np.array(grid.data)
    lane = cells.reshape(info.height, info.width)[int(-info.origin.position.y / info.resolution)]
    ahead = info.origin.position.x + info.resolution * np.arange(info.width) - 100.5
    assert ahead[lane == 100].min() == pytest.approx(10, abs=1.5)
    assert set(lane[(ahead > 4) & (ahead < 8)]) == {0} and lane[0] == -1
    assert grid.header.stamp in [header.stamp for header in rig.sent]

    planner, reverse = rig.create_publisher(Twist, "cmd_vel_in", 1), Twist()
    reverse.linear.x = -1.0
    rig.create_timer(0.05, lambda: planner.publish(reverse))
    # On a busy machine the first answers can be 0, for a late frame or late odometry.
    reach(rig, "clearance", lambda x: x[0] < 0 and Clearance(*x).limit_past_unseen > 0.3, blocked)
    answers = [Clearance(*message.data) for message in rig.heard["clearance"]]
    assert all(answer.limit <= 0.3 for answer in answers if answer.forward < 0)

    kind, everything = message_type("tf2_msgs/TFMessage"), StaticTransforms()
    latched = QoSProfile(depth=9, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    rig.create_subscription(kind, "tf_static", static.append, latched, raw=True)
    rig.until(lambda: len(static) == 2, blocked)
    for data in static:
        everything.add(deserialise(data, Topic("tf2_msgs/msg/TFMessage", None)))
    level = [[1, 0, 0, 0.5], [0, 1, 0, 0], [0, 0, 1, CAMERA_HEIGHT], [0, 0, 0, 1]]
    assert everything.between("base_link", "lens_scan") == pytest.approx(np.array(level))


@pytest.mark.parametrize("pitch", [0.0, 0.3])
def test_without_a_mount_in_tf_static_the_scan_hangs_level_from_the_images_frame(pitch):
    tree, mount = StaticTransforms(), Mount.looking(1.5, pitch)
    tree.add(scan_transform("scan", "lens", mount, Sensors(Parameters())))
    forward, _, up = tree.between("lens", "scan")[:3, :3].T
    assert forward == pytest.approx([0, -math.sin(pitch), math.cos(pitch)])
    assert up == pytest.approx([0, -math.cos(pitch), -math.sin(pitch)])


def test_a_robot_that_loses_its_depth_stops_and_does_not_take_the_ground_for_flat(start):
    rig, free = start(camera_height=CAMERA_HEIGHT, max_depth_gap=0.5, **PATIENT), street()
    depths, metres = rig.create_publisher(Image, "depth", 2), render_street(1, 0).depth
    rig.publish_lens(FOCAL)
    diagnose(rig, "nobody subscribes", free)
    assert not depths.get_subscription_count()

    def send_depth():
        message = raw_image(depth_image(np.minimum(metres[::4, ::4], 60), "32FC1"))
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
    rig.heard["diagnostics"].clear()  # it is logged with these, once a second
    rig.until(lambda: len(rig.heard["diagnostics"]) > 2, clear[:1])
    assert rig.log.read_text().count("max_corridor_blob") == 1
