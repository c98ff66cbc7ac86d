import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uncert_seg_ros.driving.clearance import SLACK, Clearance
from uncert_seg_ros.driving.interlock import GateSettings, Interlock
from uncert_seg_ros.driving.settings import DrivingSettings
from uncert_seg_ros.support.errors import InputError


def twist(speed, turn=0.0):
    return np.array([speed, 0, 0, 0, 0, turn])


FRONT, REAR, HALF, BRAKING, REACTION = 0.9, 0.3, 0.4, 2.0, 0.3
SQUARE, LONG = (0.4, 0.4), (FRONT, REAR)  # the gate's default robot, and that of the clearances
AHEAD, BACK, SPIN = twist(1), twist(-1), twist(0, 1)


def fastest(velocity, length=SQUARE):
    forward, left, *_, turn = velocity
    corners = [(x, y) for x in (length[0], -length[1]) for y in (HALF, -HALF)]
    return max(math.hypot(forward - turn * y, left + turn * x) for x, y in corners)


def cleared(velocity, limit, past_unseen=None):
    limits = limit, limit if past_unseen is None else past_unseen
    return Clearance(*velocity[[0, 1, 5]], *limits, 2.0, BRAKING, REACTION, FRONT, REAR, HALF)


def drive(gate, steps, start=0.0):
    """Each step is a limit and a command, 0.1 s after the last. Returns what was sent."""
    sent = []
    for index, (limit, asked) in enumerate(steps):
        gate.hear_limit("camera", limit, start + index / 10)
        sent.append(gate.command(asked, start + index / 10))
    return np.array(sent)


def test_it_is_open_only_while_every_camera_is_fresh_and_inside():
    gate = Interlock(GateSettings(cameras=("front", "rear")))
    gate.hear("front", False, 0)
    assert gate.reason(0) == "rear is silent"
    gate.hear("rear", False, 0.1)
    assert gate.is_open(0.39) and not gate.is_open(0.41)
    gate.hear("front", True, 0.45)
    assert gate.reason(0.45) == "front says stop"
    gate.hear_status("front", "out_of_odd", "fog", 0.45)
    assert gate.reason(0.45) == "front is not in its ODD (fog)"


@pytest.mark.parametrize("stop", [[(True, 0.1), (False, 0.2)], [(False, 5)]])
def test_a_latch_holds_after_an_alarm_or_a_silence_but_not_after_start_up(stop):
    gate = Interlock(GateSettings(latch=True))
    gate.hear("camera", True, -0.1)
    gate.hear("camera", False, 0)
    assert gate.is_open(0)
    for leaving, now in stop:
        gate.hear("camera", leaving, now)
    assert not gate.is_open(now)
    assert not gate.release(now + 1)
    gate.hear("camera", False, now + 1)
    assert not gate.is_open(now + 1) and gate.release(now + 1)


def test_braking_keeps_the_curve_and_the_limit():
    gate = Interlock(GateSettings(max_deceleration=4))
    sent = drive(gate, [(limit, twist(1, 0.5)) for limit in (9, 0, 0, 0, 0)])
    top = fastest(twist(1, 0.5))
    assert list(map(fastest, sent)) == pytest.approx([top, top - 0.4, top - 0.8, top - 1.2, 0])
    assert sent[:, 5] == pytest.approx(sent[:, 0] / 2)


@pytest.mark.parametrize(("speed", "later"), [(1.0, 0.6), (np.nan, 0.1), (np.inf, 0.1)])
def test_no_ramp_starts_from_a_stale_or_senseless_command(speed, later):
    gate = Interlock(GateSettings(max_deceleration=0.1))
    drive(gate, [(math.inf, twist(speed))])
    gate.hear("camera", True, later)
    assert not gate.tick(later).any()
    assert not gate.command(twist(1), later).any()


@pytest.mark.parametrize("interruption", [twist(0), twist(-2), twist(0, 1)])
def test_a_ramp_ends_for_good_when_the_planner_stops_or_turns_back(interruption):
    gate = Interlock(GateSettings(max_deceleration=0.5))
    sent = drive(gate, [(9, twist(2)), (0, twist(2)), (0, interruption), (0, twist(2))])
    assert sent[1, 0] == pytest.approx(1.95) and not sent[2:].any()


