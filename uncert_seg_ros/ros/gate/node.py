"""The `gate` executable: velocity commands pass only as far as the cameras allow."""

import math
import time
from collections.abc import Sequence
from dataclasses import fields
from importlib.util import find_spec
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Twist, TwistStamped, Vector3
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import Bool, Float32, Float64MultiArray, Header, String

from uncert_seg_ros.driving.camera_limits import Limit
from uncert_seg_ros.driving.clearance import Clearance
from uncert_seg_ros.driving.gate_settings import GateSettings
from uncert_seg_ros.driving.interlock import Interlock
from uncert_seg_ros.driving.settings import DrivingSettings
from uncert_seg_ros.perception.outputs import stamp_seconds
from uncert_seg_ros.ros.declared import declare_settings, take_overrides
from uncert_seg_ros.ros.spinning import spin
from uncert_seg_ros.ros.stalls import Stalls, steady_now
from uncert_seg_ros.support.errors import InputError, exit_status

_TICK_SECONDS, _TICKS_PER_REPORT, _TICKS_PER_DIAGNOSTIC = 0.05, 2, 20
_LAST_ZEROS = 10  # one a tick
# Best effort takes any publisher. One publisher's verdict must not push another's out of the queue.
_NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
_VERDICTS = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)


def _twist(velocity: np.ndarray) -> Twist:
    linear, angular = (Vector3(x=x, y=y, z=z) for x, y, z in velocity.reshape(2, 3).tolist())
    return Twist(linear=linear, angular=angular)


