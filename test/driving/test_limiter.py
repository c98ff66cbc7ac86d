"""The limit of a robot among boxes. The default camera sees the ground from 2.1 m on."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from ground import INSIDE, PERSON, ROAD, SIDEWALK, SKY, Box, Camera, Robot, cell_at
from hypothesis import given
from hypothesis import strategies as st

from uncert_seg_ros import InputError
from uncert_seg_ros.driving.ground import SKETCH
from uncert_seg_ros.driving.settings import DrivingSettings
from uncert_seg_ros.driving.sweep import stopping_speed
from uncert_seg_ros.geometry.settings import CloudSettings, FreeSpaceSettings
from uncert_seg_ros.odd.status import OddStatus

WITH_AND_WITHOUT_ODOMETRY = pytest.mark.parametrize("odometry", [True, False])


def person(ahead, left=0.0, top=1.7):
    return Box(ahead, left, 0.5, top, kind=PERSON)


@given(st.floats(0, 50), st.floats(0, 2), st.floats(0.1, 10))
def test_a_robot_at_the_stopping_speed_uses_up_exactly_its_room(room, delay, braking):
    speed = stopping_speed(room, delay, braking)
    times = np.linspace(0, speed / braking, 1001)
    braked = (speed - braking * times).mean() * times[-1]
    assert speed * delay + braked == pytest.approx(room, abs=1e-6)


@WITH_AND_WITHOUT_ODOMETRY
def test_only_what_lies_within_the_robots_width_counts_and_from_its_front(odometry):
    beside = Box(6, left=0.9)
    assert Robot(odometry=odometry).drive(beside).speed_limit == 5
    found = Robot(odometry=odometry, robot_width=1.6, robot_front=1.0).drive(beside)
    assert found.clear_distance == pytest.approx(5, abs=0.35) and 2 < found.speed_limit < 3.4


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("thing", [Box(7, 0.4, 0.12, 1.0), person(7, 0.6), person(1.2, 0.55)])
def test_a_post_or_a_person_just_inside_the_side_of_the_path_counts(thing, side):
    found = Robot(min_drivable_chance=0.8).drive(replace(thing, left=side * thing.left))
    assert found.clear_distance < thing.ahead + 0.3


@pytest.mark.parametrize(
    ("thing", "reason", "words"),
    [
        (person(4), "person", "slowed for a person, "),
        (Box(4, kind=SKY), "obstacle", "an obstacle"),
        (Box(2.2), "unknown_thing", "stopped for a thing that the model does not know"),
        (Box(4, 0, 9, kind=SIDEWALK, length=9), "edge", "sidewalk (drivable_classes is road)"),
    ],
)
def test_each_limit_has_its_reason_and_its_place(thing, reason, words):
    robot = Robot()
    robot.place, robot.report = 0j, lambda pose: replace(pose, x=30.0, y=-5.0, heading=math.pi / 2)
    found = robot.drive(thing)
    assert found.limit_reason == reason and words in found.reason
    assert found.place == pytest.approx((30, thing.ahead - 5), abs=0.45)
    assert cell_at(robot.ground, *found.place) == 100 and robot.ground.grid.frame == "odom"
    assert [cell_at(robot.ground, 30, y) for y in (-3, 4, -8)] == [0, -1, -1]
    ((_, row),) = robot.ground.in_picture([found.place])
    assert row * 288 == pytest.approx(144 + 300 / thing.ahead, abs=4)
    sketch, inks = robot.ground.sketch(found), list(SKETCH)
    rows = [np.nonzero(sketch == inks.index(name))[0].mean() for name in (reason, "robot")]
    assert (rows[1] - rows[0]) / 96 * robot.ground.sketch_metres == pytest.approx(
        thing.ahead, abs=0.6
    )


def test_a_clear_way_says_so():
    found = Robot().drive(speed=1.5)
    assert (found.speed_limit, found.limit_reason) == (5, "clear")
    assert found.driven_speed == pytest.approx(1.5) and found.clear_distance > 19


def test_the_arc_is_followed_also_after_a_stop_and_the_robot_can_leave_it():
    box, robot = Box(5, left=1.4), Robot()
    assert Robot().drive(box, speed=0.2, turn=-0.02).clear_distance > 10
    assert robot.drive(box, speed=0.2, turn=0.02).clear_distance == pytest.approx(5, abs=0.4)
    box, robot = Box(3.25, 1.67, 0.2), Robot()
    assert robot.drive(box, speed=1.0, turn=0.25, frames=15).speed_limit == 0
    found = robot.drive(box, frames=8)
    assert found.clear_distance < 2.4 and found.speed_limit == 0.3
    assert robot.drive(box, frames=1, command=(1, 0, -0.1)).speed_limit > 3
    assert robot.drive(box, turn=-0.3, frames=8).speed_limit == 5


@pytest.mark.parametrize("radius", [0.6, 1.4])
def test_a_tight_bend_slows_the_robot_and_never_stops_it(radius):
    robot = Robot()
    found = [robot.drive(speed=0.3, turn=0.3 / radius, frames=2) for _ in range(20)]
    assert min(x.speed_limit for x in found) >= 0.3 and found[-1].limit_reason == "unseen"
    assert Robot(creep_speed=0.0).drive(speed=0.3, turn=0.5, frames=30).speed_limit == 0


def test_steering_towards_a_box_that_has_left_the_picture_stops_the_robot():
    robot, box = Robot(), Box(5, 1.5)
    assert robot.drive(box, speed=2.0, frames=18).speed_limit == 5
    assert not robot.ground.view.blocked.any()
    found = robot.drive(box, frames=1, command=(1, 0, 0.7))
    assert found.clear_distance < 2.1 and found.command_reason == "unknown_thing"


def test_a_camera_ahead_of_the_axle_follows_the_axles_arc():
    box = Box(8 * math.sin(0.8), 8 * (1 - math.cos(0.8)), 0.3)
    found = Robot(offset=1 + 0.3j).drive(box, speed=1.0, turn=1 / 8)
    assert found.clear_distance == pytest.approx(6.4 - 0.15 - 1, abs=0.4)


def test_sideways_motion_is_followed():
    found = Robot().drive(Box(6, 2.4), speed=1 + 0.4j)
    assert found.clear_distance == pytest.approx(5.5 * abs(1 + 0.4j), abs=0.4)


@WITH_AND_WITHOUT_ODOMETRY
def test_the_cameras_own_delay_is_in_the_stopping_distance(odometry):
    limits = [Robot(odometry=odometry, camera_delay=x).drive(Box(7)).speed_limit for x in (0, 0.4)]
    rooms = [v * (0.3 + delay) + v**2 / 4 for v, delay in zip(limits, (0, 0.4), strict=True)]
    assert limits[1] < limits[0] and rooms[0] == pytest.approx(rooms[1], abs=0.05)


def test_an_older_frame_gives_a_lower_limit_and_a_stale_one_none():
    robot = Robot(odometry=False)
    robot.drive(Box(7))
    limits = [robot.limiter.limit(INSIDE, robot.time + age) for age in (0, 0.3, 0.6, 1.1)]
    speeds = [limit.speed_limit for limit in limits]
    assert speeds[0] > speeds[1] > speeds[2] > speeds[3] == 0
    assert speeds[2] * 0.9 + speeds[2] ** 2 / 4 <= 7 - 0.5 and math.isnan(limits[3].clear_distance)
    assert limits[3].limit_reason == "stale"


@pytest.mark.parametrize("fps", [3, 10, 30])
@WITH_AND_WITHOUT_ODOMETRY
def test_one_frame_neither_brakes_nor_frees_but_a_lasting_obstacle_does(fps, odometry):
    robot, box = Robot(fps=fps, odometry=odometry), Box(2.3)
    robot.drive(frames=12)
    assert robot.drive(box, frames=1).speed_limit == 5
    assert {robot.drive(frames=1).speed_limit for _ in range(12)} == {5}
    assert robot.drive(box, frames=max(2, round(0.2 * fps))).speed_limit == 0
    robot.drive(box)
    assert robot.drive(frames=1).speed_limit == 0


@pytest.mark.parametrize(("fps", "every"), [(10, 2), (10, 3), (30, 2), (30, 5)])
def test_an_obstacle_that_shows_only_now_and_then_counts_all_the_time(fps, every):
    robot = Robot(fps=fps)
    robot.drive()
    found = [robot.drive(*[Box(4)] * (i % every == 0), frames=1).clear_distance for i in range(40)]
    assert max(found[25:]) < 4.2


@WITH_AND_WITHOUT_ODOMETRY
def test_a_thing_that_the_network_loses_for_a_second_does_not_free_a_waiting_robot(odometry):
    robot = Robot(odometry=odometry)
    robot.drive(Box(2.25), frames=20)
    assert {robot.drive(frames=1).speed_limit for _ in range(10)} == {0}
    assert robot.drive(frames=8).speed_limit == 5


@WITH_AND_WITHOUT_ODOMETRY
def test_a_robot_that_obeys_stops_with_a_low_thing_in_view_and_goes_on_when_it_has_gone(odometry):
    robot = Robot(odometry=odometry)
    assert robot.obey(Box(16), speed=5.0, frames=70) < 0.02 and 2.1 < 16 - robot.place.real < 2.7
    assert robot.drive(frames=17).speed_limit == 5


@pytest.mark.parametrize("depth", [False, True])
def test_it_comes_as_near_as_stop_margin_to_a_tall_thing_and_sees_it_leave(depth):
    robot = Robot(depth=depth, fps=5)
    assert robot.obey(person(4), speed=1.0, frames=50) < 0.05
    assert 0.35 < 4 - robot.place.real < 0.8
    assert robot.drive(frames=1).speed_limit < 0.05
    found = robot.drive(frames=6)  # the ground behind the feet may never have been seen
    assert found.speed_limit >= 0.3 and found.limit_reason in ("unseen", "clear")


def test_a_low_thing_that_was_once_called_a_person_is_not_crept_up_to():
    robot, low = Robot(), Box(4, top=0.25)
    robot.drive(replace(low, kind=PERSON))
    assert robot.obey(low, speed=1.0, frames=60) < 0.05 and robot.ground.view.blocked.any()


def test_a_person_whose_legs_are_taken_for_road_stays_where_they_stand():
    robot = Robot()
    robot.drive(person(5), speed=1.0, frames=10)
    found = robot.drive(replace(person(5), bottom=0.6), speed=1.0, frames=10)
    assert found.clear_distance == pytest.approx(3, abs=0.3)


def test_a_person_who_comes_nearer_under_the_picture_stops_the_creep():
    robot = Robot()
    robot.drive(person(3), speed=1.0, frames=11)
    assert robot.drive(person(3)).speed_limit == 0.3
    found = robot.drive(person(1.6), frames=3)
    assert found.speed_limit == 0 and found.person_distance < 0.6


@WITH_AND_WITHOUT_ODOMETRY
def test_it_follows_a_walker_without_stopping(odometry):
    robot, speed, speeds = Robot(odometry=odometry), 2.0, []
    for frame in range(70):
        limit = robot.drive(person(5 + 0.12 * frame), speed=speed, frames=1).speed_limit
        speeds.append(speed := min(2.0, speed + 0.1, max(limit, speed - 0.2)))
    assert min(speeds) > 0.7 and np.mean(speeds[40:]) == pytest.approx(1.2, abs=0.1)


def test_without_odometry_it_may_close_up_to_a_car_whose_foot_is_under_the_picture():
    robot, car = Robot(odometry=False), Box(3.5, width=1.2, top=1.5, kind=SKY)
    found = robot.drive(car, speed=0.6, frames=35)
    assert 1.0 < found.clear_distance < 1.45 and found.speed_limit == 0.3


@pytest.mark.parametrize("speed", [0.4, 3.0])
def test_an_obstacle_under_the_lower_edge_stays_until_its_place_is_seen_free(speed):
    robot, box = Robot(forget_after=1.0), Box(3.6, top=0.2)
    robot.drive(box, speed=speed, frames=round(24 / speed))
    assert not robot.ground.view.blocked.any()
    found = robot.drive(box, frames=30)
    assert found.speed_limit == 0 and found.clear_distance == pytest.approx(1.1, abs=0.2)
    assert "went out of view" in found.reason
    assert np.nanmin(robot.ground.scan_fields()["ranges"]) == pytest.approx(1.1, abs=0.2)
    robot.odometry = False
    assert robot.drive(box, frames=20).speed_limit == 0
    robot.odometry = True
    assert robot.drive(speed=-1.0, frames=25).speed_limit == 5


@pytest.mark.parametrize("speed", [1.0, 2.0])
@pytest.mark.parametrize("gap", [1.9, 2.1, 2.2])
def test_an_obstacle_that_is_first_seen_at_the_lower_edge_is_not_forgotten(gap, speed):
    robot = Robot()
    robot.drive(speed=speed, frames=10)
    box = Box(robot.place.real + gap + speed / 10, top=0.3)
    robot.drive(box, speed=speed, frames=round(10 / speed))
    assert not robot.ground.view.blocked.any() and robot.drive(box, frames=20).speed_limit == 0


def test_a_speck_at_the_lower_edge_of_ground_that_was_seen_does_not_stop_it():
    robot = Robot()
    robot.drive(speed=0.5, frames=10)
    speck = Box(robot.place.real + 2.12, width=0.05, top=0.05)
    assert {robot.drive(speck, speed=0.5, frames=1).speed_limit for _ in range(8)} == {5}


def test_a_hole_in_the_depth_may_be_as_small_as_one_cell():
    ground = Camera().ground(metres=Camera().metres())
    view = replace(ground.view, holes=np.zeros_like(ground.view.holes))
    view.holes[1, 70] = True
    after = ground.ground_map.after(view, ground.robot, ground.footprint, 100.1, 10.0, None)
    assert after.is_free(np.array([2.5 + 0j])).all()


def test_without_odometry_it_stays_for_forget_after():
    robot, box = Robot(odometry=False, forget_after=3.0), Box(4.5, top=0.1)
    robot.drive()
    robot.drive(box, speed=3.0, frames=11)
    assert robot.drive(box, frames=20).speed_limit == 0
    assert robot.drive(box, frames=20).speed_limit == 5
    assert "there is no odometry" in robot.limiter.notes()["odometry"]


@pytest.mark.parametrize("height", [0.8, 1.7])
def test_a_person_too_near_for_the_feet_to_show_is_seen_to_leave(height):
    robot, near = Robot(creep_speed=0.0), person(3.6, top=height)
    robot.drive(near, speed=2.0, frames=12)
    found = robot.drive(near, frames=20)
    assert found.speed_limit == 0 and found.person_distance == pytest.approx(1.2, abs=0.25)
    assert robot.drive(frames=1).speed_limit == 0 and robot.drive(frames=14).speed_limit > 0.5


def test_the_edge_of_fog_moves_with_the_robot_and_leaves_no_obstacle_behind():
    robot = Robot()
    for _ in range(10):
        fog = Box(robot.place.real + 2.6, width=100, top=10)
        assert robot.drive(fog, speed=2.0, frames=1).speed_limit < 1.5
    assert robot.drive(frames=15).speed_limit == 5


def test_a_box_that_hid_the_ground_up_to_a_wall_is_remembered_too():
    robot, things = Robot(), (Box(3.0, top=0.4), Box(4.4, width=100, top=3))
    robot.drive(*things, speed=1.0, frames=19)
    assert robot.drive(*things, frames=20).clear_distance < 1.2


def test_a_person_who_walks_past_a_hidden_box_does_not_take_it_away():
    robot, box = Robot(), Box(3.6, top=0.2)
    robot.drive(box, speed=2.0, frames=12)
    robot.drive(box, person(3.9))
    assert robot.drive(box, frames=30).speed_limit == 0


def test_reversing_keeps_the_forward_limit_and_a_rear_camera_counts_it_as_forward():
    assert Robot().drive(speed=-0.4, turn=0.1).speed_limit == 5
    robot = Robot(Camera(heading=math.pi), rear_camera=True)
    assert robot.drive(Box(-5, 1.4), speed=-0.4, turn=0.04).clear_distance > 10
    robot = Robot(Camera(heading=math.pi), rear_camera=True)
    assert robot.drive(Box(-5, 1.4), speed=-0.4, turn=-0.04).clear_distance < 5.3


def test_ground_behind_is_known_for_forget_after_and_then_crossed_at_a_creep():
    robot = Robot(forget_after=3.0)
    robot.drive(speed=2.0, frames=20)
    assert robot.drive(command=(-1, 0, 0)).command_limit > 2
    found = robot.drive(command=(-1, 0, 0), frames=30)
    assert (found.command_limit, found.command_reason, found.speed_limit) == (0.3, "unseen", 5)


def test_the_nose_dip_of_the_pose_does_not_move_things_away():
    robot = Robot()
    robot.drive(Box(8), speed=2.0)
    robot.pitch = 0.05
    assert robot.drive(Box(8), speed=1.0).clear_distance == pytest.approx(6.5, abs=0.4)


@pytest.mark.parametrize(
    "fault",
    [
        lambda pose: replace(pose, x=pose.x + 500),
        lambda pose: replace(pose, y=pose.y + 0.8),
        lambda pose: replace(pose, heading=pose.heading + 2),
        lambda pose: replace(pose, x=math.nan),
        lambda pose: replace(pose, heading=math.inf),
        lambda pose: replace(pose, stamp=pose.stamp - 90),
        lambda pose: replace(pose, stamp=0.0),
        lambda pose: replace(pose, frame="map", x=pose.y, y=pose.x),
    ],
)
@pytest.mark.parametrize("frames", [1, 30])
def test_no_fault_of_the_odometry_frees_the_robot(fault, frames):
    robot, box = Robot(), Box(3.6, top=0.2)
    robot.drive(box, speed=2.0, frames=10)
    robot.report = fault
    found = [robot.drive(box, speed=1.0 * (i < 4), frames=1) for i in range(frames)]
    robot.report = lambda pose: pose
    found += [robot.drive(box, frames=1) for _ in range(8)]
    assert all(x.speed_limit == 0 and x.clear_distance < 1.8 for x in found)


def test_after_a_jump_the_map_is_published_in_the_odometrys_new_frame():
    robot, box = Robot(), Box(6)
    robot.drive(box, speed=1.0, frames=10)
    robot.report = lambda pose: replace(pose, x=40.0, y=pose.x, heading=math.pi / 2)
    found = robot.drive(box, speed=1.0)
    assert (
        found.place == pytest.approx((40, 6), abs=0.35)
        and "jumps" in robot.limiter.notes()["odometry"]
    )
    assert [cell_at(robot.ground, *at) for at in (found.place, (40, 4), (44, 1.5))] == [100, 0, -1]


def test_a_pose_that_is_stuck_while_the_twist_moves_counts_as_no_odometry():
    robot = Robot()
    robot.report = lambda pose: replace(pose, x=0.0, claims_motion=True)
    robot.drive(Box(7, top=0.1), speed=3.0, frames=19)
    assert robot.drive(frames=10).speed_limit == 0
    assert "stands still" in robot.limiter.notes()["odometry"]


def test_late_odometry_leaves_no_marks_of_a_box_that_is_passed():
    robot, box, poses = Robot(), Box(8, -0.9), []

    def late(pose):
        poses.append(pose)
        return replace(poses[max(0, len(poses) - 4)], arrival=pose.arrival)

    robot.report = late
    robot.drive(box, speed=2.0, frames=10)
    for turn in (0.3, -0.3, 0, 0):
        assert robot.drive(box, speed=2.0, turn=turn, command=(2, 0, turn)).speed_limit > 1
    marks = robot.ground.obstacles["place"]
    assert len(marks) and marks.imag.max() < -0.35


@pytest.mark.parametrize(
    ("camera", "thing", "reason"),
    [
        (Camera(), Box(8, kind=ROAD, top=0.3), "obstacle"),
        (Camera(drop=(8, 1.2)), None, "drop"),
        (Camera(drop=(8, 0.15)), None, "drop"),
        (Camera(), Box(8, 0, 4, top=0.9, bottom=0.7, kind=ROAD), "obstacle"),
        (Camera(1.0, 0.35), Box(8, 0, 4, top=1.6, bottom=1.4, kind=SKY), "obstacle"),
    ],
)
def test_depth_alone_stops_it_for_what_stands_up_drops_away_or_hangs_low(camera, thing, reason):
    robot, things = Robot(camera, 5, depth=True, robot_height=1.5), [thing] * bool(thing)
    assert robot.obey(*things, speed=3.0, frames=30) < 0.05 and 0.3 < 8 - robot.place.real < 2.7
    found = robot.drive(*things, frames=10)
    assert found.speed_limit < 0.05
    assert found.limit_reason in (reason, "unknown_thing" if reason == "obstacle" else "")


@pytest.mark.parametrize("top", [0.18, 0.22, 0.26])
def test_depth_keeps_a_low_thing_of_which_only_the_top_is_left_in_the_picture(top):
    robot, box = Robot(depth=True), Box(4, kind=ROAD, top=top)
    robot.drive(box, speed=2.0, frames=11)
    assert robot.place.real == pytest.approx(2.2, abs=0.01)
    assert robot.drive(box, frames=20).speed_limit == 0


def test_what_hangs_over_the_robot_and_a_gentle_hill_are_no_obstacle():
    beam = Box(8, 0, 4, top=1.6, bottom=1.4, kind=SKY)
    assert Robot(depth=True, robot_height=1.3).drive(beam, speed=1.0).speed_limit == 5
    assert Robot(Camera(hill=0.12), depth=True).drive().speed_limit == 5


def test_a_hole_in_the_depth_is_not_even_crept_into():
    robot, black = Robot(fps=5, depth=True), Box(6, kind=ROAD, top=0.3)

    def without(metres):
        camera = replace(robot.camera, place=robot.place)
        return np.where(np.isclose(metres, camera.metres()), metres, np.float32(np.nan))

    robot.measure = without
    assert robot.obey(black, speed=2.0, frames=30) < 0.05 and robot.place.real < 5.5
    assert robot.drive(black).limit_reason == "unseen"


@pytest.mark.parametrize("fill", [np.nan, 12.0])
def test_a_person_too_near_for_depth_does_not_get_the_backgrounds_range(fill):
    robot = Robot(depth=True)
    robot.drive()
    robot.measure = lambda metres: np.where(metres < 0.6, np.float32(fill), metres)
    found = robot.drive(person(0.5), frames=2)
    assert found.speed_limit == 0 and found.person_distance < 0.8


def test_noise_and_small_holes_in_the_depth_do_not_slow_it():
    robot, rng = Robot(depth=True), np.random.default_rng(0)

    def noisy(metres):
        blobs = rng.normal(size=(2, 36, 64)).repeat(4, 1).repeat(4, 2)
        return np.float32(np.where(blobs[0] > 1.5, np.nan, metres + 0.003 * blobs[1] * metres**2))

    robot.measure = noisy
    robot.drive(speed=2.0)
    assert min(robot.drive(speed=2.0, frames=1).speed_limit for _ in range(20)) > 3


@pytest.mark.parametrize(("depth", "textured"), [(False, True), (True, False), (False, False)])
def test_a_flat_mark_is_driven_over_but_only_with_evidence(depth, textured):
    robot = Robot(depth=depth)
    robot.textured = textured
    limits = [robot.drive(Box(7, length=0.7), speed=2.5, frames=2).speed_limit for _ in range(14)]
    assert min(limits[3:]) == (5 if depth or textured else 0)


@pytest.mark.parametrize("thing", [Box(7, width=0.2, top=0.2), Box(7, kind=PERSON, length=2)])
def test_parallax_frees_no_thing_of_20_cm_and_no_person(thing):
    robot = Robot()
    robot.textured = True
    for _ in range(22):
        found = robot.drive(thing, speed=2.5, frames=1)
        assert found.clear_distance < 7.4 - robot.place.real


@pytest.mark.parametrize("odometry", [True, False])
@pytest.mark.parametrize("error", [0.0, 0.035, -0.035])
def test_the_pictures_tell_the_pitch_and_a_wrong_one_moves_nothing_away(error, odometry):
    robot = Robot(Camera(1.0, 0.1 + error), 5, odometry, camera_pitch=0.1)
    robot.textured = True
    found = robot.drive(Box(17), speed=2.0, frames=25)
    assert robot.limiter.estimated_pitch == pytest.approx(0.1 + error, abs=0.006)
    assert ("pitch" in robot.limiter.notes()) == bool(error) and found.clear_distance < 7.5


def test_a_setting_that_contradicts_tf_static_wins_and_is_noted():
    robot = Robot(offset=0j, camera_height=0.5, camera_pitch=0.0)
    assert robot.drive(Box(6.4)).clear_distance == pytest.approx(3.2, abs=0.2)
    assert "camera_height 0.5 is used, but /tf_static has 1.00" in robot.limiter.notes()["mount"]


def test_drivable_classes_can_change_while_it_stands_at_a_kerb():
    robot, kerb = Robot(), Box(3, 0, 90, kind=SIDEWALK, length=90)
    assert robot.obey(kerb, speed=1.0, frames=40) < 0.05

    def allow(*names):
        clouds = CloudSettings(names, camera_height=1.0)
        robot.limiter.change(clouds, FreeSpaceSettings(), robot.limiter.settings)
        return robot.drive(kerb, frames=2).speed_limit

    assert allow("road", "sidewalk") >= 0.3 and allow("road") == 0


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
    found = robot.drive(status=status)
    assert (found.speed_limit, found.limit_reason) == (speed, "odd")
    assert robot.drive(Box(2), status=status).speed_limit == 0


def test_outside_the_odd_no_cell_is_freed():
    robot, outside = Robot(), OddStatus("out_of_odd", "")
    place = robot.drive(Box(5)).place
    robot.drive(status=outside, frames=20)
    assert [cell_at(robot.ground, *at) for at in (place, (7, 0))] == [100, -1]


def test_the_first_frame_inside_the_odd_is_enough_to_stop_it():
    robot, everywhere = Robot(), Box(0, 0, 99, kind=SIDEWALK, length=99)
    robot.drive(everywhere, status=OddStatus("unknown", ""))
    assert robot.drive(everywhere, frames=1).speed_limit == 0


def test_a_misspelt_slow_signal_is_refused():
    with pytest.raises(InputError, match=r"'novel', which slow.*novelty"):
        DrivingSettings(slow_signals=("novel",))


@WITH_AND_WITHOUT_ODOMETRY
def test_a_snapshot_carries_the_drive_on(odometry):
    robot, other, box = Robot(odometry=odometry), Robot(odometry=odometry), Box(3.6, top=0.2)
    robot.drive(box, speed=2.0, turn=0.01, frames=10, command=(2, 0, 0))
    other.time, other.place, other.heading = robot.time, robot.place, robot.heading
    other.limiter.restore(json.loads(json.dumps(robot.limiter.snapshot(), allow_nan=False)))
    assert other.drive(box, speed=1.0, frames=2) == robot.drive(box, speed=1.0, frames=2)
    assert other.drive(box).speed_limit == 0


def test_the_obstacles_of_a_released_snapshot_are_kept():
    pose = {"x": 5.0, "y": 1.0, "heading": math.pi / 2, "travelled": 9.0}
    mark = {"x": 5.0, "y": 2.5, "seen": 99.0, "low": True, "tall": False, "loomed_at": 0.0}
    robot = Robot()
    robot.limiter.restore(
        {"odometer": {"pose": pose, "time": 100.0, "speed": 0.0}, "marks": [mark]}
    )
    found = robot.drive()
    assert found.speed_limit == 0 and found.clear_distance == pytest.approx(1.5, abs=0.05)


def test_its_memory_does_not_grow_with_the_drive():
    robot, sizes = Robot(fps=2), []
    for _ in range(6):
        for _ in range(8):
            posts = (Box(robot.place.real + x, y, top=1) for x in (4, 9) for y in (-2, 2))
            robot.drive(*posts, speed=8.0, frames=1)
        sizes.append(len(json.dumps(robot.limiter.snapshot())))
    assert max(sizes[3:]) < 1.2 * max(sizes[:3])


@pytest.mark.parametrize(("shown", "missed"), [(1, 4), (2, 4), (3, 4), (1, 2)])
@pytest.mark.parametrize("first", [0, 2])
def test_a_thing_that_is_missed_in_most_frames_is_still_not_hit(shown, missed, first):
    robot, box, speed = Robot(max_speed=2.5), Box(10), 2.5
    robot.drive(speed=speed, frames=2)
    for frame in range(first, 70):
        boxes = [box] * (frame % (shown + missed) < shown)
        limit = robot.drive(*boxes, speed=speed, frames=1).speed_limit
        speed = max(speed - 0.2, min(2.5, limit))
    assert 5 < robot.place.real < box.ahead - 0.5 and speed < 0.05
