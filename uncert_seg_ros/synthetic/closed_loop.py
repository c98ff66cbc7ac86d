"""Three drivers in one scene, in simulated time: each picture decides where the next is taken."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from uncert_seg_ros.driving.interlock import GateSettings, Interlock
from uncert_seg_ros.geometry.free_space import FreeSpace
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.scaling import scale_nearest
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.pipeline.decide import Capture, Outcome, Pipeline
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.synthetic.scenes import Scene
from uncert_seg_ros.synthetic.world import BRAKE_DELAY, BRAKING, TOP_SPEED, World

DRIVERS = {
    "labels": "free space from the labels alone",
    "stop_only": "the gate on leaving_odd",
    "speed_limit": "the gate on speed_limit",
}
PERIOD = 0.1  # seconds between frames, and from a frame to its verdict
_RUN_UP = 0.6  # seconds at full speed, in which the monitor settles
_CRAWL, _NEAR = 0.3, 5.0  # m/s, and metres from the obstacle
_NO_DOUBT = OddStatus("in_odd", "the labels are taken on trust")


@dataclass(frozen=True)
class Drive:
    hit_at: float | None  # m/s
    could_brake: bool  # with perfect sight, from the moment that the lane was blocked
    gap: float  # to the obstacle at the end
    mean_speed: float


class _Camera(Segmenter):
    """Drivers that are at the same place at the same time share the picture and the pass."""

    def __init__(self, segmenter: Segmenter) -> None:
        super().__init__(segmenter.model, segmenter.backend)
        self.pictures: dict[tuple[float, ...], np.ndarray] = {}
        self._predictions: dict[int, Prediction] = {}

    def take(self, worlds: Sequence[World]) -> None:
        views = {world.view(): world for world in worlds}
        self.pictures, self._predictions = {key: w.picture() for key, w in views.items()}, {}

    def __call__(self, rgb: np.ndarray) -> Prediction:
        if id(rgb) not in self._predictions:
            self._predictions[id(rgb)] = super().__call__(rgb)
        return self._predictions[id(rgb)]


class _LabelsAlone(Pipeline):
    """The same geometry, voting and braking, but every label is taken as certain."""

    def _judge(self, frame: Capture, prediction: Prediction) -> OddStatus:
        return _NO_DOUBT

    def _find_free_space(
        self, frame: Capture, prediction: Prediction
    ) -> tuple[FreeSpace | None, str]:
        height, width = prediction.coarse_labels.shape
        labels = scale_nearest(prediction.coarse_labels, (height // 2, width // 2))
        certain = np.equal.outer(
            np.arange(len(prediction.info.class_names), dtype=np.uint8), labels
        )
        return super()._find_free_space(
            frame, replace(prediction, grid_chances=certain.astype(np.float32))
        )


class _Driver:
    def __init__(self, name: str, scene: Scene, camera: _Camera, parameters: Parameters) -> None:
        self.world, self._camera, self._name = World(scene, TOP_SPEED), camera, name
        if name == "labels":
            half = replace(parameters.free_space, min_drivable_chance=0.5)
            parameters = replace(parameters, free_space=half)
        self._pipeline = (_LabelsAlone if name == "labels" else Pipeline)(camera, parameters)
        self._follows_limit = name != "stop_only"
        self._gate = Interlock(GateSettings(limit_speed=self._follows_limit))
        self._command = TOP_SPEED

    @property
    def finished(self) -> bool:
        """To save time, the two others are trusted to stay once they have stopped."""
        has_stopped = self.world.speed < _CRAWL and self.world.gap < _NEAR
        return self.world.finished or (has_stopped and self._name != "speed_limit")

    def drive_one_frame(self) -> Outcome:
        world, taken = self.world, self.world.time
        rgb = self._camera.pictures[world.view()]
        world.step(self._command, PERIOD)
        now, odometry = world.time, world.odometry()
        moving = self._pipeline.parameters.monitor.is_moving(odometry)
        outcome = self._pipeline.process(
            Capture(
                lambda: rgb,
                1 + taken,
                now,
                moving=moving,
                odometry=odometry,
                age=lambda: PERIOD,
                transit=PERIOD,
            )
        )
        if outcome.error or outcome.why_no_free_space:
            raise outcome.error or InputError(outcome.why_no_free_space)
        if self._follows_limit:
            self._gate.hear_limit("camera", outcome.speed.speed_limit, now)
        else:
            self._gate.hear("camera", outcome.status.state != "in_odd", now)
        planned = [TOP_SPEED, 0, 0, 0, 0, -world.scene.curvature * TOP_SPEED]
        allowed = float(self._gate.command(planned, now)[0])
        self._command = TOP_SPEED if now < _RUN_UP else allowed
        return outcome

    def result(self) -> Drive:
        world = self.world
        gap, speed = world.entry or (world.gap, 0.0)
        needed = speed * (2 * PERIOD + BRAKE_DELAY) + speed**2 / (2 * BRAKING)
        return Drive(world.hit_at, gap >= needed, world.gap, world.travelled / world.time)


def drive_scene(
    scene: Scene,
    segmenter: Segmenter,
    parameters: Parameters,
    names: Sequence[str] = tuple(DRIVERS),
    watch: Callable[[str, World, Outcome], object] = lambda *_: None,
) -> dict[str, Drive]:
    camera = _Camera(segmenter)
    drivers = {name: _Driver(name, scene, camera, parameters) for name in names}
    while active := {name: one for name, one in drivers.items() if not one.finished}:
        camera.take([driver.world for driver in active.values()])
        for name, driver in active.items():
            watch(name, driver.world, driver.drive_one_frame())
    return {name: driver.result() for name, driver in drivers.items()}
