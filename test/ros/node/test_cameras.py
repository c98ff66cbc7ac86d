import array
import time

import numpy as np
import pytest
import video
from messages import ENCODINGS, encoded, file_bytes

pytest.importorskip("rclpy", reason="no ROS 2 is sourced, and its wheels are for x86-64 Linux")

from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rig import IMAGE_OUTPUTS, raw_image, values
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import Float32

from uncert_seg_ros.perception.image_files import find_images, open_image, read_rgb
from uncert_seg_ros.perception.scaling import scale_image
from uncert_seg_ros.synthetic.harmless import noisy

NODE = ["-m", "uncert_seg_ros.ros.node"]


def labels_of(rig, frame):
    rig.sent.clear()
    rig.until(lambda: any(m.header in rig.sent for m in rig.heard["labels"][-1:]), [frame])
    message = rig.heard["labels"][-1]
    return np.frombuffer(message.data, np.uint8).reshape(message.height, message.width)


def test_camvid_and_india_then_under_water_then_silence(start, data):
    rig = start(program=NODE)
    rig.reach("in_odd", [read_rgb(path) for path in find_images(data / "camvid/test")])
    rig.until(
        lambda: all(rig.heard[name] for name in IMAGE_OUTPUTS),
        [read_rgb(find_images(data / "camvid/test")[0])],
    )
    for name in IMAGE_OUTPUTS:
        message, channels = rig.heard[name][-1], 3 if name == "overlay" else 1
        assert (message.height, message.width, message.step) == (360, 480, 480 * channels)
        assert message.header in rig.sent
    india, water = (
        list(map(read_rgb, find_images(data / folder)[:30]))
        for folder in ("idd_lite/leftImg8bit/test", "suim/test/images")
    )
    rig.reach("out_of_odd: the model cannot see well", water)
    rig.reach("in_odd", india)
    rig.reach("out_of_odd: the model cannot see well", water)
    status = rig.heard["odd_status"][-1]
    assert (status.status[0].name, status.status[0].level) == ("odd", b"\x02")
    assert status.header in rig.sent
    assert 0 < float(values(status)["expected_accuracy"]) < 0.7
    rig.reach("unknown: the camera is silent")
    assert "trained on streets of Cityscapes, CamVid" in rig.log.read_text()


def test_every_encoding_and_changes_of_size(start, clear, segmenter):
    rig, rgb = start(channel_order="bgr"), clear[0]
    expected = segmenter(rgb).labels
    ambiguous = encoded(rgb, "bgr8")
    ambiguous.encoding = "8UC3"
    for message in (ambiguous, *(encoded(rgb, name, 2, True) for name in ENCODINGS)):
        least = 0.7 if "mono" in message.encoding else 0.95
        assert (labels_of(rig, raw_image(message)) == expected).mean() > least, message.encoding
    for size in ((641, 359), (2, 3), (2160, 3840)):
        assert labels_of(rig, scale_image(rgb, size)).shape == size


def test_compressed_transport_at_a_point_clouds_size(start, clear):
    rig = start(transport="compressed", output_width=212, output_height=120)
    rig.reach("set transport to raw")
    rig.plug(CompressedImage, "image/compressed")
    frames = [
        CompressedImage(format=k, data=array.array("B", file_bytes(rgb, k)))
        for rgb in clear[:3]
        for k in ("jpeg", "png")
    ]
    rig.reach("in_odd", frames)
    assert labels_of(rig, frames[0]).shape == (120, 212)
    rig.plug(CompressedImage, "image")  # with no ending, as Isaac ROS has it
    assert labels_of(rig, frames[0]).shape == (120, 212)


def test_either_reliability_connects_and_silence_is_explained(start, clear):
    rig = start()
    rig.plug(topic="elsewhere")
    rig.reach("no publisher")
    rig.plug(CompressedImage, "image/compressed")
    rig.reach("set transport to compressed")
    for qos in (2, qos_profile_sensor_data):
        rig.plug(qos=qos)
        rig.reach("no image arrives")
        rig.reach("in_odd", clear)


