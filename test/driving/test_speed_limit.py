import json
import math
from dataclasses import replace

import numpy as np
import pytest
from ground import PERSON, Box, Camera
from hypothesis import given
from hypothesis import strategies as st

from uncert_seg_ros import InputError
from uncert_seg_ros.driving.path import Path
from uncert_seg_ros.driving.settings import DrivingSettings
from uncert_seg_ros.driving.speed_limit import SpeedLimiter, stopping_speed
from uncert_seg_ros.odd.status import OddStatus

CAMERA = Camera()  # it sees the ground from 2.1 m on
FINDER, INSIDE = CAMERA.finder(), OddStatus("in_odd", "")


class Robot:
    """It moves as it is told, whatever its limit, among boxes that are placed from its start."""

    def __init__(self, fps=10, odometry=True, **settings):
        self.limiter = SpeedLimiter(DrivingSettings(**{"max_speed": 5.0} | settings))
        self.step, self.odometry, self.time, self.place = 1 / fps, odometry, 100.0, 0.0

    def drive(self, *boxes, speed=0.0, turn=0.0, frames=5):
        for _ in range(frames):
            self.time, self.place = self.time + self.step, self.place + speed * self.step
            if self.odometry:
                self.limiter.move(speed, turn, self.time)
            seen = CAMERA.sees(*(replace(box, ahead=box.ahead - self.place) for box in boxes))
            self.limiter.observe(FINDER(seen, CAMERA.info, None), self.time)
        return self.limiter.limit(INSIDE, self.time)


@given(st.floats(0, 50), st.floats(0, 2), st.floats(0.1, 10))
def test_a_robot_at_the_stopping_speed_uses_up_exactly_its_room(room, delay, braking):
    speed = stopping_speed(room, delay, braking)
    times = np.linspace(0, speed / braking, 1001)
    braked = (speed - braking * times).mean() * times[-1]
    assert speed * delay + braked == pytest.approx(room, abs=1e-6)


@given(st.floats(-0.3, 0.3), st.floats(0.1, 9), st.floats(-0.6, 0.6))
def test_a_point_is_found_on_the_arc_that_a_robot_drives(curvature, along, left):
    headings = curvature * along * (np.arange(2000) + 0.5) / 2000
    end = np.exp(1j * headings).mean() * along + 1j * left * np.exp(1j * curvature * along)
    found = Path(curvature, 1.0).distances(np.array([end.real]), np.array([end.imag]))[0]
    if abs(abs(left) - 0.5) > 1e-3:
        assert found == pytest.approx(along if abs(left) < 0.5 else math.inf, abs=1e-3)


@pytest.mark.parametrize("odometry", [True, False])
def test_only_what_lies_within_the_robots_width_counts_and_from_its_front(odometry):
    beside = Box(6, left=0.9)
    assert Robot(odometry=odometry).drive(beside).speed_limit == 5
    found = Robot(odometry=odometry, robot_width=1.6, robot_front=1.0).drive(beside)
    assert found.clear_distance == pytest.approx(5, abs=0.35) and 2 < found.speed_limit < 3.4


def test_the_arc_of_the_odometry_is_followed_also_after_a_stop():
    box, robot = Box(5, left=1.4), Robot()
    assert Robot().drive(box, speed=0.1, turn=-0.01).clear_distance > 10
    assert robot.drive(box, speed=0.1, turn=0.01).clear_distance == pytest.approx(5, abs=0.4)
    assert robot.drive(box).clear_distance < 5.4
    assert robot.drive(box, turn=0.5).clear_distance == 20


def test_a_turn_out_of_view_is_not_clear_but_the_robot_can_start_again():
    robot = Robot()
    assert robot.drive(speed=0.4, turn=0.1).clear_distance == pytest.approx(8 * 0.706, abs=0.3)
    assert robot.drive().speed_limit == 5


def test_an_older_frame_gives_a_lower_limit_and_a_stale_one_none():
    robot = Robot(odometry=False)
    robot.drive(Box(7))
    limits = [robot.limiter.limit(INSIDE, robot.time + age) for age in (0, 0.3, 0.6, 1.1)]
    speeds = [limit.speed_limit for limit in limits]
    assert speeds[0] > speeds[1] > speeds[2] > speeds[3] == 0
    assert speeds[2] * 0.9 + speeds[2] ** 2 / 4 <= 7 - 0.5 and math.isnan(limits[3].clear_distance)


@pytest.mark.parametrize("fps", [3, 10, 30])
@pytest.mark.parametrize("odometry", [True, False])
def test_one_frame_neither_brakes_nor_frees_but_a_lasting_obstacle_does(fps, odometry):
    robot, box = Robot(fps, odometry), Box(2.3)
    robot.drive(frames=12)
    assert robot.drive(box, frames=1).speed_limit == 5
    assert {robot.drive(frames=1).speed_limit for _ in range(12)} == {5}
    assert robot.drive(box, frames=max(2, round(0.2 * fps))).speed_limit == 0
    robot.drive(box)
    assert robot.drive(frames=1).speed_limit == 0


@pytest.mark.parametrize("fps", [10, 20, 30])
def test_an_obstacle_that_shows_in_every_other_frame_counts_in_all(fps):
    robot = Robot(fps)
    found = [robot.drive(*[Box(4)] * (frame % 2), frames=1).clear_distance for frame in range(30)]
    assert max(found[12:]) < 4.2


