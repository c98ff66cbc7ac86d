import cv2
import numpy as np
import pytest
from messages import depth_image

pytest.importorskip("rclpy", reason="no ROS 2 is sourced, and its wheels are for x86-64 Linux")

from rig import raw_image
from sensor_msgs.msg import CompressedImage, Image, PointCloud2
from std_msgs.msg import Header

from uncert_seg_ros.geometry.clouds import POINT
from uncert_seg_ros.synthetic.street_renderer import CAMERA_HEIGHT, render_street

FOCAL = 396.0


def reach_diagnosis(rig, words, frames):
    rig.heard["diagnostics"].clear()
    rig.until(lambda: any(words in report["points"] for report in rig.heard["diagnostics"]), frames)


def test_a_wall_at_two_metres_and_each_fault_of_depth(start, clear):
    rig, camera = (
        start(max_depth_gap=0.3),
        {"lag": 0, "size": (90, 160), "metres": 2.0, "frame": "lens"},
    )
    depths = rig.create_publisher(Image, "depth", 2)
    reach_diagnosis(rig, "nobody subscribes", clear)
    assert not depths.get_subscription_count()
    rig.hear("uncert_seg/points", PointCloud2)
    reach_diagnosis(rig, "camera_info is missing", clear)
    rig.publish_lens(FOCAL)
    reach_diagnosis(rig, "depth is missing", clear)
    rig.reach("in_odd", clear)

    def send_depth():
        message = raw_image(depth_image(np.full(camera["size"], camera["metres"]), "16UC1"))
        message.header = Header(stamp=rig.get_clock().now().to_msg(), frame_id=camera["frame"])
        message.header.stamp.sec -= camera["lag"]
        depths.publish(message)

    rig.create_timer(0.07, send_depth)
    rig.until(lambda: rig.heard["points"], clear)
    cloud = rig.heard["points"][-1]
    assert cloud.header in rig.sent
    assert [field.name for field in cloud.fields] == ["x", "y", "z", "label", "confidence"]
    points = np.frombuffer(cloud.data, POINT)
    assert np.abs(points["z"] - 2).max() < 0.02
    assert points["x"].min() == pytest.approx(-2 * 318 / FOCAL, abs=0.02)
    for change, words in (
        ({"frame": "infrared"}, "depth is in frame infrared and the image in lens"),
        ({"metres": 0}, "the depth is empty"),
        ({"size": (48, 64)}, "register the depth"),
        ({"lag": 50}, "stale"),
    ):
        camera |= change
        reach_diagnosis(rig, words, clear)
        rig.reach("in_odd", clear)


def test_an_obstacle_on_flat_ground_at_ten_metres(start):
    rig, rgb = start(camera_height=CAMERA_HEIGHT), render_street(1, 0).rgb
    foot = round(180 + FOCAL * CAMERA_HEIGHT / 10)
    rgb[foot - 40 : foot, 300:340] = (230, 40, 160)
    rig.publish_lens(FOCAL)
    rig.hear("uncert_seg/obstacle_points", PointCloud2)
    rig.until(lambda: rig.heard["obstacle_points"], [rgb])
    points = np.frombuffer(rig.heard["obstacle_points"][-1].data, POINT)
    ahead = points[np.abs(points["x"]) < 0.3]
    assert ahead["z"].min() == pytest.approx(10, rel=0.1)
    assert ahead["y"] == pytest.approx(CAMERA_HEIGHT, abs=0.01)


def test_compressed_depth_marks_all_outside_the_odd_if_asked(start, clear, foggy):
    topic, blanking = "depth/compressedDepth", {"blank_outside_odd": True, "point_stride": 8}
    rig = start(arguments=["-r", f"depth:={topic}"], max_depth_gap=0.3, **blanking)
    png = cv2.imencode(".png", np.full((360, 640), 2000, np.uint16))[1].tobytes()
    depths = rig.create_publisher(CompressedImage, topic, 2)
    depth = CompressedImage(format="16UC1; compressedDepth png", data=bytes(12) + png)

    def send_depth():
        depth.header.stamp = rig.get_clock().now().to_msg()
        depths.publish(depth)

    def reach_cloud(name, is_wanted, frames):
        (heard := rig.heard[name]).clear()
        rig.until(lambda: any(is_wanted(cloud.width) for cloud in heard), frames)

    rig.create_timer(0.07, send_depth)
    rig.publish_lens(FOCAL)
    for name in ("obstacle_points", "drivable_points"):
        rig.hear(f"uncert_seg/{name}", PointCloud2)
    reach_cloud("drivable_points", lambda count: count > 100, clear)
    rig.reach("out_of_odd", foggy)
    reach_cloud("drivable_points", lambda count: count == 0, foggy)
    reach_cloud("obstacle_points", lambda count: count == 45 * 80, foggy)
