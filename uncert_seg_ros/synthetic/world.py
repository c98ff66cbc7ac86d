"""A robot with slow, limited brakes that follows its route through a scene.

Poses are 4×4 matrices in the axes of ROS: x along the street, y to the left and z up.
"""

import math
from collections import deque
from dataclasses import replace

import cv2
import numpy as np

from uncert_seg_ros.synthetic.referee import Referee, outline
from uncert_seg_ros.synthetic.robots import ACCELERATION, BRAKE_DELAY, BRAKING, CameraMount
from uncert_seg_ros.synthetic.route import Route
from uncert_seg_ros.synthetic.scenes import Scene
from uncert_seg_ros.synthetic.street_scene import Face

TICK = 0.01
STANDSTILL = 0.1  # m/s
_PATIENCE = 0.5  # seconds that the planner stands before it tries a detour
_OVERTIME = 3.0  # seconds
_SPRING_LAG = 0.12  # seconds
_OPTICAL_AXES = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def rigid(x: float, y: float, z: float, yaw: float = 0.0, pitch: float = 0.0) -> np.ndarray:
    """Turned left by `yaw`, and then nose down by `pitch`."""
    pose = np.eye(4)
    turned, tipped = (cv2.Rodrigues(np.array(v))[0] for v in ([0.0, 0, yaw], [0.0, pitch, 0]))
    pose[:3, :3], pose[:3, 3] = turned @ tipped, (x, y, z)
    return pose


def optical_frame(camera: CameraMount) -> np.ndarray:
    """Its pose on the robot."""
    return rigid(camera.ahead, camera.left, camera.height, camera.yaw, camera.pitch) @ _OPTICAL_AXES


class World:
    def __init__(self, scene: Scene, speed: float = 0.0) -> None:
        self.scene, self.speed, self.route = scene, speed, scene.route
        self.time = self.travelled = 0.0
        self.stood = 0.0  # seconds in all
        self.after_stop = 0.0  # metres that it drove after it first stood
        self.referee = Referee(scene.robot)
        self._commands = deque([(-math.inf, speed)])
        self._triggered, self._dive = math.inf, 0.0
        faces = scene.obstacle.faces if scene.obstacle else ()
        self._footprint = outline(
            face.corners[:, ::2] for face in faces if face.corners[:, 1].min() < scene.robot.height
        )
        self._brink = outline([np.array(scene.brink)] if scene.brink else [])

    @property
    def finished(self) -> bool:
        """The end of a scene's time must not hide a hit that is about to come."""
        obstacle = self.scene.obstacle
        closing = self.speed - (obstacle.leads if obstacle else 0.0)
        is_open = closing > STANDSTILL and self.referee.gap < closing * _OVERTIME
        end = self.scene.seconds + _OVERTIME * is_open
        return self.referee.hit_at is not None or self.time >= end - TICK / 2

    @property
    def way(self) -> Route:
        """The route as the planner's present command shows it. The wheels steer late too."""
        return self.route.known_at(self.travelled + self.speed * BRAKE_DELAY)

    def view(self) -> tuple[object, ...]:
        """Two worlds of one scene with the same view have the same picture."""
        return self.time, self.travelled, self._dive, self.route, self.obstacle_place()

    def planned(self) -> tuple[float, float, float]:
        """The planner's command: m/s forward and to the left, and rad/s to the left."""
        return self._twist(self.scene.robot.speed, self.way)

    def twist(self) -> tuple[float, float, float]:
        return self._twist(self.speed, self.route.known_at(self.travelled))

    def pose(self) -> np.ndarray:
        """Of the point on the ground under the axle's middle."""
        (x, z, course), robot = self.route.at(self.travelled), self.scene.robot
        heading, height, slope = course - self.route.crab, 0.0, 0.0
        if terrain := self.scene.terrain:
            wheels = np.array([0, robot.front])
            height, ahead = terrain.height(x, z + wheels * math.cos(heading))
            slope = math.atan2(ahead - height, robot.front)
        bumps = math.sin(2.1 * self.travelled) + 0.5 * math.sin(4.7 * self.travelled)
        return rigid(z, -x, height, -heading, self._dive + robot.rocking * bumps / 1.5 - slope)

    def obstacle_place(self) -> tuple[float, float] | None:
        """Along the scene's route and to the right of it, if it is there."""
        obstacle = self.scene.obstacle
        if obstacle is None or self._short_of(obstacle.along) > obstacle.lands_at:
            return None
        way = 0.0 if obstacle.goal is None else obstacle.goal - obstacle.aside
        walked = obstacle.pace * max(0.0, self.time - self._triggered - obstacle.waits)
        along = obstacle.along + obstacle.leads * self.time
        return along, obstacle.aside + max(-walked, min(walked, way))

    def obstacle_faces(self) -> list[Face]:
        """Where they are in the street."""
        scene, place = self.scene, self.obstacle_place()
        if not (scene.obstacle and scene.terrain and place):
            return []
        ground, faces = scene.terrain.height(*self._placed(np.zeros((1, 2)), place)[0]), []
        for face in scene.obstacle.faces:
            x, z = self._placed(face.corners[:, ::2], place).T
            faces.append(
                replace(face, corners=np.column_stack([x, face.corners[:, 1] + ground, z]))
            )
        return faces

    def step(self, command: float, seconds: float) -> None:
        """`command` is the speed along the route."""
        self._commands.append((self.time + BRAKE_DELAY - TICK / 2, command))
        ticks = max(1, round(seconds / TICK))
        for _ in range(ticks):
            if self.referee.hit_at is None:
                self._tick(seconds / ticks)

    def _twist(self, speed: float, way: Route) -> tuple[float, float, float]:
        turn = -way.legs[-1].curvature * speed
        return speed * math.cos(way.crab), -speed * math.sin(way.crab), turn

    def _short_of(self, along: float) -> float:
        return along - self.travelled - self.scene.robot.front

    def _placed(self, points: np.ndarray, place: tuple[float, float]) -> np.ndarray:
        return self.scene.route.place(np.add(points, (place[1], 0)), place[0])

    def _tick(self, seconds: float) -> None:
        while len(self._commands) > 1 and self._commands[1][0] <= self.time:
            self._commands.popleft()
        before, scene = self.speed, self.scene
        self.speed = max(
            before - BRAKING * seconds, min(before + ACCELERATION * seconds, self._commands[0][1])
        )
        self.time += seconds
        self.travelled += seconds * (before + self.speed) / 2
        self.after_stop += seconds * self.speed * (self.stood > 0)
        self.stood += seconds * (self.speed < STANDSTILL)
        dive = scene.robot.dive * (before - self.speed) / (BRAKING * seconds)
        self._dive += (dive - self._dive) * seconds / _SPRING_LAG
        if scene.detour and self.route is scene.route and self.stood > _PATIENCE:
            self.route = scene.route.changed_at(self.travelled, scene.detour)
        if scene.obstacle and self._short_of(scene.obstacle.along) <= scene.obstacle.trigger:
            self._triggered = min(self._triggered, self.time)
        place = self.obstacle_place()
        solid = self._placed(self._footprint, place) if place else self._brink
        self.referee.watch(self.way, self.travelled, self.speed, solid)
