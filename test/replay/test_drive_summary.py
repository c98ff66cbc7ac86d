import pytest
from scripted import frames, write_result

from uncert_seg_ros.comparison.gates import DriveGates
from uncert_seg_ros.replay.results import read_summary


@pytest.fixture
def summary_of(tmp_path):
    return lambda script, exits=None, **more: read_summary(
        write_result(tmp_path / "out", frames(script, **more), exits=exits)
    )


@pytest.mark.parametrize(
    ("script", "seconds"),
    [("sss....", 0), ("ss..XXX..", 0.3), ("s..XX-XX..", 10.3), ("s..-s..", 9.3), ("s.??s..", 0.3)],
)
def test_each_stopped_second_counts_once(summary_of, script, seconds):
    summary = summary_of(script)
    assert summary["figures"]["stopped_seconds"] == summary["verdict"]["seconds"] == seconds


def test_frames_inside_the_limits_are_counted_alone_and_the_odd_in_time(summary_of):
    figures = summary_of("..!.!...-..")["figures"]
    assert figures["inside_share"] == 0.8
    assert figures["in_odd_share"] == pytest.approx(1.7 / 10.9, abs=1e-6)


def test_the_speed_limit_is_zero_while_the_camera_is_silent(summary_of):
    figures = summary_of("..-..", limit=2.0)["figures"]
    assert figures["mean_speed_limit"] == pytest.approx(2 * 1.1 / 10.3, abs=1e-6)


@pytest.mark.parametrize(
    ("script", "failure"),
    [
        ("sss", "the drive had no verdict"),
        ("??????", "the drive had no verdict"),
        ("s..???????", "the drive had no verdict on most of its frames"),
        ("s......??.", None),
        ("s..-s..", None),
    ],
)
def test_no_gate_passes_a_drive_without_a_verdict(summary_of, script, failure):
    summary = summary_of(script)
    assert DriveGates(["alarms>0"], False, False).failures(summary) == [failure] * bool(failure)
    assert DriveGates([], False, False).failures(summary) == []