def test_a_robot_that_obeys_stops_with_the_obstacle_in_view_and_drives_on_when_it_has_gone():
    robot, speed, box = Robot(), 5.0, Box(16)
    for _ in range(70):
        limit = robot.drive(box, speed=speed, frames=1).speed_limit
        speed = max(speed - 0.2, min(speed, limit))
    assert speed < 0.02 and 2.1 < 16 - robot.place < 2.7
    assert robot.drive().speed_limit == 5


@pytest.mark.parametrize("speed", [0.2, 3.0])
def test_an_obstacle_under_the_lower_edge_stays_until_its_place_is_seen_free(speed):
    robot, box = Robot(forget_after=1.0), Box(3.6, top=0.2)
    robot.drive(box, speed=speed, frames=round(24 / speed))
    assert not CAMERA.free_space(replace(box, ahead=3.6 - robot.place)).blocked.any()
    found = robot.drive(box, frames=30)
    assert found.speed_limit == 0 and found.clear_distance == pytest.approx(1.1, abs=0.2)
    assert "went out of view" in found.reason
    robot.odometry = False
    assert robot.drive(box, frames=10).speed_limit == 0
    robot.odometry = True
    assert robot.drive(speed=-1.0, frames=20).speed_limit == 5


def test_without_odometry_it_stays_for_forget_after():
    robot, box = Robot(odometry=False, forget_after=3.0), Box(4.5, top=0.1)
    robot.drive()
    robot.drive(box, speed=3.0, frames=11)
    assert robot.drive(box, frames=20).speed_limit == 0
    assert robot.drive(box, frames=20).speed_limit == 5


@pytest.mark.parametrize("height", [0.8, 1.7])
def test_a_person_too_near_for_the_feet_to_show_is_seen_to_leave(height):
    robot, person = Robot(), Box(3.6, top=height, kind=PERSON)
    robot.drive(person, speed=2.0, frames=12)
    assert robot.drive(person, frames=20).speed_limit == 0
    assert robot.drive(frames=1).speed_limit == 0 and robot.drive(frames=14).speed_limit == 5


def test_the_edge_of_fog_moves_with_the_robot_and_leaves_no_obstacle_behind():
    robot = Robot()
    for _ in range(10):
        fog = Box(robot.place + 2.6, width=100, top=10)
        assert robot.drive(fog, speed=2.0, frames=1).speed_limit < 1.5
    assert robot.drive().speed_limit == 5


def test_a_box_that_hid_the_ground_up_to_a_wall_is_remembered_too():
    robot, things = Robot(), (Box(3.0, top=0.4), Box(4.4, width=100, top=3))
    assert not CAMERA.free_space(*things).ground_behind.any()
    robot.drive(*things, speed=1.0, frames=19)
    assert robot.drive(*things, frames=20).clear_distance < 1.2


def test_a_person_who_walks_past_a_hidden_box_does_not_take_it_away():
    robot, box = Robot(), Box(3.6, top=0.2)
    robot.drive(box, speed=2.0, frames=12)
    robot.drive(box, Box(3.9, top=1.7, kind=PERSON))
    assert robot.drive(box, frames=30).speed_limit == 0


def test_reversing_keeps_the_forward_limit_and_a_rear_camera_counts_it_as_forward():
    assert Robot().drive(speed=-0.4, turn=0.1).speed_limit == 5
    assert Robot(rear_camera=True).drive(speed=-0.4, turn=0.1).clear_distance < 6


@pytest.mark.parametrize(
    ("status", "speed"),
    [
        (OddStatus("out_of_odd", "", "novelty"), 0.7),
        (OddStatus("leaving_odd", "", "novelty"), 0.7),
        (OddStatus("out_of_odd", "", "expected_accuracy"), 0),
        (OddStatus("out_of_odd", "", "novelty", out=("novelty", "uncertain_fraction")), 0),
        (OddStatus("unknown", "", "novelty"), 0),
        (OddStatus("out_of_odd", ""), 0),
    ],
)
def test_only_an_alarm_of_slow_signals_allows_the_cautious_speed(status, speed):
    robot = Robot(slow_signals=("novelty",), cautious_speed=0.7)
    robot.drive()
    assert robot.limiter.limit(status, robot.time).speed_limit == speed
    robot.drive(Box(2))
    assert robot.limiter.limit(status, robot.time).speed_limit == 0


def test_a_misspelt_slow_signal_is_refused():
    with pytest.raises(InputError, match=r"'novel', which slow.*novelty"):
        DrivingSettings(slow_signals=("novel",))


def test_odometry_that_is_no_number_is_no_message():
    robot = Robot()
    robot.limiter.move(math.nan, 0.0, robot.time)
    robot.limiter.move(1.0, math.inf, robot.time)
    assert robot.drive(Box(5)) == Robot().drive(Box(5))


def test_a_snapshot_carries_the_drive_on():
    robot, other, box = Robot(), Robot(), Box(3.6, top=0.2)
    robot.drive(box, speed=2.0, turn=0.01, frames=10)
    other.time, other.place = robot.time, robot.place
    other.limiter.restore(json.loads(json.dumps(robot.limiter.snapshot(), allow_nan=False)))
    assert other.drive(box, speed=1.0) == robot.drive(box, speed=1.0)
    assert other.drive(box).speed_limit == 0