def test_a_speed_limit_scales_the_command_and_a_restart_is_gentle():
    gate = Interlock(GateSettings(limit_speed=True, max_acceleration=4))
    limits = [1, 1, 1, 1, 0.5, np.nan, -1, 9, 9]
    sent = drive(gate, [(limit, twist(2, 1)) for limit in limits])
    assert list(map(fastest, sent)) == pytest.approx([0.2, 0.6, 1, 1, 0.5, 0, 0, 0.4, 0.8])
    assert sent[:, 5] == pytest.approx(sent[:, 0] / 2)


def test_a_silent_planner_is_not_repeated_but_its_last_command_is_ended_by_a_lower_limit():
    gate = Interlock(GateSettings(limit_speed=True, timeout=5))
    assert drive(gate, [(0.7, twist(3))])[0, 0] == pytest.approx(0.7)
    assert gate.tick(0.1) is None and gate.tick(1) is None
    gate.hear_limit("camera", 0.5, 2)
    assert not gate.tick(2).any()


def test_a_rear_camera_limits_reversing_and_only_that():
    gate = Interlock(GateSettings(limit_speed=True, cameras="front,rear", rear_cameras="rear"))
    gate.hear_limit("front", 0, 0)
    gate.hear_limit("rear", 0.5, 0)
    assert [gate.command(twist(speed), 0)[0] for speed in (1, -1)] == [0, -0.5]
    gate.hear_limit("front", 2, 0.3)
    assert [gate.command(twist(1), now)[0] for now in (0.3, 0.5)] == [1, 0]  # rear is silent
    with pytest.raises(InputError, match="'back', which is not among cameras"):
        GateSettings(cameras="front,rear", rear_cameras="back")


@pytest.mark.parametrize(("state", "pace"), [("in_odd", 0.2), ("out_of_odd", 0), ("unknown", 0)])
def test_it_may_back_or_turn_away_from_an_obstacle_but_not_while_blind(state, pace):
    gate = Interlock(GateSettings(limit_speed=True, escape_speed=0.2))
    gate.hear_status("camera", state, "", 0)
    sent = drive(gate, [(0, twist(1)), (0, twist(-1)), (0, twist(0, 1))])
    assert sent == pytest.approx(np.array([twist(0), pace * BACK, pace * SPIN / fastest(SPIN)]))


def test_an_override_is_slow_and_ends_and_leaves_the_hold():
    gate = Interlock(GateSettings(start_held=True, override_speed=0.5, override_seconds=2))
    assert gate.override(0)
    for asked in (twist(2, 1), twist(0, 2)):
        assert gate.command(asked, 1.9) == pytest.approx(0.5 * asked / fastest(asked))
    gate.hear("camera", False, 2)
    assert not gate.tick(2).any() and "held since start-up" in gate.reason(2)
    assert not Interlock(GateSettings(override_speed=0)).override(0)


@pytest.mark.parametrize("limit", [0.0001, 0.5])
def test_the_allowed_turn_falls_with_the_limit_and_with_the_robots_size(limit):
    gate = Interlock(GateSettings(limit_speed=True), DrivingSettings(robot_width=4))
    assert drive(gate, [(limit, twist(0, 2))])[0, 5] == pytest.approx(limit / math.hypot(2, 2))
    gate.hear_clearance("camera", cleared(SPIN, limit), 1)
    assert gate.command(twist(0, 2), 1)[5] == pytest.approx(limit / math.hypot(FRONT, HALF))


def test_a_steering_angle_is_kept_and_gives_the_same_curve_as_its_yaw_rate():
    car = Interlock(GateSettings(limit_speed=True, wheelbase=1))
    (by_rate,) = drive(Interlock(GateSettings(limit_speed=True)), [(0.5, twist(2, 0.8456))])
    sent = drive(car, [(0.5, twist(2, 0.4)), (0, twist(2, 0.4)), (0.5, twist(2, 23))])
    expected = [twist(by_rate[0], 0.4), twist(0, 0.4), twist(0)]
    assert sent == pytest.approx(np.array(expected), abs=1e-4) and "under 1.57" in car.reason(0.2)


