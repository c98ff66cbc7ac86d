"""The real node and gate, each in a process of its own, fed and watched over DDS on loopback."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, Vector3
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.parameters import NodeSettings
from uncert_seg_ros.perception.outputs import stamp_seconds
from uncert_seg_ros.recordings.recording import Recording
from uncert_seg_ros.ros.environment import keep_dds_private
from uncert_seg_ros.ros.messages import image_message
from uncert_seg_ros.ros.player import paced
from uncert_seg_ros.settings import NODE_NAME
from uncert_seg_ros.workflows.demo import DEMO_SPEED

OnFrame = Callable[[float, np.ndarray, np.ndarray, np.ndarray, str, str, float], None]
OnState = Callable[[float, str, str, float], None]
_PENDING_FRAMES = 30


class _Viewer(Node):
    def __init__(self, on_frame: OnFrame, on_state: OnState) -> None:
        super().__init__("uncert_seg_demo")
        self._on_frame, self._on_state = on_frame, on_state
        self._pending: dict[float, dict[str, Any]] = {}
        self._spinner = SingleThreadedExecutor()
        self._spinner.add_node(self)
        self.started: float | None = None
        self.state, self.reason = "", "starting"
        self._speed, self._told = 0.0, ("", 0.0)
        self.planner = self.create_publisher(Twist, "cmd_vel_in", 1)
        self.create_timer(0.05, lambda: self.planner.publish(Twist(linear=Vector3(x=DEMO_SPEED))))
        self.create_subscription(Twist, "cmd_vel", self._on_velocity, 1)
        self.camera = self.create_publisher(Image, "image", 2)
        self.create_subscription(DiagnosticArray, f"{NODE_NAME}/odd_status", self._on_status, 50)
        for name in ("labels", "uncertainty_mask"):
            self.create_subscription(
                Image, f"{NODE_NAME}/{name}", partial(self._on_image, name), 10
            )

    def wait(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        for _ in range(12):  # even when late, so that results do not pile up
            self._spinner.spin_once(0)
        while (left := end - time.monotonic()) > 0:
            self._spinner.spin_once(left)

    def sent(self, stamp: float, rgb: np.ndarray) -> None:
        self.started = self.started or stamp
        self._pending[stamp] = {"rgb": rgb}
        if len(self._pending) > _PENDING_FRAMES:
            del self._pending[min(self._pending)]

    def _on_status(self, message: DiagnosticArray) -> None:
        status, stamp = message.status[0], stamp_seconds(message.header.stamp)
        self.reason = next(item.value for item in status.values if item.key == "reason")
        if self.started and stamp >= self.started:
            self.state = status.message
            self._tell()
        self._collect(stamp, "status", (status.message, self.reason, self._speed))

    def _on_velocity(self, message: Twist) -> None:
        self._speed = message.linear.x
        self._tell()

    def _tell(self) -> None:
        if self.started and self.state and self._told != (self.state, self._speed):
            self._told = self.state, self._speed
            self._on_state(time.time() - self.started, self.state, self.reason, self._speed)

    def _on_image(self, name: str, message: Image) -> None:
        pixels = np.frombuffer(message.data, np.uint8).reshape(message.height, message.width)
        self._collect(stamp_seconds(message.header.stamp), name, pixels)

    def _collect(self, stamp: float, name: str, value: Any) -> None:
        parts = self._pending.get(stamp, {})
        parts[name] = value
        if len(parts) == 4 and self.started:
            del self._pending[stamp]
            pictures = parts["rgb"], parts["labels"], parts["uncertainty_mask"]
            self._on_frame(stamp - self.started, *pictures, *parts["status"])


def _start(stack: ExitStack, module: str, *arguments: str) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", f"uncert_seg_ros.ros.{module}", "--ros-args"]
    process = stack.enter_context(subprocess.Popen([*command, "--log-level", "error", *arguments]))
    stack.callback(process.terminate)
    return process


def run_over_dds(
    recording: Recording, settings: NodeSettings, on_frame: OnFrame, on_state: OnState
) -> None:
    keep_dds_private()
    model = json.dumps(settings.model, ensure_ascii=False)
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    with ExitStack() as stack:
        stack.callback(rclpy.try_shutdown)
        processes = [
            _start(
                stack, "node", "-p", f"model:={model}", "-p", f"input_size:={settings.input_size}"
            ),
            _start(stack, "gate", "-r", f"leaving_odd:={NODE_NAME}/leaving_odd"),
        ]
        viewer, patience = _Viewer(on_frame, on_state), time.monotonic() + 30
        inputs = viewer.camera, viewer.planner
        while viewer.reason.startswith("starting") or not all(
            x.get_subscription_count() for x in inputs
        ):
            has_died = any(process.poll() is not None for process in processes)
            if has_died or time.monotonic() > patience:
                raise InputError("the node or the gate did not start: run `uncert-seg doctor`")
            viewer.wait(0.1)
        viewer.wait(0.5)
        for _, rgb in paced(recording, viewer.wait):
            header = Header(stamp=viewer.get_clock().now().to_msg(), frame_id="camera")
            viewer.camera.publish(image_message(rgb, header))
            viewer.sent(stamp_seconds(header.stamp), rgb)
        viewer.wait(1.2)
