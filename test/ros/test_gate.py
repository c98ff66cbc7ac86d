"""Deadlines are counted in the gate's own 50 ms ticks and in commands, never on the clock."""

import subprocess
import sys

import pytest

pytest.importorskip("rclpy", reason="no ROS 2 is sourced, and its wheels are for x86-64 Linux")

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, TwistStamped, Vector3
from rig import values
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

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