@pytest.mark.parametrize("way", [BACK, np.array([0.1, 1, 0, 0, 0, 0])], ids=["back", "sideways"])
def test_the_limit_for_the_way_ahead_opens_no_other_way(way):
    for limit in (2.0, cleared(AHEAD, 2.0)):
        gate = Interlock(GateSettings(limit_speed=True))
        assert not drive(gate, [(limit, way)] * 6).any()
        assert "no camera has cleared this motion" in gate.reason(0.5)


def two_cameras(**settings):
    return Interlock(GateSettings(limit_speed=True, cameras="front,rear", **settings))


@pytest.mark.parametrize(("front", "rear"), [(0.0, 1.0), (cleared(BACK, 0), cleared(BACK, 1))])
@pytest.mark.parametrize(("state", "speed"), [("unknown", 0), ("out_of_odd", -1)])
def test_a_dead_front_camera_stops_reversing_and_a_dazzled_one_does_not(front, rear, state, speed):
    gate = two_cameras(rear_cameras="rear")
    gate.hear_status("front", state, "", 0)
    gate.hear_limit("front", front, 0)
    gate.hear_limit("rear", rear, 0)
    assert gate.command(BACK, 0)[0] == speed


@pytest.mark.parametrize(
    ("front", "rear", "speed"),
    [((0.3, 2), (1.5, 2), 1.5), ((0.3, 2), (0, 2), 0.3), ((0.3, 0.7), (2, 2), 0.7)],
    ids=["one has seen the way", "none has", "one remembers an obstacle"],
)
def test_one_camera_may_vouch_for_a_way_and_any_may_forbid_it(front, rear, speed):
    gate = two_cameras()
    gate.hear_clearance("front", cleared(AHEAD, 2), 0)
    gate.hear_clearance("rear", cleared(BACK, *rear), 0)
    assert not gate.command(3 * BACK, 0).any()  # front has not answered
    gate.hear_clearance("front", cleared(BACK, *front), 0.01)
    assert gate.tick(0.01) == pytest.approx(speed * BACK)


@pytest.mark.parametrize("away", [BACK, SPIN])
def test_it_may_leave_an_obstacle_by_any_clear_motion_and_not_return_on_that_limit(away):
    gate = Interlock(GateSettings(limit_speed=True, escape_speed=1))
    gate.hear_status("camera", "in_odd", "", 0)
    blocked, clear = cleared(AHEAD, 0), cleared(away, 2)
    sent = drive(gate, [(blocked, AHEAD), (blocked, away), (clear, away), (clear, AHEAD)])
    assert sent == pytest.approx(np.array([twist(0), twist(0), away, twist(0)]))


def test_neither_a_new_direction_nor_a_wall_behind_a_parked_robot_trips_the_latch():
    gate = two_cameras(latch=True)
    gate.hear_clearance("front", cleared(AHEAD, 2), 0)
    gate.hear_clearance("rear", cleared(BACK, 0), 0)
    assert not gate.command(SPIN, 0).any()
    for camera in ("front", "rear"):
        gate.hear_clearance(camera, cleared(SPIN, 2), 0.01)
    assert gate.tick(0.01) == pytest.approx(SPIN)


def test_steering_waits_a_moment_for_its_clearance_and_else_is_slowed():
    gate = Interlock(GateSettings(limit_speed=True))
    drive(gate, [(cleared(AHEAD, 2), twist(1.5))])
    bend = twist(1.5, 0.3)
    assert gate.command(bend, 0.01) is None
    gate.hear_clearance("camera", cleared(bend, 2), 0.02)
    assert gate.tick(0.02) == pytest.approx(bend)
    assert gate.command(twist(1.5), 0.03) is None and gate.tick(0.07) is None
    assert 0.2 < gate.tick(0.09)[0] < 1
    assert not gate.command(twist(0), 0.09).any()


def test_a_robot_whose_node_dies_still_stops_within_the_room_that_was_clear():
    gate = Interlock(GateSettings(limit_speed=True, timeout=5, max_deceleration=0.1))
    gate.hear_clearance("camera", cleared(AHEAD, 2), 0)
    speeds = [gate.command(twist(2), now)[0] for now in np.arange(0, 3, 0.01)]
    assert sum(speeds) * 0.01 <= 2 * REACTION + 2**2 / (2 * BRAKING)


