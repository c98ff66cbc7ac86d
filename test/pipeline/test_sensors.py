import math

import numpy as np
import pytest
from incident import lens, mount, odometry, twist
from messages import depth_image

from uncert_seg_ros.pipeline.frame import Frame
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.pipeline.sensors import Command, Sensors
from uncert_seg_ros.recordings.bag_writer import header


def with_depths(*heard):
    """Each is a stamp and an arrival. The first shows a wall at 1 m, the next at 2 m, and so on."""
    sensors = Sensors(Parameters(), has_depth=True)
    sensors.hear("camera_info", lens((36, 64), 40), 0)
    for metres, (stamp, arrival) in enumerate(heard, 1):
        message = depth_image(np.full((36, 64), float(metres)))
        message.header = header(round(stamp * 1e9), "camera")
        sensors.hear("depth", message, arrival)
    return sensors


@pytest.mark.parametrize(
    ("stamp", "heard", "expected"),
    [
        (5.0, [(4.9, 9.9), (5.01, 10.0), (5.1, 10.1)], 2),
        (5.0, [(5.0, 10.1), (4.93, 10.11)], 1),
        (0.0, [(0, 9.8), (0, 9.98), (0, 10.1)], 2),
        (5.0, [], "missing"),
        (5.0, [(4.8, 10.0)], "stale"),
        (0.0, [(0, 9.7)], "stale"),
        (5.0, [(5.0, 9.6), (5.0, 9.7)], "stale"),
        (5.0, [(5.0, 2.0)], "stale"),  # as from the last round of a looped bag
    ],
)
def test_a_frame_gets_its_own_depth_or_a_fault(stamp, heard, expected):
    sight = with_depths(*heard).at(Frame(stamp, 10.0, None)).sight
    if isinstance(expected, str):
        assert sight.depth is None and expected in sight.fault
    else:
        assert (sight.depth.metres[0, 0], sight.fault) == (expected, "")


def test_a_frame_waits_only_while_a_nearer_depth_can_come():
    frame = Frame(5.0, 10.0, None)
    assert with_depths((4.8, 9.85), (4.9, 9.95)).ready_at(frame) == pytest.approx(10.1)
    assert with_depths((4.88, 9.9), (4.98, 10.0)).ready_at(frame) < 10
    assert with_depths((1.0, 6.0)).ready_at(frame) < 10


def test_each_pose_and_command_is_handed_on_once_and_in_order():
    sensors = Sensors(Parameters())
    sensors.hear("tf_static", mount(1.2), 0)
    sensors.hear("odom", odometry(1.0, x=3), 1.0)
    sensors.hear("cmd_vel_in", twist(0.5, 0.1), 1.1)
    first, second = (sensors.at(Frame(1.2, 1.2, None, frame_id=x)) for x in ("camera", "other"))
    pose, command = first.moves
    assert (pose.x, command.motion.turn, type(command)) == (3, 0.1, Command)
    assert first.sight.mount.position[2] == 1.2
    assert (second.moves, second.sight.mount) == ((), None)


@pytest.mark.parametrize(
    ("at", "moving"),
    [
        (lambda t: {"x": 2 * t}, True),  # lidar odometry, with no twist
        (lambda t: {"heading": math.pi - 0.45 + 0.5 * t}, True),
        (lambda t: {"forward": 1.0}, True),
        (lambda t: {"x": 0.3 * t}, None),
        (lambda t: {"x": math.nan}, None),
        (lambda t: {"x": 0.01 * math.sin(70 * t)}, False),
        (lambda t: {"x": 50.0 * (t > 0.8)}, False),  # a jump of the frame
    ],
)
@pytest.mark.parametrize("stamped", [1, 0])
def test_the_pose_or_the_twist_says_whether_the_robot_moves(at, moving, stamped):
    sensors = Sensors(Parameters())
    for time in np.arange(0, 1.01, 0.05):
        sensors.hear("odom", odometry(time * stamped, **at(time)), time)
    assert sensors.moving(1.0) is moving
    assert sensors.moving(1.9) is None