def test_a_qos_override_is_obeyed_and_its_mismatch_named(start):
    rig = start(arguments=["-p", "qos_overrides.NS/image.subscription.reliability:=reliable"])
    rig.plug(qos=qos_profile_sensor_data)
    rig.reach("QoS mismatch")
    rig.until(
        lambda: any("QoS mismatch" in report["reason"] for report in rig.heard["diagnostics"])
    )
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    rig.create_subscription(Float32, "uncert_seg/speed_limit", print, latched)
    rig.until(lambda: f"cannot hear {rig.space}/uncert_seg/speed_limit" in rig.log.read_text())
    assert rig.log.read_text().count("cannot hear") == 1


def test_unreadable_frames_are_counted_and_named_once(start, clear):
    rig, depth = start(), encoded(clear[0], "mono16")
    depth.encoding = "16UC1"
    rig.reach("unreadable: 16UC1 is a depth image", [raw_image(depth)])
    rig.until(
        lambda: any(int(r["frames_unreadable"]) > 5 for r in rig.heard["diagnostics"]),
        [raw_image(depth)],
    )
    rig.reach("in_odd", clear)
    assert rig.heard["diagnostics"][-1]["backend"] == "cpu"
    assert rig.log.read_text().count("unreadable frame:") == 1


def test_cv_bridge_is_used_only_by_choice(start, tmp_path, monkeypatch, clear):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    (tmp_path / "cv_bridge.py").write_text("raise ImportError('built for NumPy 1')")
    broken = start(decoder="cv_bridge")
    assert broken.process.wait(60) == 2
    assert "set decoder to builtin" in broken.log.read_text()
    (tmp_path / "cv_bridge.py").write_text(
        "import numpy\nclass CvBridge:\n def imgmsg_to_cv2(self, message, encoding):\n"
        "  assert encoding == 'rgb8'\n  return numpy.zeros((7, 9, 3), 'uint8')"
    )
    assert labels_of(start(decoder="cv_bridge"), clear[0]).shape == (7, 9)


def test_h264_that_is_joined_between_key_frames_with_the_small_outputs(start, clear, segmenter):
    rig = start(transport="compressed", input_size=192)
    rig.hear("uncert_seg/overlay/compressed", CompressedImage)
    rig.hear("uncert_seg/expected_accuracy", Float32)
    rig.plug(CompressedImage, "image/compressed", qos=30)
    stream = [
        CompressedImage(format="h264", data=array.array("B", content))
        for _, content in video.packets(clear[:16], key_every=8)
    ]
    rig.reach("key frame", stream[1:8])
    rig.reach("in_odd", stream)
    rig.until(lambda: rig.heard["compressed"] and rig.heard["expected_accuracy"], stream)
    assert 0.8 < rig.heard["expected_accuracy"][-1].data < 1
    with open_image(bytes(rig.heard["compressed"][-1].data)) as overlay:
        assert (overlay.format, overlay.height) == ("JPEG", 360)


def test_a_still_picture_is_parked_or_frozen_as_odom_says(start, clear):
    rig, rng, odometry = start(), np.random.default_rng(0), Odometry()
    parked = [noisy(clear[0], 1.5, rng) for _ in range(12)]
    wheels = rig.create_publisher(Odometry, "odom", 1)
    rig.create_timer(0.05, lambda: wheels.publish(odometry))
    rig.reach("in_odd", parked)
    place = odometry.pose.pose.position  # the twist stays zero, as lidar odometry leaves it
    rig.create_timer(0.02, lambda: setattr(place, "x", 2 * time.monotonic()))
    rig.reach("stands still while the robot moves", parked)
    rig.reach("in_odd", clear)


def test_no_label_is_certain_outside_the_odd_if_asked(start, clear, foggy):
    rig = start(program=NODE, blank_outside_odd=True)
    for state, frames, is_blank in (("in_odd", clear, False), ("out_of_odd", foggy, True)):
        rig.reach(state, frames)
        rig.heard["certain_labels"].clear()
        rig.until(lambda: len(rig.heard["certain_labels"]) > 2, frames)
        assert (set(rig.heard["certain_labels"][-1].data) == {254}) == is_blank
