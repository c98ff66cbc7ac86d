"""The files that replay writes frame by frame."""

import csv
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from uncert_seg_ros.odd.signals.table import SIGNALS
from uncert_seg_ros.perception.drawing import overlay, with_state
from uncert_seg_ros.perception.scaling import network_size
from uncert_seg_ros.pipeline.parameters import NodeSettings, Parameters
from uncert_seg_ros.pipeline.topics import SPEED_TOPICS
from uncert_seg_ros.recordings.video import VideoWriter
from uncert_seg_ros.replay.judging import Judged


class Sink(Protocol):
    def add(self, judged: Judged) -> None: ...

    def close(self) -> None: ...


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.6f}" if not math.isnan(value) else ""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # a spreadsheet would run it as a formula
    return value


class CsvFile:
    def __init__(self, path: Path, titles: Sequence[str]) -> None:
        self._file = path.open("w", newline="", encoding="utf-8", errors="replace")
        self._writer = csv.writer(self._file)
        self._writer.writerow(titles)

    def write(self, *values: object) -> None:
        self._writer.writerow(map(_cell, values))

    def close(self) -> None:
        self._file.close()


class FramesCsv(CsvFile):
    """Released columns keep their places. The figure of a new signal comes after them."""

    _RELEASED = (
        *("frame", "stamp", "time", "state", "uncertain_fraction", "novelty", "corridor_blob"),
        *("evidence", "reason", "file", "expected_accuracy", "accuracy", *SPEED_TOPICS),
    )

    def __init__(self, folder: Path) -> None:
        self._figures = [signal.figure for signal in SIGNALS if signal.figure]
        self._titles = list(dict.fromkeys([*self._RELEASED, *self._figures]))
        super().__init__(folder / "frames.csv", self._titles)

    def add(self, judged: Judged) -> None:
        frame, status = judged.frame, judged.status
        row = vars(judged) | vars(status) | {name: status.figure(name) for name in self._figures}
        row |= {"frame": judged.index, "stamp": frame.stamp, "file": frame.name}
        self.write(*(row[title] for title in self._titles))


def write_png(path: Path, plane: np.ndarray) -> None:
    """OpenCV's settings are several times as fast as Pillow's."""
    path.write_bytes(cv2.imencode(".png", plane)[1].tobytes())


class MaskFiles:
    _KINDS = ("labels", "uncertainty_mask", "drivable", "people", "unknown")

    def __init__(self, folder: Path, parameters: Parameters) -> None:
        # They are at the frame's size and never blank, whatever the node would publish.
        self._folder, self._parameters = folder, replace(parameters, node=NodeSettings())

    def add(self, judged: Judged) -> None:
        topics = judged.prediction and judged.topics(self._parameters)
        for kind in self._KINDS:
            if topics and (plane := topics.image(kind)) is not None:
                (self._folder / kind).mkdir(exist_ok=True)
                write_png(self._folder / kind / f"{judged.index:06d}.png", plane)

    def close(self) -> None:
        """Each file is closed as it is written."""


class OverlayVideo:
    def __init__(self, folder: Path) -> None:
        self._video = VideoWriter(folder / "overlay.webm")

    def add(self, judged: Judged) -> None:
        if judged.prediction and judged.rgb is not None:
            size = network_size(judged.prediction.size, 360, 2)
            small, free = replace(judged.prediction, size=size), judged.free_space
            picture = overlay(judged.rgb, small, free.outline if free else None, judged.clear_path)
            detail = f"{judged.time:.1f} s  {judged.status.signal}"
            if not math.isnan(judged.speed_limit):
                detail += f"  limit {judged.speed_limit:.1f} m/s"
            self._video.write(with_state(picture, judged.status.state, detail), judged.time)

    def close(self) -> None:
        self._video.close()
