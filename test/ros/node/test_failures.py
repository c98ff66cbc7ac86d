import csv
import itertools
import signal

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="no ROS 2 is sourced, and its wheels are for x86-64 Linux")

from builtin_interfaces.msg import Time
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rig import values

from uncert_seg_ros.perception.outputs import stamp_seconds


def test_each_failure_stops_the_robot_and_the_node_recovers(start, clear):
    rig = start()
    rig.reach("in_odd", clear)
    for fault, words in (("raise", "fell off the bus"), ("nan", "NaN"), ("hang", "hangs")):
        rig.fault.write_text(fault)
        rig.reach(words, clear)
        beats = len(rig.heard["leaving_odd"])
        rig.until(lambda beats=beats: len(rig.heard["leaving_odd"]) > beats + 4, clear)
        assert all(message.data for message in rig.heard["leaving_odd"][beats:])
        rig.fault.write_text("")
        rig.reach("in_odd", clear)
    assert rig.log.read_text().count("fell off the bus") == 1
    for frames, words in ((clear[:1], "frozen"), ([np.zeros_like(clear[0])], "lens is covered")):
        rig.reach(words, frames)
        rig.reach("in_odd", clear)


def test_no_clock_latches_a_verdict(start, clear, foggy):
    """Sim time is on and nothing publishes /clock, as with a paused bag."""
    rig = start(use_sim_time="true")

    def ticking(first):
        return (
            Time(sec=first + tick // 10, nanosec=tick % 10 * 10**8) for tick in itertools.count()
        ).__next__

    rig.reach("in_odd", clear, stamp=Time)
    rig.reach("out_of_odd", foggy, stamp=ticking(2_000_000_000))
    rig.reach("in_odd", clear, stamp=ticking(5))
    assert rig.heard["labels"][-1].header in rig.sent
    rig.reach("unknown: the camera is silent")


def test_an_old_frame_is_a_doubt_where_stamps_are_trusted(start, clear):
    rig = start(age_from_stamp="true")
    rig.reach("in_odd", clear)
    rig.reach("max_frame_age", clear, stamp=lambda: Time(sec=1000))


def test_a_frame_that_waited_out_a_stall_of_the_node_is_not_fresh(start, clear):
    rig = start()
    rig.reach("in_odd", clear)

    def verdicts():
        return [m.status[0].message for m in rig.heard["odd_status"] if m.header == rig.sent[-1]]

    rig.until(verdicts)  # or the stop would land in a pass, and be called a hang
    rig.process.send_signal(signal.SIGSTOP)
    try:
        rig.send(clear[-1])
        rig.listen(2)
    finally:
        rig.process.send_signal(signal.SIGCONT)
    rig.until(verdicts)
    assert set(verdicts()) == {"unknown"}
    rig.reach("in_odd", clear)
    assert rig.log.read_text().count("starved or stopped") == 1


def test_live_parameters_and_a_misspelt_one(start, clear):
    rig = start(alarm_aftr=1)

    def set_to(name, value):
        change = Parameter(name, value=value).to_parameter_msg()
        return rig.call(SetParameters, "set_parameters", parameters=[change]).results[0]

    rig.reach("in_odd", clear)
    assert "did you mean 'alarm_after'" in rig.log.read_text()
    for name, value in (
        ("camera_timeout", 0.05),
        ("camera_timeout", 0),
        ("warn_after", 9.0),
        ("corridor", "x"),
        ("model", "a"),
    ):
        result = set_to(name, value)
        assert not result.successful
        assert name in result.reason
    assert set_to("extra_margin", -10).successful
    rig.reach("out_of_odd", clear)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"model": __file__}, "not an ONNX file"),
        ({"camera_timeout": -1}, "camera_timeout"),
        ({"backend": "torch"}, "torch_program"),
    ],
)
def test_start_up_stops_with_one_clear_line(start, parameters, cause):
    rig = start(**parameters)
    assert rig.process.wait(60) == 2
    (line,) = (x for x in rig.log.read_text().splitlines() if not x.startswith("[INFO]"))
    assert cause in line


@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 0), (signal.SIGKILL, -9)])
def test_the_heartbeat_ends_with_the_node(start, clear, how, status):
    rig = start()
    rig.reach("in_odd", clear)
    rig.process.send_signal(how)
    assert rig.process.wait(60) == status
    assert "Traceback" not in rig.log.read_text()
    rig.listen(0.5)
    rig.heard.clear()
    rig.listen(0.6)
    assert not rig.heard["leaving_odd"]


def test_the_managed_node_gives_verdicts_only_while_active(start, clear):
    rig = start(program=["-m", "uncert_seg_ros.ros.node.managed"])
    for transition, words in (
        ("CONFIGURE", "not active"),
        ("ACTIVATE", "in_odd"),
        ("DEACTIVATE", "not active"),
        ("CLEANUP", "not active"),
    ):
        step = Transition(id=getattr(Transition, f"TRANSITION_{transition}"))
        assert rig.call(ChangeState, "change_state", transition=step).success
        rig.reach(words, clear)
    assert not rig.call(ChangeState, "change_state", transition=step).success
    rig.reach("not active")


def test_replay_of_an_incident_repeats_the_verdicts_of_a_node_that_dropped_frames(
    start, cli, tmp_path, clear, foggy
):
    rig = start(
        incident_folder=tmp_path / "saved",
        incident_before=1.0,
        incident_after=2.0,
        alarm_after=0.7,
        camera_timeout=5,
        max_frame_age=5,
    )
    rig.reach("in_odd", clear)
    rig.fault.write_text("slow")
    rig.until(lambda: len(rig.heard["leaving_odd"]) > 25, clear, period=0.05)
    rig.until(lambda: any(tmp_path.glob("saved/incident_*")), foggy, period=0.05)
    assert int(rig.heard["diagnostics"][-1]["frames_dropped"]) > 5
    live = {f"{stamp_seconds(m.header.stamp):.6f}": m for m in rig.heard["odd_status"]}
    cli("replay", next(tmp_path.glob("saved/incident_*")), "--out", tmp_path / "out")
    rows = list(csv.DictReader((tmp_path / "out/frames.csv").read_text().splitlines()))
    assert (rows[0]["state"], rows[-1]["state"]) == ("in_odd", "out_of_odd")
    for row in rows:
        assert row["state"] == live[row["stamp"]].status[0].message
        assert float(row["novelty"]) == pytest.approx(
            float(values(live[row["stamp"]])["novelty"]), abs=1e-4
        )
