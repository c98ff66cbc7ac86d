"""The files that replay writes frame by frame."""

import csv
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from uncert_seg_ros.odd.status import LEVELS
from uncert_seg_ros.parameters import NODE_NAME
from uncert_seg_ros.perception.drawing import overlay, with_state
from uncert_seg_ros.perception.image_files import write_rgb
from uncert_seg_ros.perception.outputs import IMAGE_OUTPUTS
from uncert_seg_ros.perception.scaling import Size, network_size
from uncert_seg_ros.recordings.bag_writer import BagWriter, header, image_message, message
from uncert_seg_ros.recordings.video import VideoWriter
from uncert_seg_ros.replay.judging import Judged


class Sink(Protocol):
    def add(self, judged: Judged) -> None: ...

    def close(self) -> None: ...


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.6f}" if math.isfinite(value) else ""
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
    _STATUS = ("state", "uncertain_fraction", "novelty", "corridor_blob", "evidence", "reason")

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / "frames.csv", ("frame", "stamp", "time", *self._STATUS, "file"))

    def add(self, judged: Judged) -> None:
        status = (getattr(judged.status, name) for name in self._STATUS)
        self.write(judged.index, judged.frame.stamp, judged.time, *status, judged.frame.name)


class MaskFiles:
    _KINDS = ("labels", "uncertainty_mask")

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        for kind in self._KINDS:
            (folder / kind).mkdir()

    def add(self, judged: Judged) -> None:
        for kind in self._KINDS if judged.prediction else ():
            write_rgb(
                self._folder / kind / f"{judged.index:06d}.png", getattr(judged.prediction, kind)
            )

    def close(self) -> None:
        """Each file is closed as it is written."""


class OverlayVideo:
    def __init__(self, folder: Path) -> None:
        self._video = VideoWriter(folder / "overlay.webm")

    def add(self, judged: Judged) -> None:
        if judged.prediction and judged.rgb is not None:
            size = network_size(judged.prediction.size, 360, 2)
            picture = overlay(judged.rgb, replace(judged.prediction, size=size))
            detail = f"{judged.time:.1f} s  {judged.status.signal}"
            self._video.write(with_state(picture, judged.status.state, detail), judged.time)

    def close(self) -> None:
        self._video.close()


class NodeTopicsBag:
    def __init__(self, folder: Path, size: Size | None) -> None:
        self._bag, self._size = BagWriter(folder / "bag"), size

    def add(self, judged: Judged) -> None:
        frame, status = judged.frame, judged.status
        stamped = header(round(frame.arrival * 1e9), "camera")
        if own := frame.header:
            stamped = header(own.stamp.sec * 10**9 + own.stamp.nanosec, own.frame_id)
        values = [
            message("diagnostic_msgs/KeyValue", key=k, value=v) for k, v in status.values().items()
        ]
        report = message(
            "diagnostic_msgs/DiagnosticStatus",
            level=LEVELS[status.state],
            name="odd",
            message=status.state,
            hardware_id=stamped.frame_id,
            values=values,
        )
        outputs: dict[str, Any] = {
            "odd_status": message(
                "diagnostic_msgs/DiagnosticArray", header=stamped, status=[report]
            ),
            "leaving_odd": message("std_msgs/Bool", data=status.state != "in_odd"),
        }
        if judged.prediction and judged.rgb is not None:
            prediction = replace(judged.prediction, size=self._size or judged.prediction.size)
            for name, make in IMAGE_OUTPUTS.items():
                outputs[name] = image_message(make(judged.rgb, prediction), stamped)
        for name, content in outputs.items():
            self._bag.write(f"/{NODE_NAME}/{name}", frame.arrival, content)

    def close(self) -> None:
        self._bag.close()
