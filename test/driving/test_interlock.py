import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uncert_seg_ros.driving.interlock import GateSettings, Interlock
from uncert_seg_ros.support.errors import InputError


def twist(speed, turn=0.0):
    return np.array([speed, 0, 0, 0, 0, turn])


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
    assert sent[:, 0] == pytest.approx([1, 0.6, 0.2, 0, 0])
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
    assert sent[:, 0] == pytest.approx([0.2, 0.6, 1, 1, 0.5, 0, 0, 0.4, 0.8])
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
    assert sent == pytest.approx(np.array([twist(0), twist(-pace), twist(0, pace)]))


def test_an_override_is_slow_and_ends_and_leaves_the_hold():
    gate = Interlock(GateSettings(start_held=True, override_speed=0.5, override_seconds=2))
    assert gate.override(0)
    assert gate.command(twist(2, 1), 1.9) == pytest.approx(twist(0.5, 0.25))
    assert gate.command(twist(0, 2), 1.9) == pytest.approx(twist(0, 0.5))
    gate.hear("camera", False, 2)
    assert not gate.tick(2).any() and "held since start-up" in gate.reason(2)
    assert not Interlock(GateSettings(override_speed=0)).override(0)


SPEEDS = st.floats(-50, 50).map(lambda speed: round(speed, 3))
EVENTS = st.tuples(
    st.floats(0, 0.7),
    st.none() | st.sampled_from([0, 0.4, 3, math.inf, math.nan]),
    st.none() | st.tuples(SPEEDS, SPEEDS | st.just(math.nan)),
)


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
        assert 0 <= share <= 1 and sent == pytest.approx(share * asked)
        ceiling = max(allowed * (now - heard <= 0.4), last_speed * bool(braking))
        last_speed = abs(sent[0])
        assert last_speed - 1e-9 <= ceiling
