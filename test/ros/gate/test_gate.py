"""Deadlines are counted in the gate's own 50 ms ticks and in commands, never on the clock."""

import math
import signal
import subprocess
import sys

import pytest

pytest.importorskip("rclpy", reason="no ROS 2 is sourced, and its wheels are for x86-64 Linux")

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, TwistStamped, Vector3
from rig import values
from std_msgs.msg import Bool, Float32, Header
from std_srvs.srv import Trigger

from uncert_seg_ros.ros.messages import diagnostic_message

GATE = ["-m", "uncert_seg_ros.ros.gate"]
AHEAD = Twist(linear=Vector3(x=1.0), angular=Vector3(z=0.5))


def plan(rig, command=AHEAD):
    rig.hear("cmd_vel", type(command))
    planner = rig.create_publisher(type(command), "cmd_vel_in", 1)
    return rig.create_timer(0.05, lambda: planner.publish(command))


def speeds(rig):
    return [getattr(m, "twist", m).linear.x for m in rig.heard["cmd_vel"]]


def reach_speed(rig, speed, frames=()):
    """Returns the speeds on the way."""
    rig.heard["cmd_vel"].clear()
    rig.until(lambda: speed in speeds(rig), frames)
    return speeds(rig)[: speeds(rig).index(speed)]


def watch(rig, topic="leaving_odd"):
    """A stand-in node. Returns its verdict, which can be changed, and its heartbeat."""
    publisher, verdict = rig.create_publisher(Bool, topic, 1), Bool(data=False)
    return verdict, rig.create_timer(0.05, lambda: publisher.publish(verdict))


def test_the_real_node_stops_the_robot_by_an_alarm_and_by_its_death(start, clear, foggy):
    rig = start()
    remappings = ["-r", f"__ns:={rig.space}", "-r", "leaving_odd:=uncert_seg/leaving_odd"]
    with subprocess.Popen([sys.executable, *GATE, "--ros-args", *remappings]) as gate:
        try:
            plan(rig)
            rig.hear("uncert_seg/leaving_odd", Bool, "cmd_vel_and_verdicts")
            rig.hear("cmd_vel", Twist, "cmd_vel_and_verdicts")
            reach_speed(rig, 0)
            reach_speed(rig, 1, clear)
            (both := rig.heard["cmd_vel_and_verdicts"]).clear()
            rig.reach("out_of_odd", foggy)
            rig.listen(0.3)
            late = both[max(i for i, m in enumerate(both) if m == Bool(data=False)) :]
            late = late[late.index(Bool(data=True)) :]
            assert late.count(AHEAD) <= 2 and late.count(Twist()) > 2  # 0.1 s of commands
            reach_speed(rig, 1, clear)
            rig.process.kill()
            assert len(reach_speed(rig, 0)) <= 12  # 0.6 s of commands
        finally:
            gate.terminate()


def test_a_latched_stop_names_its_camera_and_waits_for_a_release(start):
    rig = start(program=GATE, cameras="[front, rear]", latch="true", stamped="true", timeout=2)
    rig.hear("uncert_seg_gate/status", DiagnosticArray)
    rig.hear("uncert_seg_gate/leaving_odd", Bool)
    plan(rig, TwistStamped(twist=AHEAD))
    watch(rig, "front/uncert_seg/leaving_odd")

    def objecting(names):
        rig.heard["status"].clear()
        rig.until(lambda: any(values(m)["objecting"] == names for m in rig.heard["status"]))

    objecting("rear")
    assert set(speeds(rig)) <= {0}
    rear, _ = watch(rig, "rear/uncert_seg/leaving_odd")
    reach_speed(rig, 1)
    rear.data = True
    objecting("rear")
    assert not rig.call(Trigger, "release", "uncert_seg_gate").success
    assert rig.heard["leaving_odd"][-1].data
    rear.data = False
    objecting("")
    assert not reach_speed(rig, 0)
    assert rig.call(Trigger, "release", "uncert_seg_gate").success
    reach_speed(rig, 1)


def test_it_brakes_along_the_curve_and_sends_zero_when_it_ends(start):
    rig = start(program=GATE, max_deceleration=1, timeout=2)
    planner, (verdict, _) = plan(rig), watch(rig)
    reach_speed(rig, 1)
    verdict.data = True
    ramp = reach_speed(rig, 0)
    assert ramp == sorted(ramp, reverse=True) and len(set(ramp)) > 5
    assert all(m.angular.z == pytest.approx(m.linear.x / 2) for m in rig.heard["cmd_vel"])
    verdict.data = False
    reach_speed(rig, 1)
    planner.cancel()
    rig.process.terminate()
    reach_speed(rig, 0)


def test_one_topic_for_both_ends_is_refused(start):
    rig = start(program=GATE, arguments=["-r", "cmd_vel_in:=cmd_vel"])
    assert rig.process.wait(60) == 2
    assert "are one topic" in rig.log.read_text()


def reach_status(rig, state, words=""):
    if "status" not in rig.heard:
        rig.hear("uncert_seg_gate/status", DiagnosticArray)
    (heard := rig.heard["status"]).clear()
    rig.until(
        lambda: any(m.status[0].message == state and words in values(m)["reason"] for m in heard)
    )


def gather(rig, count):
    rig.heard["cmd_vel"].clear()
    rig.until(lambda: len(rig.heard["cmd_vel"]) >= count)
    return speeds(rig)


