import numpy as np
import pytest

from uncert_seg_ros.driving.interlock import GateSettings, Interlock


def test_it_is_open_only_while_every_camera_is_fresh_and_inside():
    gate = Interlock(GateSettings(cameras=("front", "rear")))
    gate.hear("front", False, 0)
    assert gate.reason(0) == "rear is silent"
    gate.hear("rear", False, 0.1)
    assert gate.is_open(0.39) and not gate.is_open(0.41)
    gate.hear("front", True, 0.45)
    assert gate.reason(0.45) == "front is not in its ODD"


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
    gate.passed(np.array([1.0, 0, 0, 0, 0, 0.5]), 0)
    sent = np.array([gate.braked(step / 10) for step in range(1, 5)])
    assert sent[:, 0] == pytest.approx([0.6, 0.2, 0, 0])
    assert sent[:, 5] == pytest.approx(sent[:, 0] / 2)


@pytest.mark.parametrize(("speed", "later"), [(1.0, 0.6), (np.nan, 0.1), (np.inf, 0.1)])
def test_no_ramp_starts_from_a_stale_or_senseless_command(speed, later):
    gate = Interlock(GateSettings(max_deceleration=0.1))
    gate.passed(np.array([speed, 0, 0, 0, 0, 0]), 0)
    assert not gate.braked(later).any()
