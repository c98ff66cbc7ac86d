"""The real node and gate, each in a process of its own, fed and watched over DDS on loopback."""

import json
import math
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, Vector3
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image
from std_msgs.msg import Float32, String

from uncert_seg_ros.commands.demo import (
    RECORDING_SPEED,
    SHOWN_TOPICS,
    GroundMap,
    Moment,
    Show,
    print_ending,
)
from uncert_seg_ros.perception.outputs import stamp_seconds
from uncert_seg_ros.pipeline.messages import Message
from uncert_seg_ros.recordings.recording import Recording
from uncert_seg_ros.ros.messages import MESSAGES, message_type
from uncert_seg_ros.ros.tools.environment import keep_dds_private
from uncert_seg_ros.ros.tools.player import paced
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.settings import NODE_NAME
from uncert_seg_ros.synthetic.cameras import photograph
from uncert_seg_ros.synthetic.hard_scenes import demo_scene
from uncert_seg_ros.synthetic.instruments import Odometer
from uncert_seg_ros.synthetic.robots import PERIOD, OdometryFaults
from uncert_seg_ros.synthetic.world import World

_PENDING_FRAMES = 30
_RUN_UP = 1.2  # seconds at most for which the robot rolls on, until the first verdict
_PLANNER_PERIOD, _PATIENCE = 0.025, 3.0  # seconds
_IN_SLOW_MOTION = {
    "threads": 1,
    **dict.fromkeys(("camera_timeout", "max_frame_age", "frozen_timeout"), _PATIENCE),
}


