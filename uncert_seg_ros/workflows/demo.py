"""The demo's animation, and its path for a machine without ROS."""

from pathlib import Path

import numpy as np
from PIL import Image

from uncert_seg_ros.driving.interlock import GateSettings, Interlock
from uncert_seg_ros.errors import InputError
from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.perception.drawing import colour_labels, with_state
from uncert_seg_ros.perception.model_file import ModelInfo
from uncert_seg_ros.perception.scaling import Size, network_size, scale_image, scale_nearest
from uncert_seg_ros.recordings.recording import Recording
from uncert_seg_ros.replay.judging import judge_frames
from uncert_seg_ros.replay.options import open_segmenter

DEMO_SPEED = 2.0  # m/s, which the demo's planner asks for throughout
_MAX_PICTURES, _PANEL_SIDE, _BANNER = 120, 162, 26


def print_state(time: float, state: str, reason: str, speed: float) -> None:
    print(f"{time:6.1f} s  {speed:3.1f} m/s  {state:12} {reason}", flush=True)


def is_first_release_demo(path: Path) -> bool:
    try:
        with Image.open(path) as image:
            sides = image.width / 3, image.height - _BANNER
            return image.info.get("duration", 0) % 200 == 0 and min(sides) == _PANEL_SIDE
    except Image.UnidentifiedImageError:
        return False


class Animation:
    """Camera, labels and mask side by side under the state. A long drive plays faster."""

    def __init__(self, info: ModelInfo, path: Path) -> None:
        if path.suffix.lower() != ".gif":
            raise InputError(f"--out must name a .gif file, not {path}")
        self._colours = info.class_colours
        self._pictures: list[Image.Image] = []
        self._gap, self._due = 0.19, 0.0
        self._size: Size | None = None

    def add(
        self,
        time: float,
        rgb: np.ndarray,
        labels: np.ndarray,
        mask: np.ndarray,
        state: str,
        reason: str,
        speed: float,
    ) -> None:
        if time < self._due:
            return
        self._due = time + self._gap
        size = self._size = self._size or network_size((rgb.shape[0], rgb.shape[1]), _PANEL_SIDE, 2)
        panels = [
            scale_image(rgb, size),
            colour_labels(scale_nearest(labels, size), self._colours),
            scale_nearest(mask, size)[..., None].repeat(3, axis=2),
        ]
        sheet = with_state(np.hstack(panels), state, f"{speed:.1f} m/s  {reason}")
        self._pictures.append(Image.fromarray(sheet))
        if len(self._pictures) > _MAX_PICTURES:
            self._pictures, self._gap = self._pictures[::2], 2 * self._gap

    def save(self, path: Path) -> None:
        if not self._pictures:
            raise InputError("no frame was segmented, so there is no animation")
        first, *others = self._pictures
        first.save(path, save_all=True, append_images=others, duration=200, loop=0)


def run_through_replay(recording: Recording, parameters: Parameters, animation: Animation) -> None:
    segmenter, state, gate = open_segmenter(parameters), None, Interlock(GateSettings())
    for judged in judge_frames(recording, segmenter, OddWatch(segmenter.model, parameters.monitor)):
        status, found = judged.status, judged.prediction
        gate.hear("camera", status.state != "in_odd", judged.time)
        speed = DEMO_SPEED * gate.is_open(judged.time)
        if status.state != state:
            state = status.state
            print_state(judged.time, state, status.reason, speed)
        if found and judged.rgb is not None:
            pictures = judged.rgb, found.labels, found.uncertainty_mask
            animation.add(judged.time, *pictures, state, status.reason, speed)
