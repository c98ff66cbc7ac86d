import math
from types import SimpleNamespace

import numpy as np
import pytest

from uncert_seg_ros.geometry.mount import Mount, StaticTransforms
from uncert_seg_ros.geometry.pose import Pose

OPTICAL = (-math.pi / 2, 0, -math.pi / 2)


def parts(position, angles):
    """Roll, pitch and yaw as a quaternion, by multiplying one for each."""
    axis, scalar = np.zeros(3), 1.0
    for unit, angle in zip(np.eye(3), angles, strict=True):
        turn, cos = unit * math.sin(angle / 2), math.cos(angle / 2)
        axis, scalar = cos * axis + scalar * turn + np.cross(turn, axis), cos * scalar - turn @ axis
    quaternion = *axis, scalar
    return (SimpleNamespace(**dict(zip("xyzw", x, strict=False))) for x in (position, quaternion))


def tree(*links):
    transforms = StaticTransforms()
    for parent, child, position, angles in links:
        translation, rotation = parts(position, angles)
        link = SimpleNamespace(
            header=SimpleNamespace(frame_id=parent),
            child_frame_id=child,
            transform=SimpleNamespace(translation=translation, rotation=rotation),
        )
        transforms.add(SimpleNamespace(transforms=[link]))
    return transforms


URDF = (
    ("base_footprint", "base_link", (0, 0, 0.2), (0, 0, 0)),
    ("/base_link", "mast", (0.5, 0, 1.0), (0, 0, 0.3)),
    ("mast", "camera_link", (0.1, 0, 0), (0.02, 0.2, 0)),
    ("camera_link", "/optical", (0, 0, 0), OPTICAL),
)


@pytest.mark.parametrize("frame", ["optical", "/optical", "camera_link"])
def test_the_chain_of_a_urdf_gives_the_mount_over_the_ground(frame):
    mount = tree(*URDF).mount("base_link", frame)
    assert mount.position == pytest.approx((0.5 + 0.1 * math.cos(0.3), 0.1 * math.sin(0.3), 1.2))
    assert mount.angles == pytest.approx((0.02, 0.2, 0.3))


def test_without_base_footprint_base_link_is_on_the_ground():
    assert tree(*URDF[1:]).mount("base_link", "optical").height == pytest.approx(1.0)


@pytest.mark.parametrize(
    "links",
    [
        URDF[:2] + URDF[3:],
        (*URDF[:2], ("mast", "camera_link", (math.nan, 0, 0), (0, 0, 0)), URDF[3]),
        (URDF[0], ("optical", "camera_link", (0, 0, 0), (0, 0, 0)), URDF[3]),
    ],
)
def test_a_broken_chain_gives_no_mount(links):
    assert tree(*links).mount("base_link", "optical") is None


def test_a_camera_that_looks_straight_down_has_the_yaw_of_its_pictures_top():
    mount = Mount.looking(1.0, math.pi / 2, yaw=0.4)
    assert mount.angles == pytest.approx((0, math.pi / 2, 0.4))
    assert np.allclose(mount.changed(2.0, mount.pitch).rotation, mount.rotation)


def odometry(child, position, angles):
    position, orientation = parts(position, angles)
    return SimpleNamespace(
        header=SimpleNamespace(stamp=SimpleNamespace(sec=3, nanosec=5 * 10**8), frame_id="odom"),
        child_frame_id=child,
        pose=SimpleNamespace(pose=SimpleNamespace(position=position, orientation=orientation)),
        twist=SimpleNamespace(twist=SimpleNamespace(linear=SimpleNamespace(x=0.0, y=0.0))),
    )


def test_the_odometry_of_a_sensor_becomes_that_of_the_robot():
    pose = Pose.of(
        odometry("mast", (4, 0.5, 1), (0, 0, math.pi / 2 + 0.3)), 7.0, tree(*URDF), "base_link"
    )
    assert (pose.stamp, pose.x, pose.y, pose.heading) == pytest.approx((3.5, 4, 0, math.pi / 2))


def test_a_pose_has_its_tilt_and_a_zero_quaternion_is_no_pose():
    message = odometry("base_link", (0, 0, 0), (0.1, 0.05, 2.0))
    pose = Pose.of(message, 0.0)
    assert (pose.roll, pose.pitch, pose.heading) == pytest.approx((0.1, 0.05, 2.0))
    message.pose.pose.orientation = SimpleNamespace(x=0, y=0, z=0, w=0)
    assert math.isnan(Pose.of(message, 0.0).heading)
