"""What the demo prints and draws, and its two drives on a machine without ROS."""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from uncert_seg_ros.driving.interlock import GateSettings, Interlock
from uncert_seg_ros.perception.drawing import with_state
from uncert_seg_ros.perception.scaling import Size, network_size, scale_image, scale_nearest
from uncert_seg_ros.pipeline.outcome import Outcome
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.pipeline.topics import FrameTopics
from uncert_seg_ros.recordings.options import open_segmenter
from uncert_seg_ros.recordings.recording import Recording
from uncert_seg_ros.replay.judging import Playback
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.synthetic.closed_loop import drive_scene
from uncert_seg_ros.synthetic.hard_scenes import demo_scene
from uncert_seg_ros.synthetic.robots import Robot
from uncert_seg_ros.synthetic.world import World

RECORDING_SPEED = 2.0  # m/s, which the planner asks for throughout a recording
SHOWN_TOPICS = ("overlay", "uncertainty_mask")
_MAX_PICTURES, _PANEL_SIDE = 120, 180
_WORTH_A_LINE = 0.9  # m/s
_MAP_SIDE, _MAP_BEHIND = 14.0, 2.0  # metres
_BOLD = np.ones((3, 3), np.uint8)  # a single blocked cell would hardly show
_UNSEEN, _FREE, _BLOCKED, _ROBOT = (70, 74, 82), (225, 232, 225), (220, 50, 40), (30, 110, 220)


@dataclass(frozen=True)
class Moment:
    time: float
    speed: float
    state: str
    reason: str
    clear_distance: float = math.nan
    limit_reason: str = ""

    @property
    def cause(self) -> str:
        is_measured = self.state == "in_odd" and not math.isnan(self.clear_distance)
        why = "" if self.limit_reason in ("", "clear", "odd") else f", then: {self.limit_reason}"
        return f"{self.clear_distance:.1f} m are clear{why}" if is_measured else self.reason


@dataclass(frozen=True)
class GroundMap:
    """What an OccupancyGrid holds, and where the robot is on it."""

    cells: np.ndarray
    resolution: float
    origin: tuple[float, float]
    robot: tuple[float, float, float]  # x, y and heading

    def picture(self, side: int) -> np.ndarray:
        """From above, with the robot near the lower edge and heading up."""
        (x, y, heading), step = self.robot, _MAP_SIDE / side
        at = np.array([side / 2, side - _MAP_BEHIND / step])
        sin, cos = math.sin(heading), math.cos(heading)
        turn = np.array([[sin, -cos], [-cos, -sin]]) * step / self.resolution
        shift = np.subtract((x, y), self.origin) / self.resolution - 0.5 - turn @ at
        colours = np.array([_UNSEEN, _FREE, _BLOCKED], np.uint8)[np.sign(self.cells) + 1]
        colours[cv2.dilate((self.cells > 0).view(np.uint8), _BOLD) > 0] = _BLOCKED
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        warp = np.column_stack([turn, shift])
        picture = cv2.warpAffine(colours, warp, (side, side), flags=flags, borderValue=_UNSEEN)
        body = np.array([(-Robot.width / 2, -Robot.front), (Robot.width / 2, Robot.rear)])
        front_left, rear_right = np.rint(at + body / step).astype(int).tolist()
        return cv2.rectangle(picture, front_left, rear_right, _ROBOT, -1)


class Show:
    """A line for each change, and an animation: camera, map, overlay and mask under the state."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != ".gif":
            raise InputError(f"--out must name a .gif file, not {path}")
        self.ground_map: GroundMap | None = None  # the newest; a recording shows none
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
        above = [self.ground_map.picture(size[0])] if self.ground_map else []
        panels = np.hstack([scale_image(rgb, size), *above, scale_image(overlay, size), white])
        sheet = with_state(panels, now.state, f"{now.speed:.1f} m/s  {now.cause}")
        if self._pictures and self._pictures[0].width != sheet.shape[1]:
            self._pictures = []  # they were drawn before the first map came
        self._pictures.append(Image.fromarray(sheet))
        if len(self._pictures) > _MAX_PICTURES:
            self._pictures, self._gap = self._pictures[::2], 2 * self._gap

    def save(self, path: Path) -> None:
        if not self._pictures:
            raise InputError("no frame was segmented, so there is no animation")
        first, *others = self._pictures
        first.save(path, save_all=True, append_images=others, duration=200, loop=0)


def print_ending(world: World) -> None:
    speed = world.referee.hit_at
    hit = "hit nothing" if speed is None else f"hit the obstacle at {speed:.1f} m/s"
    print(f"the robot drove {world.travelled:.0f} m and {hit}")


def _present(show: Show, time: float, speed: float, outcome: Outcome, given: Parameters) -> None:
    status, limit = outcome.status, outcome.speed
    now = Moment(time, speed, status.state, status.reason, limit.clear_distance, limit.limit_reason)
    show.tell(now)
    if outcome.rgb is not None:
        overlay, mask = map(FrameTopics(outcome, given).image, SHOWN_TOPICS)
        assert overlay is not None and mask is not None
        show.draw(now, outcome.rgb, overlay, mask)


def drive_without_ros(parameters: Parameters, show: Show) -> None:
    def watch(driver: str, world: World, outcome: Outcome) -> None:
        if outcome.ground:
            grid = outcome.ground.grid
            show.ground_map = GroundMap(grid.cells, grid.resolution, grid.origin, grid.robot)
        _present(show, world.time, world.speed, outcome, parameters)
        if world.finished:
            print_ending(world)

    drive_scene(demo_scene(), open_segmenter(parameters), parameters, ["speed_limit"], watch)


def play_without_ros(recording: Recording, parameters: Parameters, show: Show) -> None:
    gate = Interlock(GateSettings())
    for outcome in Playback(recording, open_segmenter(parameters), parameters).outcomes():
        gate.hear("camera", outcome.status.state != "in_odd", outcome.time)
        speed = RECORDING_SPEED * gate.is_open(outcome.time)
        _present(show, outcome.time, speed, outcome, parameters)
