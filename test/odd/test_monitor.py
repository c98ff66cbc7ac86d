import pytest
from hypothesis import given
from hypothesis import strategies as st

from uncert_seg_ros import InputError
from uncert_seg_ros.odd.frame_clock import FrameClock
from uncert_seg_ros.odd.monitor import Monitor
from uncert_seg_ros.odd.settings import MonitorSettings

SETTINGS = MonitorSettings()


def changes(excess_at, rate, seconds=20):
    monitor, found = Monitor(), []
    for time in (index / rate for index in range(seconds * rate)):
        before = monitor.state
        if monitor.update(excess_at(time), 1 / rate, SETTINGS) != before:
            found.append((monitor.state, time))
    return found


def test_a_slow_drift_warns_first_and_at_the_same_times_at_any_rate():
    slow, fast = (changes(lambda t: (t - 5) / 10, rate) for rate in (5, 30))
    assert [s for s, _ in slow] == [s for s, _ in fast] == ["in_odd", "leaving_odd", "out_of_odd"]
    assert [t for _, t in slow] == pytest.approx([t for _, t in fast], abs=0.2)
    assert fast[1][1] == pytest.approx(5 + (2 * 10 * SETTINGS.warn_after) ** 0.5, abs=0.05)


@pytest.mark.parametrize("rate", [1, 5, 30])
def test_one_odd_frame_raises_nothing(rate):
    assert [state for state, _ in changes(lambda t: 1e9 if t == 5 else -1, rate)] == ["in_odd"]


@pytest.mark.parametrize("rate", [5, 30])
def test_a_plain_exit_is_quick_and_recovery_deliberate(rate):
    found = changes(lambda t: 9 if 5 <= t < 8 else -9, rate)
    assert dict(found)["out_of_odd"] <= 5.5
    assert found[-1] == ("in_odd", pytest.approx(10, abs=0.25))


@pytest.mark.parametrize(("bad", "period"), [(1, 2), (7, 14), (1, 3)])
def test_good_frames_do_not_cancel_a_high_share_of_bad_ones(bad, period):
    found = changes(lambda t: 9 if t >= 5 and round(30 * t - 150) % period < bad else -9, 30)
    assert [state for state, _ in found] == ["in_odd", "leaving_odd"] and found[1][1] <= 6


def test_one_bad_frame_in_ten_raises_nothing():
    assert len(changes(lambda t: 9 if round(30 * t) % 10 == 9 else -9, 30)) == 1


@given(st.lists(st.tuples(st.floats(0.001, 1e6), st.floats(0, 5)), min_size=1))
def test_frames_past_the_limit_never_earn_in_odd(frames):
    monitor = Monitor()
    assert "in_odd" not in [monitor.update(*frame, SETTINGS) for frame in frames]


def test_an_interruption_does_not_clear_an_alarm():
    monitor = Monitor("out_of_odd", evidence=0.4)
    monitor.interrupt(settle_again=True)
    assert monitor.update(-9, 0.1, SETTINGS) == "out_of_odd"


def test_arrival_stands_in_for_faulty_stamps():
    clock = FrameClock()
    steps = [clock.advance(stamp, i / 4) for i, stamp in enumerate([100, 100.5, 100.5, 0, 101, 50])]
    assert steps == [
        (0, False),
        (0.5, False),
        (0.25, False),
        (0.25, False),
        (0.25, False),
        (0.25, True),
    ]
    assert clock.faults == {"repeated": 1, "zero": 1, "backward": 1}


def test_stamps_are_believed_in_slow_playback_and_in_bursts_but_not_when_they_creep():
    def second_step(stamp_step, arrival_step):
        clock = FrameClock(stamp=9.0, arrival=0.0)
        return clock.advance(9 + stamp_step, arrival_step)[0]

    assert second_step(1 / 30, 1) == pytest.approx(1 / 30)
    assert second_step(0.01, 0.0001) == pytest.approx(0.01)
    assert second_step(1e-6, 0.1) == second_step(0.01, 0.1) == 0.1


@pytest.mark.parametrize(
    "values",
    [
        {"camera_timeout": 0.1},
        {"camera_timeout": float("nan")},
        {"camera_timeout": True},
        {"warn_after": 3},
        {"corridor": "[[0, 0], [1, 1], [0.5, 0.5]]"},
        {"corridor": "[[0, 0], [640, 0], [9, 9]]"},
        {"corridor": "{}"},
        {"max_corridor_blob": 0.1},
    ],
)
def test_bad_settings_are_named(values):
    with pytest.raises(InputError, match=next(iter(values))):
        MonitorSettings(**values)
