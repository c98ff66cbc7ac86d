"""Deadlines are counted in the gate's own 50 ms ticks and in commands, never on the clock."""

import math
import signal
import subprocess
import sys
import time
from dataclasses import astuple

import pytest

pytest.importorskip("rclpy", reason="no ROS 2 is sourced, and its wheels are for x86-64 Linux")

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, TwistStamped, Vector3
from rig import values
from std_msgs.msg import Bool, Float32, Float64MultiArray, Header, String
from std_srvs.srv import Trigger

from uncert_seg_ros.driving.clearance import Clearance
from uncert_seg_ros.ros.messages import MESSAGES

GATE = ["-m", "uncert_seg_ros.ros.gate"]
BASE = """
import rclpy
from geometry_msgs.msg import Twist
from rclpy.signals import SignalHandlerOptions
rclpy.init(signal_handler_options=SignalHandlerOptions.NO)  # rclpy's own can leave spin waiting
base = rclpy.create_node("base")
base.create_subscription(Twist, "cmd_vel", lambda m: print(m.linear.x, flush=True), 1)
rclpy.spin(base)
"""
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
    report = MESSAGES.diagnostic(Header(), "odd", "unknown", {"reason": "the camera is silent"})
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
    plan(rig, Twist(linear=Vector3(x=1.0)))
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
    for allowed, speed in ((0.5, 0.5), (math.nan, 0)):
        limit.data = allowed
        reach_speed(rig, speed)


def say(rig, topic, message):
    publisher = rig.create_publisher(type(message), topic, 1)
    rig.create_timer(0.05, lambda: publisher.publish(message))
    return message


def reach_twist(rig, speed, turn):
    expected = pytest.approx((speed, turn), rel=0.01)
    (heard := rig.heard["cmd_vel"]).clear()
    rig.until(lambda: any((m.linear.x, m.angular.z) == expected for m in heard))


def test_a_bare_limit_holds_for_the_robots_corners_and_not_for_reversing(start):
    rig = start(program=GATE, limit_speed="true", robot_width=2, timeout=2)
    plan(rig, command := Twist(angular=Vector3(z=2.0)))
    limit = say(rig, "speed_limit", Float32(data=0.0001))
    reach_twist(rig, 0, 0.0001 / math.sqrt(2))
    limit.data, command.linear.x, command.angular.z = 2.0, -1.0, 0.0
    reach_status(rig, "stopped", "no camera has cleared this motion")
    assert not any(gather(rig, 5)[2:])


def test_a_steering_angle_stays_and_the_nodes_are_told_the_yaw_rate(start):
    rig = start(program=GATE, limit_speed="true", wheelbase=1, timeout=2)
    rig.hear("uncert_seg_gate/command", Twist)
    plan(rig, Twist(linear=Vector3(x=2.0), angular=Vector3(z=0.4)))
    say(rig, "speed_limit", Float32(data=0.5))
    reach_twist(rig, 0.423, 0.4)  # the outer front corner has 0.5 m/s
    rig.until(lambda: rig.heard["command"])
    assert rig.heard["command"][-1].angular.z == pytest.approx(0.846, abs=1e-3)


def answer(rig, camera, limits):
    """A stand-in node that clears each command as `limits(command)` says. Returns its status."""
    node = f"{camera}/uncert_seg"
    clearances = rig.create_publisher(Float64MultiArray, f"{node}/clearance", 1)

    def on_command(command):
        motion = command.linear.x, command.linear.y, command.angular.z
        clearance = Clearance(*motion, *limits(command), 2, 2, 0.3, 0.4, 0.4, 0.4)
        clearances.publish(Float64MultiArray(data=list(map(float, astuple(clearance)))))

    rig.create_subscription(Twist, "uncert_seg_gate/command", on_command, 1)
    say(rig, f"{node}/speed_limit", Float32(data=0.0))
    say(rig, f"{node}/limit_reason", String(data="person"))
    report = MESSAGES.diagnostic(Header(), "odd", "in_odd", {"reason": ""})
    return say(rig, f"{node}/odd_status", report).status[0]


def test_a_blocked_robot_turns_and_backs_away_until_a_camera_dies(start):
    rig = start(program=GATE, limit_speed="true", cameras="[front, rear]", timeout=2)
    front = answer(rig, "front", lambda command: (0, 0) if command.linear.x > 0 else (0.3, 2))
    answer(rig, "rear", lambda command: (0.5, 0.5) if command.linear.x < 0 else (0, 2))
    plan(rig, command := Twist(linear=Vector3(x=1.0)))
    reach_status(rig, "stopped", "front allows no speed (limit_reason: person)")
    assert not any(speeds(rig))
    command.linear.x, command.angular.z = 0.0, 2.0
    reach_twist(rig, 0, 0.3 / math.hypot(0.4, 0.4))
    command.linear.x, command.angular.z = -1.0, 0.0
    reach_twist(rig, -0.5, 0)
    command.linear.x = 1.0
    assert max(gather(rig, 15)) <= 0
    command.linear.x = -1.0
    reach_twist(rig, -0.5, 0)
    front.message = "unknown"
    reach_status(rig, "stopped", "front has no verdict")
    reach_speed(rig, 0)
    assert not any(gather(rig, 5))


def test_the_real_node_clears_the_way_ahead_and_only_a_creep_behind(start, clear):
    patient = {"camera_timeout": 5, "max_frame_age": 5, "frozen_timeout": 5, "creep_speed": 0.25}
    rig = start(arguments=["-r", "cmd_vel_in:=uncert_seg_gate/command"], **patient)
    rig.publish_lens(396.0)
    rig.publish_mount(1.5)
    remappings = ["-r", f"__ns:={rig.space}", "-r", "speed_limit:=uncert_seg/speed_limit"]
    command = [sys.executable, *GATE, "--ros-args", *remappings, "-p", "limit_speed:=true"]
    with subprocess.Popen(command) as gate:
        try:
            plan(rig, asked := Twist(linear=Vector3(x=1.0)))
            reach_speed(rig, 1, clear)
            asked.linear.x = -1.0
            assert min(reach_speed(rig, -0.25, clear), default=0) >= -0.25
        finally:
            gate.terminate()


def test_the_last_zero_reaches_a_base_that_is_held_up_while_the_gate_ends(start):
    rig = start(program=GATE, timeout=10)
    planner, _ = plan(rig), watch(rig)
    base = start(program=["-c", BASE], arguments=["-r", f"cmd_vel:={rig.space}/cmd_vel"])
    rig.until(lambda: base.log.read_text().endswith("1.0\n"))
    planner.cancel()
    base.process.send_signal(signal.SIGSTOP)
    rig.process.terminate()
    began = time.monotonic()
    rig.listen(1.5)
    has_left_early = rig.process.poll() is not None and time.monotonic() - began < 3
    base.process.send_signal(signal.SIGCONT)
    assert not has_left_early
    rig.until(lambda: base.log.read_text().endswith("0.0\n"))


def test_a_latch_without_std_srvs_is_refused_in_one_line(start):
    code = "import sys; sys.modules['std_srvs'] = None\n"
    code += "from uncert_seg_ros.ros.gate.node import main"
    rig = start(program=["-c", f"{code}; sys.exit(main())"], latch="true")
    assert rig.process.wait(60) == 2
    assert "need the ROS package std_srvs" in rig.log.read_text()
    assert "Traceback" not in rig.log.read_text()
