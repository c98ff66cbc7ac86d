"""The `gate` executable: velocity commands pass only as far as the cameras allow."""

import math
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Twist, TwistStamped, Vector3
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import Bool, Float32, Header

from uncert_seg_ros.driving.interlock import GateSettings, Interlock
from uncert_seg_ros.perception.outputs import stamp_seconds
from uncert_seg_ros.pipeline.parameter_file import misspelt
from uncert_seg_ros.pipeline.parameters import PARAMETER_FIELDS
from uncert_seg_ros.ros.declared import declare_settings, overrides
from uncert_seg_ros.ros.handover import steady_now
from uncert_seg_ros.ros.spinning import spin
from uncert_seg_ros.ros.stalls import Stalls
from uncert_seg_ros.support.errors import InputError, exit_status

_TICK_SECONDS, _TICKS_PER_REPORT, _TICKS_PER_DIAGNOSTIC = 0.05, 2, 20
# Best effort takes any publisher. One publisher's verdict must not push another's out of the queue.
_NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
_VERDICTS = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)


class GateNode(Node):
    def __init__(self) -> None:
        super().__init__("uncert_seg_gate")
        given = overrides(self)
        for complaint in misspelt(
            given, [*(f.name for f in fields(GateSettings)), *PARAMETER_FIELDS]
        ):
            self.get_logger().warning(complaint)
        self._settings = settings = GateSettings.pick(given)
        declare_settings(self, settings)
        self._interlock, self._stalls = Interlock(settings), Stalls(2 * _TICK_SECONDS)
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
        self._joint = self.create_publisher(Bool, "~/leaving_odd", 1)
        self._status = self.create_publisher(DiagnosticArray, "~/status", 10)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._offer_services()
        self.create_timer(_TICK_SECONDS, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def clean_up(self) -> None:
        """A base that holds its last command would drive on once the gate is gone."""
        self._send(np.zeros(6))
        self._joint.publish(Bool(data=True))

    def _watch(self, camera: str, topic: str) -> None:
        kind = Float32 if self._settings.limit_speed else Bool

        def on_verdict(message: Any) -> None:
            limit = message.data if kind is Float32 else 0.0 if message.data else math.inf
            self._on_limit(camera, limit, shared=self.count_publishers(resolved) > 1)

        resolved = self.create_subscription(kind, topic, on_verdict, _VERDICTS).topic_name
        beside = f"{resolved.rpartition('/')[0]}/odd_status"
        self.create_subscription(
            DiagnosticArray, beside, partial(self._on_odd_status, camera), _NEWEST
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
        linear, angular = (Vector3(x=x, y=y, z=z) for x, y, z in velocity.reshape(2, 3).tolist())
        twist = Twist(linear=linear, angular=angular)
        if self._settings.stamped:
            self._out.publish(TwistStamped(header=header or self._header(), twist=twist))
        else:
            self._out.publish(twist)

    def _on_command(self, message: Any) -> None:
        twist, header, age = message, None, 0.0
        if self._settings.stamped:
            twist, header, self._frame_id = message.twist, message.header, message.header.frame_id
            if stamp := stamp_seconds(header.stamp):  # many teleop tools leave it at zero
                age = self.get_clock().now().nanoseconds * 1e-9 - stamp
        asked = [getattr(part, axis) for part in (twist.linear, twist.angular) for axis in "xyz"]
        velocity = self._interlock.command(asked, steady_now(), age)
        # A base passes over a command with an old stamp, and must not pass over our stop.
        self._send(velocity, header if velocity.tolist() == asked and velocity.any() else None)

    def _on_limit(self, camera: str, limit: float, shared: bool) -> None:
        now, interlock = steady_now(), self._interlock
        # An all-clear that waited out a stall of this process may be from a node that has died.
        if limit > 0 and self._stalls.since_stall_began(now) > self._settings.timeout:
            return
        before = interlock.speed_limit(now)
        interlock.hear_limit(camera, limit, now, shared)
        if interlock.speed_limit(now) < before:
            self._drive(now)
        self._report(now)

    def _on_odd_status(self, camera: str, message: DiagnosticArray) -> None:
        for status in message.status[:1]:
            reason = next((item.value for item in status.values if item.key == "reason"), "")
            self._interlock.hear_status(camera, status.message, reason, steady_now())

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
        self._ticks += 1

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
