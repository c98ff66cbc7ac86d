"""The `gate` executable: velocity commands pass only while every camera is inside its ODD."""

import sys
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, TwistStamped, Vector3
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import Bool, Header

from uncert_seg_ros.driving.interlock import GateSettings, Interlock
from uncert_seg_ros.errors import InputError, exit_status
from uncert_seg_ros.parameters import PARAMETER_FIELDS, misspelt
from uncert_seg_ros.ros.declared import declare_settings, overrides
from uncert_seg_ros.ros.handover import steady_now
from uncert_seg_ros.ros.messages import diagnostic_message
from uncert_seg_ros.ros.spinning import spin
from uncert_seg_ros.ros.stalls import Stalls

_TICK_SECONDS, _TICKS_PER_REPORT = 0.05, 2
_NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)  # takes any publisher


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
        self._reason: str | None = None
        kind = TwistStamped if settings.stamped else Twist
        self._out = self.create_publisher(kind, "cmd_vel", 1)
        if self.resolve_topic_name("cmd_vel_in") == self._out.topic_name:
            raise InputError("cmd_vel_in and cmd_vel are one topic: remap the planner's output")
        self.create_subscription(kind, "cmd_vel_in", self._on_command, _NEWEST)
        for camera, topic in settings.topics().items():
            try:
                self.create_subscription(Bool, topic, partial(self._on_verdict, camera), _NEWEST)
            except InvalidTopicNameException as error:
                raise InputError(f"cameras: '{camera}' is not a namespace") from error
        self._joint = self.create_publisher(Bool, "~/leaving_odd", 1)
        self._status = self.create_publisher(DiagnosticArray, "~/status", 10)
        if settings.latch:
            from std_srvs.srv import Trigger

            self.create_service(Trigger, "~/release", self._on_release)
        self.create_timer(_TICK_SECONDS, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def clean_up(self) -> None:
        """A base that holds its last command would drive on once the gate is gone."""
        self._send(np.zeros(6))
        self._joint.publish(Bool(data=True))

    def _header(self) -> Header:
        return Header(stamp=self.get_clock().now().to_msg(), frame_id=self._frame_id)

    def _send(self, velocity: np.ndarray) -> None:
        linear, angular = (Vector3(x=x, y=y, z=z) for x, y, z in velocity.reshape(2, 3).tolist())
        twist = Twist(linear=linear, angular=angular)
        self._out.publish(
            TwistStamped(header=self._header(), twist=twist) if self._settings.stamped else twist
        )

    def _on_command(self, message: Any) -> None:
        twist, now = message.twist if self._settings.stamped else message, steady_now()
        if self._settings.stamped:
            self._frame_id = message.header.frame_id
        if self._interlock.is_open(now):
            velocity = [
                getattr(part, axis) for part in (twist.linear, twist.angular) for axis in "xyz"
            ]
            self._interlock.passed(np.array(velocity), now)
            self._out.publish(message)

    def _on_verdict(self, camera: str, message: Bool) -> None:
        now = steady_now()
        # An all-clear that waited out a stall of this process may be from a node that has died.
        if message.data or self._stalls.since_stall_began(now) <= self._settings.timeout:
            self._interlock.hear(camera, message.data, now)
        if self._interlock.reason(now) != self._reason:
            self._act(now)

    def _on_release(self, request: Any, response: Any) -> Any:
        response.success = self._interlock.release(now := steady_now())
        response.message = self._interlock.reason(now) or "released"
        return response

    def _tick(self) -> None:
        self._ticks += 1
        self._stalls.beat(now := steady_now())
        self._act(now, report=self._ticks % _TICKS_PER_REPORT == 0)

    def _act(self, now: float, report: bool = True) -> None:
        is_open = self._interlock.is_open(now)
        if not is_open:
            self._send(self._interlock.braked(now))
        reason, objecting = self._interlock.reason(now), self._interlock.objections(now)
        changed, self._reason = reason != self._reason, reason
        if changed:
            self.get_logger().info("open" if is_open else f"stopped: {reason}")
        if changed or report:
            self._joint.publish(Bool(data=bool(objecting)))
            values = {"objecting": ", ".join(objecting), "reason": reason}
            status = diagnostic_message(
                self._header(), "gate", "in_odd" if is_open else "out_of_odd", values
            )
            status.status[0].message = "open" if is_open else "stopped"
            self._status.publish(status)


def main(argv: Sequence[str] | None = None) -> int:
    return exit_status(lambda: spin(GateNode, argv))


if __name__ == "__main__":
    sys.exit(main())
