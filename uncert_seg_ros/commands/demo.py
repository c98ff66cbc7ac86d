"""What the demo prints and draws, and its two drives on a machine without ROS."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from uncert_seg_ros.driving.interlock import GateSettings, Interlock
from uncert_seg_ros.perception.drawing import with_state
from uncert_seg_ros.perception.scaling import Size, network_size, scale_image, scale_nearest
from uncert_seg_ros.pipeline.decide import Outcome, Pipeline
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.pipeline.topics import FrameTopics
from uncert_seg_ros.recordings.options import ReplayOptions, open_segmenter
from uncert_seg_ros.recordings.recording import Recording
from uncert_seg_ros.replay.judging import judge_frames
from uncert_seg_ros.replay.sensors import Sensors
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.synthetic.closed_loop import drive_scene
from uncert_seg_ros.synthetic.scenes import demo_scene
from uncert_seg_ros.synthetic.world import World

RECORDING_SPEED = 2.0  # m/s, which the planner asks for throughout a recording
SHOWN_TOPICS = ("overlay", "uncertainty_mask")
_MAX_PICTURES, _PANEL_SIDE, _BANNER = 120, 180, 26
_WORTH_A_LINE = 0.9  # m/s


@dataclass(frozen=True)
class Moment:
    time: float
    speed: float
    state: str
    reason: str
    clear_distance: float = math.nan

    @property
    def cause(self) -> str:
        is_measured = self.state == "in_odd" and not math.isnan(self.clear_distance)
        return f"{self.clear_distance:.1f} m are clear" if is_measured else self.reason


class Show:
    """A line for each change, and an animation: camera, overlay and mask under the state."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != ".gif":
            raise InputError(f"--out must name a .gif file, not {path}")
        self._pictures: list[Image.Image] = []
        self._gap, self._due = 0.19, 0.0
        self._size: Size | None = None
        self._told = Moment(0.0, 0.0, "", "")

    def tell(self, now: Moment) -> None:
        told = self._told
        starts_or_stops = (round(now.speed, 1) == 0) != (round(told.speed, 1) == 0)
        if (
            starts_or_stops
            or now.state != told.state
            or abs(now.speed - told.speed) > _WORTH_A_LINE
        ):
            self._told = now
            print(
                f"{now.time:6.1f} s  {now.speed:3.1f} m/s  {now.state:12} {now.cause}", flush=True
            )

    def draw(self, now: Moment, rgb: np.ndarray, overlay: np.ndarray, mask: np.ndarray) -> None:
        if now.time < self._due:
            return
        self._due = now.time + self._gap  # it doubles on a long drive, which so plays faster
        size = self._size = self._size or network_size((rgb.shape[0], rgb.shape[1]), _PANEL_SIDE, 2)
        white = scale_nearest(mask, size)[..., None].repeat(3, axis=2)
        panels = np.hstack([scale_image(rgb, size), scale_image(overlay, size), white])
        sheet = with_state(panels, now.state, f"{now.speed:.1f} m/s  {now.cause}")
        self._pictures.append(Image.fromarray(sheet))
        if len(self._pictures) > _MAX_PICTURES:
            self._pictures, self._gap = self._pictures[::2], 2 * self._gap

    def save(self, path: Path) -> None:
        if not self._pictures:
            raise InputError("no frame was segmented, so there is no animation")
        first, *others = self._pictures
        first.save(path, save_all=True, append_images=others, duration=200, loop=0)


def print_ending(world: World) -> None:
    hit = "hit nothing" if world.hit_at is None else f"hit the obstacle at {world.hit_at:.1f} m/s"
    print(f"the robot drove {world.travelled:.0f} m and {hit}")


def _present(show: Show, time: float, speed: float, outcome: Outcome, given: Parameters) -> None:
    status = outcome.status
    now = Moment(time, speed, status.state, status.reason, outcome.speed.clear_distance)
    show.tell(now)
    if outcome.rgb is not None:
        overlay, mask = map(FrameTopics(outcome, given).image, SHOWN_TOPICS)
        assert overlay is not None and mask is not None
        show.draw(now, outcome.rgb, overlay, mask)


def drive_without_ros(parameters: Parameters, show: Show) -> None:
    def watch(driver: str, world: World, outcome: Outcome) -> None:
        _present(show, world.time, world.speed, outcome, parameters)
        if world.finished:
            print_ending(world)

    drive_scene(demo_scene(), open_segmenter(parameters), parameters, ["speed_limit"], watch)


def play_without_ros(recording: Recording, parameters: Parameters, show: Show) -> None:
    pipeline, gate = Pipeline(open_segmenter(parameters), parameters), Interlock(GateSettings())
    sensors = Sensors(recording, ReplayOptions(), parameters, incident={})
    for judged in judge_frames(recording, pipeline, sensors):
        gate.hear("camera", judged.status.state != "in_odd", judged.time)
        outcome = Outcome(judged.status, judged.speed, judged.rgb, judged.prediction)
        _present(
            show, judged.time, RECORDING_SPEED * gate.is_open(judged.time), outcome, parameters
        )