@pytest.mark.parametrize("way", [AHEAD, BACK, SPIN])
def test_a_node_without_a_view_of_the_ground_objects_to_every_motion(way):
    gate = Interlock(GateSettings(limit_speed=True))
    gate.hear_status("camera", "in_odd", "limit_reason: no_geometry", 0)
    assert not drive(gate, [(Clearance.none(DrivingSettings()), way)]).any()
    assert gate.reason(0) == "camera allows no speed (limit_reason: no_geometry)"


@pytest.mark.parametrize("fault", [{"limit": math.nan}, {"braking": 0}, {"half_width": -1}])
def test_a_senseless_clearance_stops_it(fault):
    gate = Interlock(GateSettings(limit_speed=True))
    assert not drive(gate, [(replace(cleared(AHEAD, 2), **fault), AHEAD)]).any()


SPEEDS = st.floats(-50, 50).map(lambda speed: round(speed, 3))
COMMANDS = st.tuples(st.just(0.0) | SPEEDS, SPEEDS | st.just(math.nan))
LIMITS = st.sampled_from([0, 0.0001, 0.4, 3, math.inf, math.nan])
EVENTS = st.tuples(st.floats(0, 0.7), st.none() | LIMITS, st.none() | COMMANDS)


@given(st.lists(EVENTS, max_size=25), st.sampled_from([0, 0.5]), st.sampled_from([0, 2]))
def test_it_only_ever_sends_a_share_of_the_newest_command(events, braking, acceleration):
    gate = Interlock(
        GateSettings(limit_speed=True, max_deceleration=braking, max_acceleration=acceleration)
    )
    now, asked, last_speed, allowed, heard = 0.0, twist(0), 0.0, 0.0, 0.0
    for pause, limit, command in events:
        now += pause
        if limit is not None:
            gate.hear_limit("camera", limit, now)
            allowed, heard = np.nan_to_num(limit), now
        if command:
            asked = twist(*command) if math.isfinite(command[1]) else twist(0)
        sent = gate.command(twist(*command), now) if command else gate.tick(now)
        if sent is None:
            continue
        share = sent @ asked / (asked @ asked or 1)
        assert 0 <= share <= 1 + 1e-12 and sent == pytest.approx(share * asked)
        fresh = allowed if now - heard <= 0.4 and sent[0] >= 0 else 0.0
        ceiling, last_speed = max(fresh, last_speed * bool(braking)), fastest(sent)
        assert last_speed - 1e-9 <= ceiling


def way_to(things, velocity, margin):
    """How far the fastest point travels until the footprint is within `margin` of a thing."""
    (forward, left, *_, turn), step = velocity / fastest(velocity, LONG), 0.002
    heading = turn * step * np.arange(1000)
    places = np.cumsum(step * (forward + 1j * left) * np.exp(1j * heading))
    seen = (things[:, None] - places) * np.exp(-1j * heading)
    beyond = np.maximum(seen.real - FRONT, -REAR - seen.real), np.abs(seen.imag) - HALF
    touches = (np.hypot(*np.maximum(beyond, 0)) <= margin).any(0)
    return step * touches.argmax() if touches.any() else 2.0


def test_no_clearance_lets_through_a_motion_that_could_not_stop_before_a_thing():
    """Forwards, backwards, sideways and turning, with answers that lag the planner."""
    random, passed = np.random.default_rng(0), []
    for _ in range(60):
        things = random.uniform(1.05, 2.5, 12) * np.exp(1j * random.uniform(0, 7, 12))
        gate, asked, sent = Interlock(GateSettings(limit_speed=True)), twist(1), twist(0)
        for now in np.arange(15) * 0.03:
            if random.random() < 0.5:
                room = max(0, way_to(things, asked, SLACK) - 0.005)
                limit = max(np.roots([1 / (2 * BRAKING), REACTION, -room]))
                gate.hear_clearance("camera", cleared(asked, limit), now)
            change = random.normal(size=6) * [2, random.random() < 0.3, 0, 0, 0, 3]
            asked = change if random.random() < 0.2 else asked + change / 10
            sent = sent if (new := gate.command(asked, now)) is None else new
            if speed := fastest(sent, LONG):
                assert speed * REACTION + speed**2 / (2 * BRAKING) <= way_to(things, sent, 0)
                passed.append([speed * sent[0] > 0.3, speed * sent[0] < -0.3, abs(sent[5]) > 0.5])
    assert np.sum(passed, 0).min() > 20
