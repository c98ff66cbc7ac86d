"""Drivers in one scene, in simulated time: each picture decides where the next is taken."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from uncert_seg_ros.driving.interlock import GateSettings, Interlock
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.scaling import scale_nearest
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.pipeline.decide import Decider
from uncert_seg_ros.pipeline.frame import Frame
from uncert_seg_ros.pipeline.messages import Message
from uncert_seg_ros.pipeline.outcome import Outcome
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.pipeline.perceive import Perceived, perceive
from uncert_seg_ros.pipeline.sensors import Readings, Sensors
from uncert_seg_ros.recordings.bag_writer import MESSAGES
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.synthetic import instruments
from uncert_seg_ros.synthetic.cameras import photograph
from uncert_seg_ros.synthetic.robots import PERIOD
from uncert_seg_ros.synthetic.scenes import Scene
from uncert_seg_ros.synthetic.world import World

DRIVERS = {
    "labels": "free space from the labels alone",
    "stop_only": "the gate on leaving_odd",
    "speed_limit": "the gate on speed_limit",
}
_POSES_PER_FRAME = 5
_EPOCH = 1000.0  # the first stamp; arrivals count from 0
_CRAWL, _NEAR = 0.3, 5.0  # m/s, and metres from the obstacle
_NO_DOUBT = OddStatus("in_odd", "the labels are taken on trust")


@dataclass(frozen=True)
class Drive:
    hit_at: float | None  # m/s
    could_brake: bool  # with perfect sight, from the moment that the way was blocked
    gap: float  # to the obstacle at the end
    mean_speed: float
    stood: float  # seconds
    after_stop: float  # metres that it drove after it first stood
    limit_reason: str  # at the end


class _LabelsAlone(Decider):
    """The same map and braking, but every label is taken as certain."""

    def __init__(self, model: ModelFile, parameters: Parameters) -> None:
        half = replace(parameters.free_space, min_drivable_chance=0.5)
        super().__init__(model, replace(parameters, free_space=half))

    def decide(self, seen: Perceived, readings: Readings, now: float | None = None) -> Outcome:
        if found := seen.prediction:
            height, width = found.coarse_labels.shape
            labels = scale_nearest(found.coarse_labels, (height // 2, width // 2))
            certain = np.equal.outer(np.arange(len(found.info.class_names), dtype=np.uint8), labels)
            seen = replace(seen, prediction=replace(found, grid_chances=certain.astype(np.float32)))
        return super().decide(seen, readings, now)

    def _judge(self, frame: Frame, prediction: Prediction, readings: Readings) -> OddStatus:
        return _NO_DOUBT


def _nanoseconds(time: float) -> int:
    return round((_EPOCH + time) * 1e9)


def _look(world: World, segmenter: Segmenter) -> tuple[Perceived, np.ndarray | None]:
    rgb, depth = photograph(world)
    stamp, arrival = _EPOCH + world.time, world.time + PERIOD
    frame = Frame(stamp, arrival, lambda: rgb, frame_id=instruments.CAMERA_FRAME, delay=PERIOD)
    return perceive(segmenter, frame), depth


class _Driver:
    """A robot with the node's sensors and decisions, and the gate's interlock."""

    def __init__(self, name: str, scene: Scene, model: ModelFile, parameters: Parameters) -> None:
        robot, self._name = scene.robot, name
        self.world, self._command = World(scene, robot.speed), robot.speed
        self._decider = (_LabelsAlone if name == "labels" else Decider)(model, parameters)
        self._gate = Interlock(GateSettings(limit_speed=name != "stop_only"))
        self._sensors = Sensors(parameters, has_depth=robot.depth is not None)
        if robot.has_tf:
            self._sensors.hear("tf_static", instruments.tf_static(MESSAGES, robot.camera), 0.0)
            self._sensors.hear("camera_info", instruments.camera_info(MESSAGES), 0.0)
        self._odometer = robot.odometry and instruments.Odometer(self.world, robot.odometry)
        self._poses_under_way: deque[tuple[float, Message]] = deque()
        self._limit_reason = ""
        self._send_odometry()

    @property
    def finished(self) -> bool:
        """To save time, the two others are trusted to stay once they have stopped."""
        world = self.world
        has_stopped = world.speed < _CRAWL and world.referee.gap < _NEAR and not world.scene.detour
        return world.finished or (has_stopped and self._name != "speed_limit")

    def drive_one_frame(self, seen: Perceived, depth: np.ndarray | None) -> Outcome:
        world, sensors, now = self.world, self._sensors, seen.frame.arrival
        if depth is not None:
            image = instruments.depth_image(MESSAGES, depth, _nanoseconds(world.time))
            sensors.hear("depth", image, now)
        for _ in range(_POSES_PER_FRAME):
            world.step(self._command, PERIOD / _POSES_PER_FRAME)
            self._send_odometry()
        planned = world.planned()
        sensors.hear("cmd_vel_in", instruments.twist(MESSAGES, planned), now)
        outcome = self._decider.decide(seen, sensors.at(seen.frame))
        if outcome.error or (outcome.lack and now == PERIOD):  # later it is part of the drive
            raise outcome.error or InputError(outcome.lack)
        allowed = self._through_gate(outcome, planned, now)
        self._command = world.scene.robot.speed if now < world.scene.run_up else allowed
        self._limit_reason = outcome.speed.limit_reason
        return outcome

    def result(self) -> Drive:
        world, referee = self.world, self.world.referee
        return Drive(
            referee.hit_at,
            referee.could_brake,
            referee.gap,
            world.travelled / world.time,
            world.stood,
            world.after_stop,
            self._limit_reason,
        )

    def _send_odometry(self) -> None:
        now, faults = self.world.time, self.world.scene.robot.odometry
        message = self._odometer.report(MESSAGES, _nanoseconds(now)) if self._odometer else None
        if message and faults:
            self._poses_under_way.append((now + faults.delay, message))
        while self._poses_under_way and self._poses_under_way[0][0] <= now:
            arrival, message = self._poses_under_way.popleft()
            self._sensors.hear("odom", message, arrival)

    def _through_gate(self, outcome: Outcome, planned: Sequence[float], now: float) -> float:
        gate, status, (forward, left, turn) = self._gate, outcome.status, planned
        if self._name == "stop_only":
            gate.hear("camera", status.state != "in_odd", now)
        else:
            gate.hear_clearance("camera", outcome.speed.clearance, now)
        gate.hear_status("camera", status.state, status.reason, now)
        sent = gate.command([forward, left, 0, 0, 0, turn], now)
        return self._command if sent is None else math.hypot(sent[0], sent[1])


def drive_scene(
    scene: Scene,
    segmenter: Segmenter,
    parameters: Parameters,
    names: Sequence[str] = tuple(DRIVERS),
    watch: Callable[[str, World, Outcome], object] = lambda *_: None,
) -> dict[str, Drive]:
    drivers = {name: _Driver(name, scene, segmenter.model, parameters) for name in names}
    while active := {name: one for name, one in drivers.items() if not one.finished}:
        # Drivers that are at the same place share the picture and the network's pass.
        worlds = {driver.world.view(): driver.world for driver in active.values()}
        looks = {view: _look(world, segmenter) for view, world in worlds.items()}
        for name, driver in active.items():
            watch(name, driver.world, driver.drive_one_frame(*looks[driver.world.view()]))
    return {name: driver.result() for name, driver in drivers.items()}
