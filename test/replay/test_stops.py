import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import frames, street_info

from uncert_seg_ros.driving.limit import REASONS
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.replay.drive_summary import DriveSummary
from uncert_seg_ros.replay.stops import CAUSES
from uncert_seg_ros.report.advice import REMEDIES


def summary_of(script, driven="", limit=2.0):
    drive = DriveSummary(street_info(), "left_out", Parameters.of({}))
    for outcome in frames(script, limit=limit, driven=driven):
        drive.add(outcome, None)
    return drive.stored()


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("sss....", []),
        ("ss.ppp......uu..", [(0.3, 0.3, "person", 3), (1.2, 0.2, "unknown_thing", 12)]),
        ("s.pp.uuu.e.", [(0.2, 0.6, "unknown_thing", 5)]),  # a flicker is one stop
        ("s.XXX..", [(0.2, 0.3, "odd", 2)]),
        ("s..-..", [(1.0, 9.2, "stale", 2)]),
        ("s..e", [(0.3, 0, "edge", 3)]),
    ],
)
def test_each_stop_has_its_time_length_cause_and_frame(script, expected):
    stops = summary_of(script)["stops"]
    assert [(x["start"], x["seconds"], x["limit_reason"], x["frame"]) for x in stops] == expected


@pytest.mark.parametrize(
    ("script", "driven", "needless"),
    [
        (".uu" + "." * 12, "2" * 15, True),
        (".pppppppppp....", "222211100001111", False),  # it braked in time
        (".pppppppppp" + "." * 20, "222211100002222" + "2" * 16, False),  # and later drove off
        (".ppppppppppp" + "." * 20, "000000000011" + "2" * 20, False),  # a moment early
        ("." + "e" * 25, "00000" + "1" * 21, True),  # from a halt, through the stop's place
        (".XX" + "." * 12, "2" * 15, True),
        (".??" + "." * 12, "2" * 15, False),  # without a verdict it must stop
        (".uu..", "22222", None),  # the recording ends first
        (".uu" + "." * 12, "", None),
    ],
)
def test_a_stop_is_needless_only_if_the_robot_drove_past_its_place(script, driven, needless):
    summary = summary_of(script, driven)
    assert [stop["needless"] for stop in summary["stops"]] == [needless]
    assert summary["figures"].get("needless_stops") == (int(bool(needless)) if driven else None)
    assert ("probably needless" in summary["verdict"]["text"]) == bool(needless)


@given(st.lists(st.tuples(st.sampled_from("..pueX"), st.sampled_from("012")), min_size=1))
def test_the_times_are_those_of_the_frames(pairs):
    script, driven = map("".join, zip(*pairs, strict=True))
    figures = summary_of(script, driven)["figures"]
    stopped = [speed for mark, speed in pairs[:-1] if mark != "."]
    assert figures["standstill_seconds"] == pytest.approx(len(stopped) / 10)
    assert figures["stopped_while_driven"] == pytest.approx(
        (len(stopped) - stopped.count("0")) / 10
    )
    assert figures["stops"] == sum(bool(x.strip(".")) for x in script.split("....."))


@pytest.mark.parametrize(
    ("script", "level", "words"),
    [
        (
            "ssseeeeeee",
            "stuck",
            "never allowed to move, because of the edge of the drivable ground",
        ),
        ("sssssssse", "stuck", "the edge is 0.4 m ahead"),
        ("s..ppppppuu", "stuck", "Stopped once, for 0.7 s of 1.0 s, because of a person"),
        ("s..p......uu.....", "stops", "2 times, for 0.3 s of 1.6 s, mostly because of an unknown"),
        ("s..X......", "alarm", "Left the ODD once"),
        ("s.....", "fine", "It never had to stop"),
    ],
)
def test_a_drive_with_stops_is_never_fine(script, level, words):
    verdict = summary_of(script)["verdict"]
    assert verdict["level"] == level and words in verdict["text"]


def test_without_a_speed_limit_no_stops_are_claimed():
    summary = summary_of("s..XX-..", limit=None)
    assert summary["stops"] == [] and "stops" not in summary["figures"]


def test_every_limit_reason_has_its_words_and_its_remedy():
    assert {*CAUSES} == {*REMEDIES} == {*REASONS} - {"clear"}