def test_a_ramp_never_outruns_the_planner_and_a_hangup_sends_zero(start):
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup, a child ignores it too
    rig = start(program=GATE, max_deceleration=0.01, timeout=2)
    signal.signal(signal.SIGHUP, before)
    planner, (verdict, _) = plan(rig, command := Twist(linear=Vector3(x=2.0))), watch(rig)
    reach_speed(rig, 2)
    verdict.data = True
    reach_status(rig, "stopped")
    command.linear.x = 0.0
    assert len(reach_speed(rig, 0)) < 100  # the ramp alone would take 8000
    command.linear.x = 2.0
    assert not any(gather(rig, 10))
    verdict.data, command.linear.x = False, 50.0
    reach_speed(rig, 50)
    planner.cancel()
    verdict.data = True
    assert len(reach_speed(rig, 0)) < 100
    verdict.data = False
    planner.reset()
    reach_speed(rig, 50)
    planner.cancel()
    rig.process.send_signal(signal.SIGHUP)
    reach_speed(rig, 0)
    assert rig.process.wait(60) == 0


def test_senseless_and_old_commands_and_a_disputed_flag_stop_it(start):
    rig = start(program=GATE, stamped="true", timeout=2, max_command_age=60)
    plan(rig, command := TwistStamped(twist=Twist(linear=Vector3(x=1.0))))
    watch(rig)
    for turn, age, words in ((math.nan, 0, "NaN"), (math.inf, 0, "NaN"), (0.0, 3600, "stamp")):
        command.twist.angular.z, command.header.stamp = 0.0, rig.get_clock().now().to_msg()
        reach_status(rig, "open")
        reach_speed(rig, 1)
        command.twist.angular.z = turn
        command.header.stamp.sec -= age
        reach_status(rig, "stopped", words)
        reach_speed(rig, 0)
        gather(rig, 5)
        assert all(m.twist == Twist() for m in rig.heard["cmd_vel"])
        assert all(m.header.stamp != command.header.stamp for m in rig.heard["cmd_vel"])
    command.header.stamp = rig.get_clock().now().to_msg()
    reach_speed(rig, 1)
    watch(rig)[0].data = True
    reach_speed(rig, 0)
    assert not any(gather(rig, 30))


def test_it_says_why_it_stops_and_when_it_is_bypassed_or_mismatched(start):
    as_for_nav2 = ["-r", "cmd_vel_in:=cmd_vel", "-r", "cmd_vel:=base_vel"]
    rig = start(program=GATE, arguments=as_for_nav2, timeout=2)
    verdict, _ = watch(rig)
    report = diagnostic_message(Header(), "odd", "unknown", {"reason": "the camera is silent"})
    statuses = rig.create_publisher(DiagnosticArray, "odd_status", 1)
    rig.create_timer(0.05, lambda: statuses.publish(report))
    verdict.data = True
    reach_status(rig, "stopped", "camera has no verdict (the camera is silent)")
    other = rig.create_publisher(Twist, "base_vel", 1)
    reach_status(rig, "bypassed", "base_vel is also published by rig")
    rig.destroy_publisher(other)
    verdict.data = False
    reach_status(rig, "open")
    planner = rig.create_publisher(TwistStamped, "cmd_vel", 1)
    reach_status(rig, "mismatched", "rig uses TwistStamped on")
    rig.destroy_publisher(planner)
    reach_status(rig, "open")
    rig.hear("base_vel", TwistStamped)
    reach_status(rig, "mismatched", "/base_vel, and the gate Twist")


def test_a_held_start_an_override_and_a_gentle_way_up_to_the_limit(start):
    options = {"override_speed": 0.25, "override_seconds": 2, "max_acceleration": 0.5, "timeout": 2}
    rig = start(program=GATE, limit_speed="true", start_held="true", **options)
    plan(rig)
    limits, limit = rig.create_publisher(Float32, "speed_limit", 1), Float32(data=0.75)
    rig.create_timer(0.05, lambda: limits.publish(limit))
    reach_status(rig, "stopped", "held since start-up")
    assert not any(gather(rig, 10))
    assert rig.call(Trigger, "override", "uncert_seg_gate").success
    rig.until(lambda: max(speeds(rig)) == 0.25 and speeds(rig)[-1] == 0)
    rig.heard["cmd_vel"].clear()
    assert rig.call(Trigger, "release", "uncert_seg_gate").success
    rig.until(lambda: 0.75 in speeds(rig))
    assert max(speeds(rig)) == 0.75 and len(set(speeds(rig))) > 3
    assert all(m.angular.z == pytest.approx(m.linear.x / 2) for m in rig.heard["cmd_vel"])
    for allowed, speed in ((0.5, 0.5), (math.nan, 0)):
        limit.data = allowed
        reach_speed(rig, speed)


def test_a_latch_without_std_srvs_is_refused_in_one_line(start):
    code = "import sys; sys.modules['std_srvs'] = None\n"
    code += "from uncert_seg_ros.ros.gate.node import main"
    rig = start(program=["-c", f"{code}; sys.exit(main())"], latch="true")
    assert rig.process.wait(60) == 2
    assert "need the ROS package std_srvs" in rig.log.read_text()
    assert "Traceback" not in rig.log.read_text()
