"""The demo's animation, and its path for a machine without ROS."""

from pathlib import Path

import numpy as np
from PIL import Image

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.files import staged
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.perception.drawing import colour_labels, with_state
from uncert_seg_ros.perception.model_file import ModelInfo
from uncert_seg_ros.perception.scaling import Size, network_size, scale_image, scale_nearest
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.recordings.recording import Recording
from uncert_seg_ros.replay.judging import judge_frames

_MAX_PICTURES = 120


def print_state(time: float, state: str, reason: str) -> None:
    print(f"{time:6.1f} s  {state:12} {reason}", flush=True)


class Animation:
    """Camera, labels and mask side by side under the state. A long drive plays faster."""

    def __init__(self, info: ModelInfo, path: Path) -> None:
        if path.suffix.lower() != ".gif":
            raise InputError(f"--out must name a .gif file, not {path}")
        self._colours, self._path = info.class_colours, path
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
    ) -> None:
        if time < self._due:
            return
        self._due = time + self._gap
        size = self._size = self._size or network_size((rgb.shape[0], rgb.shape[1]), 162, 2)
        panels = [
            scale_image(rgb, size),
            colour_labels(scale_nearest(labels, size), self._colours),
            scale_nearest(mask, size)[..., None].repeat(3, axis=2),
        ]
        self._pictures.append(Image.fromarray(with_state(np.hstack(panels), state, reason)))
        if len(self._pictures) > _MAX_PICTURES:
            self._pictures, self._gap = self._pictures[::2], 2 * self._gap

    def save(self) -> None:
        if not self._pictures:
            raise InputError("no frame was segmented, so there is no animation")
        with staged(self._path) as draft:
            first, *others = self._pictures
            first.save(draft, save_all=True, append_images=others, duration=200, loop=0)


def run_through_replay(recording: Recording, model: str | None, animation: Animation) -> None:
    segmenter, state = Segmenter.load(model), None
    for judged in judge_frames(recording, segmenter, OddWatch(segmenter.model, MonitorSettings())):
        status, found = judged.status, judged.prediction
        if status.state != state:
            state = status.state
            print_state(judged.time, state, status.reason)
        if found and judged.rgb is not None:
            animation.add(
                judged.time, judged.rgb, found.labels, found.uncertainty_mask, state, status.reason
            )