class GateNode(Node):
    def __init__(self) -> None:
        super().__init__("uncert_seg_gate", automatically_declare_parameters_from_overrides=True)
        given = take_overrides(self)
        self._settings = settings = GateSettings.pick(given)
        declare_settings(self, settings)
        self._interlock = Interlock(settings, DrivingSettings.pick(given))
        self._stalls, self._percent = Stalls(2 * _TICK_SECONDS), 0.0
        self._frame_id, self._ticks = "", 0
        self._reported: object = None
        self._bypass = self._mismatch = ""
        self._kind = TwistStamped if settings.stamped else Twist
        self._out = self.create_publisher(self._kind, "cmd_vel", 1)
        if self.resolve_topic_name("cmd_vel_in") == self._out.topic_name:
            raise InputError("cmd_vel_in and cmd_vel are one topic: remap the planner's output")
        self._in = self.create_subscription(self._kind, "cmd_vel_in", self._on_command, _NEWEST)
        for camera, topic in settings.topics().items():
            try:
                self._watch(camera, topic)
            except InvalidTopicNameException as error:
                raise InputError(f"cameras: '{camera}' is not a namespace") from error
        self._command = self.create_publisher(Twist, "~/command", 1)
        self._nav2 = None
        if settings.limit_speed and find_spec("nav2_msgs"):
            from nav2_msgs.msg import SpeedLimit

            self._nav2 = self.create_publisher(SpeedLimit, "~/nav2_speed_limit", 1)
        self._joint = self.create_publisher(Bool, "~/leaving_odd", 1)
        self._status = self.create_publisher(DiagnosticArray, "~/status", 10)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._offer_services()
        self.create_timer(_TICK_SECONDS, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def clean_up(self) -> None:
        """A base that holds its last command would drive on once the gate is gone.

        DDS gives up on a message when its publisher ends, and resends none to best effort.
        """
        for _ in range(_LAST_ZEROS):
            self._send(np.zeros(6))
            self._joint.publish(Bool(data=True))
            time.sleep(_TICK_SECONDS)
        self._out.wait_for_all_acked(Duration(seconds=3))  # launch waits 5 s for an end

    def _watch(self, camera: str, topic: str) -> None:
        def on_flag(message: Bool) -> None:
            self._on_limit(camera, 0.0 if message.data else math.inf, source)

        def on_speed(message: Float32) -> None:
            # A node's clearance replaces its bare limit. Anyone else's limit counts too.
            if self.count_publishers(source) > self.count_publishers(f"{beside}/clearance"):
                self._on_limit(camera, message.data, source)

        def on_clearance(message: Float64MultiArray) -> None:
            size = len(fields(Clearance))  # one that is too short is unsound, and stops the robot
            self._on_limit(camera, Clearance(*[*message.data, *[math.nan] * size][:size]), source)

        def on_status(message: DiagnosticArray) -> None:
            for status in message.status[:1]:
                reason = next((item.value for item in status.values if item.key == "reason"), "")
                reason = ahead.data if status.message == "in_odd" else reason
                self._interlock.hear_status(camera, status.message, reason, steady_now())

        def on_limit_reason(message: String) -> None:
            ahead.data = f"limit_reason: {message.data}" * (message.data != "clear")

        ahead = String()
        kind, on_verdict = (Float32, on_speed) if self._settings.limit_speed else (Bool, on_flag)
        source = self.create_subscription(kind, topic, on_verdict, _VERDICTS).topic_name
        beside = source.rpartition("/")[0]
        self.create_subscription(DiagnosticArray, f"{beside}/odd_status", on_status, _NEWEST)
        if self._settings.limit_speed:
            self.create_subscription(String, f"{beside}/limit_reason", on_limit_reason, _NEWEST)
            self.create_subscription(
                Float64MultiArray, f"{beside}/clearance", on_clearance, _VERDICTS
            )

    def _offer_services(self) -> None:
        holds = self._settings.latch or self._settings.start_held
        if not find_spec("std_srvs"):
            if holds:
                raise InputError("latch and start_held need the ROS package std_srvs: install it")
            self.get_logger().warning("std_srvs is not installed, so there is no ~/override")
            return
        from std_srvs.srv import Trigger

        self.create_service(Trigger, "~/override", self._on_override)
        if holds:
            self.create_service(Trigger, "~/release", self._on_release)

    def _header(self) -> Header:
        return Header(stamp=self.get_clock().now().to_msg(), frame_id=self._frame_id)

    def _send(self, velocity: np.ndarray, header: Header | None = None) -> None:
        if self._settings.stamped:
            self._out.publish(TwistStamped(header=header or self._header(), twist=_twist(velocity)))
        else:
            self._out.publish(_twist(velocity))

    def _on_command(self, message: Any) -> None:
        twist, header, age = message, None, 0.0
        if self._settings.stamped:
            twist, header, self._frame_id = message.twist, message.header, message.header.frame_id
            if stamp := stamp_seconds(header.stamp):  # many teleop tools leave it at zero
                age = self.get_clock().now().nanoseconds * 1e-9 - stamp
        asked = [getattr(part, axis) for part in (twist.linear, twist.angular) for axis in "xyz"]
        velocity = self._interlock.command(asked, steady_now(), age)
        self._command.publish(_twist(self._interlock.asked))
        if velocity is not None:
            # A base passes over a command with an old stamp, and must not pass over our stop.
            self._send(velocity, header if velocity.tolist() == asked and velocity.any() else None)

    def _on_limit(self, camera: str, limit: Limit, topic: str) -> None:
        now = steady_now()
        speed = limit.limit_past_unseen if isinstance(limit, Clearance) else limit
        # An all-clear that waited out a stall of this process may be from a node that has died.
        if speed > 0 and self._stalls.since_stall_began(now) > self._settings.timeout:
            return
        self._interlock.hear_limit(camera, limit, now, shared=self.count_publishers(topic) > 1)
        self._drive(now)
        self._report(now)

    def _on_release(self, request: Any, response: Any) -> Any:
        response.success = self._interlock.release(now := steady_now())
        response.message = self._reason(now) or "released"
        return response

    def _on_override(self, request: Any, response: Any) -> Any:
        speed, seconds = self._settings.override_speed, self._settings.override_seconds
        response.success = self._interlock.override(steady_now())
        response.message = (
            f"up to {speed:g} m/s for {seconds:g} s, whatever the cameras say"
            if response.success
            else "refused, because override_speed is 0"
        )
        self.get_logger().warning(f"override: {response.message}")
        return response

    def _tick(self) -> None:
        self._stalls.beat(now := steady_now())
        self._drive(now)
        if is_due := self._ticks % _TICKS_PER_REPORT == 0:
            self._check_wiring()
        self._report(now, is_due, self._ticks % _TICKS_PER_DIAGNOSTIC == 0)
        self._tell_nav2(now, self._ticks % _TICKS_PER_DIAGNOSTIC == 0)
        self._ticks += 1

    def _tell_nav2(self, now: float, is_due: bool) -> None:
        before, self._percent = self._percent, self._interlock.planner_percent(now)
        if self._nav2 and (is_due or self._percent != before):
            limit = {"header": self._header(), "percentage": True, "speed_limit": self._percent}
            self._nav2.publish(self._nav2.msg_type(**limit))

    def _drive(self, now: float) -> None:
        if (velocity := self._interlock.tick(now)) is not None:
            self._send(velocity)

    def _check_wiring(self) -> None:
        """From the ROS graph: commands that go around the gate, or cannot go through it."""
        source, sink, ours = self._in.topic_name, self._out.topic_name, self._kind.__name__
        # These calls remap a name, so one that is already remapped could be remapped twice.
        drivers = sorted(end.node_name for end in self.get_publishers_info_by_topic("cmd_vel"))
        if self.get_name() in drivers:
            drivers.remove(self.get_name())
        self._bypass = (
            f"{sink} is also published by {', '.join(drivers)}, which the gate cannot stop: "
            f"remap that to {source}"
        ) * bool(drivers)
        ends = [(source, end) for end in self.get_publishers_info_by_topic("cmd_vel_in")]
        ends += [(sink, end) for end in self.get_subscriptions_info_by_topic("cmd_vel")]
        self._mismatch = "; ".join(
            f"{end.node_name} uses {theirs} on {topic}, and the gate {ours}: change stamped"
            for topic, end in ends
            if (theirs := end.topic_type.rpartition("/")[2]) != ours
        )

    def _reason(self, now: float) -> str:
        return "; ".join(filter(None, (self._bypass, self._mismatch, self._interlock.reason(now))))

    def _state(self, now: float) -> tuple[str, bytes]:
        interlock, error, warn = self._interlock, DiagnosticStatus.ERROR, DiagnosticStatus.WARN
        if self._mismatch:
            return "mismatched", error
        if interlock.override_left(now):
            return "overridden", warn
        if interlock.is_escaping(now):
            return "escaping", warn
        if not interlock.is_open(now) or interlock.refusal(now):
            return "bypassed" if self._bypass else "stopped", error
        return "open", warn if self._bypass else DiagnosticStatus.OK

    def _report(self, now: float, is_due: bool = False, with_diagnostics: bool = False) -> None:
        (state, level), reason = self._state(now), self._reason(now)
        # The figures in a camera's own reason change with every frame, and are no news.
        objecting = self._interlock.objections(now)
        news = state, self._bypass, self._mismatch, objecting, self._interlock.refusal(now)
        changed, self._reported = news != self._reported, news
        if changed:
            self.get_logger().info(f"{state}: {reason}" if reason else state)
        if not (changed or is_due):
            return
        self._joint.publish(Bool(data=bool(objecting)))
        values = {
            "objecting": ", ".join(objecting),
            "reason": reason,
            "speed_limit": f"{self._interlock.speed_limit(now):.2f}",
            "override_left": f"{self._interlock.override_left(now):.1f}",
        }
        status = DiagnosticStatus(
            level=level,
            name="gate",
            message=state,
            hardware_id=self._frame_id,
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        self._status.publish(DiagnosticArray(header=self._header(), status=[status]))
        if with_diagnostics:
            status.name = f"{self.get_fully_qualified_name().strip('/')}: gate"
            self._diagnostics.publish(DiagnosticArray(header=self._header(), status=[status]))


def main(argv: Sequence[str] | None = None) -> int:
    return exit_status(lambda: spin(GateNode, argv))
