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
from uncert_seg_ros.perception.drawing import with_state
from uncert_seg_ros.perception.scaling import network_size
from uncert_seg_ros.pipeline.outcome import Outcome
from uncert_seg_ros.pipeline.parameters import NodeSettings, Parameters
from uncert_seg_ros.pipeline.topics import SPEED_TOPICS, FrameTopics
from uncert_seg_ros.recordings.video import VideoWriter


class Sink(Protocol):
    def add(self, outcome: Outcome) -> None: ...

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
        titles = [*self._RELEASED, *self._figures, "limit_reason", "driven_speed"]
        self._titles = list(dict.fromkeys(titles))
        super().__init__(folder / "frames.csv", self._titles)

    def add(self, outcome: Outcome) -> None:
        frame, status = outcome.frame, outcome.status
        row = vars(frame) | vars(outcome.speed) | vars(status)
        row |= {name: status.figure(name) for name in self._figures}
        row |= {"frame": frame.index, "file": frame.name, "accuracy": outcome.accuracy}
        self.write(*(row[title] for title in self._titles))


def write_png(path: Path, plane: np.ndarray) -> None:
    """OpenCV's settings are several times as fast as Pillow's."""
    path.write_bytes(cv2.imencode(".png", plane)[1].tobytes())


class MaskFiles:
    _KINDS = ("labels", "uncertainty_mask", "drivable", "people", "unknown")

    def __init__(self, folder: Path, parameters: Parameters) -> None:
        # They are at the frame's size and never blank, whatever the node would publish.
        self._folder, self._parameters = folder, replace(parameters, node=NodeSettings())

    def add(self, outcome: Outcome) -> None:
        topics = outcome.prediction and FrameTopics(outcome, self._parameters)
        for kind in self._KINDS:
            if topics and (plane := topics.image(kind)) is not None:
                (self._folder / kind).mkdir(exist_ok=True)
                write_png(self._folder / kind / f"{outcome.index:06d}.png", plane)

    def close(self) -> None:
        """Each file is closed as it is written."""


class OverlayVideo:
    def __init__(self, folder: Path) -> None:
        self._video = VideoWriter(folder / "overlay.webm")

    def add(self, outcome: Outcome) -> None:
        if outcome.prediction:
            size = network_size(outcome.prediction.size, 360, 2)
            picture = FrameTopics(outcome, Parameters()).overlay(size)
            detail, speed = f"{outcome.time:.1f} s  {outcome.status.signal}", outcome.speed
            if not math.isnan(speed.speed_limit):
                detail += f"  limit {speed.speed_limit:.1f} m/s: {speed.limit_reason}"
            self._video.write(with_state(picture, outcome.status.state, detail), outcome.time)

    def close(self) -> None:
        self._video.close()