class _Robot(Node):
    """A camera, a planner that always asks for one speed, and a base that hears the gate."""

    def __init__(self, show: Show, planned: float) -> None:
        super().__init__("uncert_seg_demo")
        self._show, self._spinner = show, SingleThreadedExecutor()
        self._spinner.add_node(self)
        self._pending: dict[float, dict[str, Any]] = {}
        self._started, self._state, self._clear = math.inf, "", math.nan
        self.reason, self.command, self.awaits_verdict = "starting", 0.0, False
        self._newest, self._limit_reason = math.nan, ""
        self.place = 0.0, 0.0, 0.0  # by its odometry
        self.world: World | None = None
        self.camera = self.create_publisher(Image, "image", 2)
        self.planner = self.create_publisher(Twist, "cmd_vel_in", 1)
        self.create_timer(
            _PLANNER_PERIOD, lambda: self.planner.publish(Twist(linear=Vector3(x=planned)))
        )
        self.create_subscription(Twist, "cmd_vel", self._on_command, 1)
        self.create_subscription(DiagnosticArray, f"{NODE_NAME}/odd_status", self._on_status, 50)
        self.create_subscription(Float32, f"{NODE_NAME}/clear_distance", self._on_distance, 1)
        self.create_subscription(String, f"{NODE_NAME}/limit_reason", self._on_limit_reason, 1)
        for name in SHOWN_TOPICS:
            heard = partial(self._on_image, name)
            self.create_subscription(Image, f"{NODE_NAME}/{name}", heard, 10)

    def add_wheels(self) -> Publisher:
        """With them the node has a map. A recording plays without nav_msgs."""
        grid = message_type("nav_msgs/OccupancyGrid")
        self.create_subscription(grid, f"{NODE_NAME}/ground_map", self._on_map, 1)
        return self.create_publisher(message_type("nav_msgs/Odometry"), "odom", 1)

    def wait(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        for _ in range(12):  # even when late, so that results do not pile up
            self._spinner.spin_once(0)
        while (left := end - time.monotonic()) > 0:
            self._spinner.spin_once(left)

    def film(self, rgb: np.ndarray, nanoseconds: int) -> None:
        header = MESSAGES.header(nanoseconds, "camera")
        self.camera.publish(MESSAGES.image(rgb, header))
        self._newest = stamp = stamp_seconds(header.stamp)
        self._started = min(self._started, stamp)
        self._pending[stamp] = {"rgb": rgb}
        self.awaits_verdict = True
        if len(self._pending) > _PENDING_FRAMES:
            del self._pending[min(self._pending)]

    def _moment(self, when: float) -> Moment:
        world = self.world
        motion = (world.time, world.speed) if world else (when - self._started, self.command)
        return Moment(*motion, self._state, self.reason, self._clear, self._limit_reason)

    def _on_status(self, message: DiagnosticArray) -> None:
        status, stamp = message.status[0], stamp_seconds(message.header.stamp)
        self.reason = next(item.value for item in status.values if item.key == "reason")
        if stamp >= self._started and (self._state or message.header.frame_id):
            self._state = status.message
            self.awaits_verdict &= stamp != self._newest
            self._show.tell(self._moment(time.time()))
            self._collect(stamp, "moment", self._moment(stamp))

    def _on_command(self, message: Twist) -> None:
        self.command = message.linear.x

    def _on_distance(self, message: Float32) -> None:
        if not math.isnan(message.data):  # as it is between frames, in very slow motion
            self._clear = message.data

    def _on_limit_reason(self, message: String) -> None:
        self._limit_reason = message.data

    def _on_map(self, message: Message) -> None:
        about, corner = message.info, message.info.origin.position
        cells = np.frombuffer(message.data, np.int8).reshape(about.height, about.width)
        self._show.ground_map = GroundMap(cells, about.resolution, (corner.x, corner.y), self.place)

    def _on_image(self, name: str, message: Image) -> None:
        pixels = np.frombuffer(message.data, np.uint8).reshape(message.height, message.width, -1)
        self._collect(stamp_seconds(message.header.stamp), name, pixels)

    def _collect(self, stamp: float, name: str, value: Any) -> None:
        parts = self._pending.get(stamp, {})
        parts[name] = value
        if len(parts) == 4:
            del self._pending[stamp]
            overlay, mask = (parts[topic] for topic in SHOWN_TOPICS)
            self._show.draw(parts["moment"], parts["rgb"], overlay, mask[..., 0])


def _play(robot: _Robot, recording: Recording) -> None:
    for _, rgb in paced(recording, robot.wait):
        robot.film(rgb, robot.get_clock().now().nanoseconds)
    robot.wait(1.2)


def _drive(robot: _Robot, wheels: Publisher) -> None:
    """What the gate lets through decides where the next picture is taken.

    The street waits for each verdict, so a slow machine shows the same drive in slow motion.
    """
    scene = demo_scene()
    robot.world = world = World(scene, scene.robot.speed)
    odometer = Odometer(world, OdometryFaults())
    (rgb, _), command, is_gated = photograph(world), world.speed, False
    while not world.finished:
        began, now = time.monotonic(), robot.get_clock().now().nanoseconds
        wheels.publish(odometer.report(MESSAGES, now))
        robot.place = odometer.place
        robot.film(rgb, now)
        world.step(command, PERIOD)
        rgb, _ = photograph(world)
        while robot.awaits_verdict and time.monotonic() < began + _PATIENCE:
            robot.wait(0.01)
        robot.wait(max(_PLANNER_PERIOD, began + PERIOD - time.monotonic()))
        is_gated |= robot.command > 0 or world.time > _RUN_UP
        command = robot.command if is_gated else scene.robot.speed
    print_ending(world)


def _start(
    stack: ExitStack, module: str, parameters: Mapping[str, Any], *remapped: str
) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", f"uncert_seg_ros.ros.{module}", "--ros-args"]
    for name, value in parameters.items():
        command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    for topic in remapped:
        command += ["-r", f"{topic}:={NODE_NAME}/{topic}"]
    process = stack.enter_context(subprocess.Popen([*command, "--log-level", "error"]))
    stack.callback(process.terminate)
    return process


def run_over_dds(recording: Recording | None, parameters: Mapping[str, Any], show: Show) -> None:
    """A recording has no known geometry, so there the gate only opens and closes."""
    keep_dds_private()
    gate = {} if recording else {"limit_speed": True, "timeout": _PATIENCE}
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    with ExitStack() as stack:
        stack.callback(rclpy.try_shutdown)
        processes = [
            _start(stack, "node", {**parameters, **({} if recording else _IN_SLOW_MOTION)}),
            _start(stack, "gate", gate, "leaving_odd", "speed_limit", "clearance"),
        ]
        robot = _Robot(show, RECORDING_SPEED if recording else demo_scene().robot.speed)
        inputs = [robot.camera, robot.planner, *([] if recording else [robot.add_wheels()])]
        patience = time.monotonic() + 60
        while robot.reason.startswith("starting") or not all(
            publisher.get_subscription_count() for publisher in inputs
        ):
            has_died = any(process.poll() is not None for process in processes)
            if has_died or time.monotonic() > patience:
                raise InputError("the node or the gate did not start: run `uncert-seg doctor`")
            robot.wait(0.1)
        robot.wait(0.5)
        if recording:
            _play(robot, recording)
        else:
            _drive(robot, wheels=inputs[-1])
