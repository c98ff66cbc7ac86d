"""A robot with slow, limited brakes that keeps to its lane in a scene, and what its camera sees."""

import math
from collections import deque
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.synthetic.hazards import shade, with_patches
from uncert_seg_ros.synthetic.scenes import LANE, Scene
from uncert_seg_ros.synthetic.street_renderer import CAMERA_HEIGHT, Camera, render_view
from uncert_seg_ros.synthetic.street_scene import oval
from uncert_seg_ros.synthetic.weather import add_weather

SIZE = (288, 512)
TOP_SPEED = 5.0  # m/s, which the planner asks for throughout
BRAKING, ACCELERATION = 3.0, 2.0  # m/s²
BRAKE_DELAY = 0.2  # seconds from a command to the wheels
WIDTH, FRONT = 0.8, 0.5  # metres; the front is ahead of the camera
_TICK = 0.01

# The node's parameters for this camera, and for the whole robot.
CAMERA: dict[str, Any] = {
    "camera_pitch": 0.0,
    "rear_camera": False,
    "ignore_mask": "",
    "camera_height": CAMERA_HEIGHT,
    "camera_fov": 2 * math.atan(SIZE[1] / 2 / Camera(SIZE, 0, 0, 0).focal),
}
PARAMETERS: dict[str, Any] = CAMERA | {
    "robot_width": WIDTH + 0.6,
    "robot_front": FRONT,
    "braking": BRAKING,
    "reaction_time": BRAKE_DELAY + 0.1,  # a limit stands until the next one comes
    "max_speed": TOP_SPEED,
    "slow_signals": ["expected_accuracy", "novelty", "uncertain_fraction"],
    "cautious_speed": 1.5,
}


class World:
    def __init__(self, scene: Scene, speed: float = 0.0) -> None:
        self.scene, self.speed = scene, speed
        self.time = self.travelled = 0.0
        self.hit_at: float | None = None  # m/s
        self.entry: tuple[float, float] | None = None  # gap and speed when the lane was blocked
        self._commands = deque([(-math.inf, speed)])
        self._triggered = math.inf

    @property
    def finished(self) -> bool:
        return self.hit_at is not None or self.time >= self.scene.seconds - _TICK / 2

    @property
    def gap(self) -> float:
        """From the robot's front to the obstacle."""
        return self.scene.obstacle.z - self.travelled - FRONT if self.scene.obstacle else math.inf

    @property
    def turn(self) -> float:
        """rad/s, positive to the left."""
        return -self.scene.curvature * self.speed

    def odometry(self) -> Any:
        """With the twist of a nav_msgs/Odometry."""
        linear, angular = (
            SimpleNamespace(x=x, y=0.0, z=z) for x, z in ((self.speed, 0.0), (0.0, self.turn))
        )
        return SimpleNamespace(
            twist=SimpleNamespace(twist=SimpleNamespace(linear=linear, angular=angular))
        )

    def view(self) -> tuple[float, ...]:
        """Two worlds of one scene with the same view have the same picture."""
        return self.time, self.travelled, self._obstacle_x()

    def step(self, command: float, seconds: float) -> None:
        self._commands.append((self.time + BRAKE_DELAY - _TICK / 2, command))
        ticks = max(1, round(seconds / _TICK))
        for _ in range(ticks):
            if self.hit_at is None:
                self._tick(seconds / ticks)

    def picture(self) -> np.ndarray:
        scene, camera = self.scene, Camera(SIZE, self.travelled, LANE, self.scene.curvature)
        more, patches = [], list(scene.patches)
        if obstacle := scene.obstacle:
            x, z, reach = self._obstacle_x(), obstacle.z, obstacle.half_width
            more.append([replace(f, corners=np.add(f.corners, (x, 0, z))) for f in obstacle.faces])
            if scene.sunny:
                patches.append(shade(oval(x + 0.3 * reach, z, 1.2 * reach, 0.6 * reach), 0.55))
        street = render_view(scene.seed, camera, more)
        rgb = with_patches(street, camera, patches)
        if severity := float(np.interp(self.time, *np.transpose(scene.severity))):
            rgb = add_weather(rgb, street.depth, scene.weather, severity)
        noise = np.random.default_rng([scene.seed, round(self.time * 1000)]).bytes(rgb.size)
        return cv2.addWeighted(
            rgb, 1, np.frombuffer(noise, np.uint8).reshape(rgb.shape), 4 / 256, -2
        )

    def _obstacle_x(self) -> float:
        obstacle = self.scene.obstacle
        if obstacle is None or obstacle.goal is None:
            return obstacle.x if obstacle else 0.0
        walked = obstacle.pace * max(0.0, self.time - self._triggered - obstacle.waits)
        return obstacle.x + max(-walked, min(walked, obstacle.goal - obstacle.x))

    def _tick(self, seconds: float) -> None:
        while len(self._commands) > 1 and self._commands[1][0] <= self.time:
            self._commands.popleft()
        before, gap = self.speed, self.gap
        self.speed = max(
            before - BRAKING * seconds, min(before + ACCELERATION * seconds, self._commands[0][1])
        )
        self.time += seconds
        self.travelled += seconds * (before + self.speed) / 2
        if (obstacle := self.scene.obstacle) is None or gap <= 0:
            return
        if self.gap <= obstacle.trigger:
            self._triggered = min(self._triggered, self.time)
        if abs(self._obstacle_x() - LANE) < WIDTH / 2 + obstacle.half_width:
            self.entry = self.entry or (self.gap, self.speed)
            if self.gap <= 0:
                self.hit_at = self.speed
