"""Frames as the monitor's signals measure them, cached, and played to the node's own Judge."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from training.data.catalogue import open_set
from training.data.image_set import ImageSet
from training.recipes.reading import load_recipe, parse_set
from uncert_seg_ros import Segmenter
from uncert_seg_ros.odd.calibration import Calibration
from uncert_seg_ros.odd.frame_statistics import FrameMeter
from uncert_seg_ros.odd.judge import Judge
from uncert_seg_ros.odd.monitor import ALARMS, Monitor
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.signals.table import SIGNALS
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.recordings.inputs import open_recording
from uncert_seg_ros.recordings.recording import Recording
from uncert_seg_ros.support.files import staged

SETTINGS = MonitorSettings()
STEP = 0.1
_IN_TIME = 6  # frames; the sixth comes 0.5 s after the first
_DRIVE_RATE = 20

Change = Callable[[np.ndarray], np.ndarray]
# A column for each signal, the `descriptor`, the true `accuracy`, and the frame's `time`.
Measured = dict[str, np.ndarray]
# A picture, its time, and its true classes with a table from the model's classes into those.
_Frame = tuple[np.ndarray, float, tuple[np.ndarray, np.ndarray] | None]


@cache
def image_set(name: str) -> ImageSet:
    return open_set(parse_set(name), load_recipe("street"))


def video(name: str) -> Recording:
    path = Path(os.environ["UNCERT_SEG_DATA"], name)
    return open_recording(path, fps=_DRIVE_RATE if path.is_dir() else None)


def pictures(name: str, containing: str = "") -> Iterable[np.ndarray]:
    return (s.read_image() for s in image_set(name).samples if containing in s.name)


def _measured(segmenter: Segmenter, frames: Iterable[_Frame]) -> Measured:
    meter, rows = FrameMeter(SETTINGS, None), []
    for rgb, time, labelled in frames:
        found, accuracy = segmenter(rgb), np.nan
        if labelled:
            truth, from_model = labelled
            accuracy = (from_model[found.labels] == truth)[truth != VOID_ID].mean()
        about = {"descriptor": found.descriptor, "accuracy": accuracy, "time": time}
        rows.append({**meter(found).measured, **about})
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def share_inside(segmenter: Segmenter, stills: Iterable[np.ndarray]) -> str:
    """Of the model's own limits, with its interval."""
    frames = _measured(segmenter, ((rgb, i * STEP, None) for i, rgb in enumerate(stills)))
    return wilson(inside(Calibration.of(segmenter.model, None), frames))


@dataclass
class Measurer:
    """The cache outlives a new calibration, but not new weights, γ or accuracy map."""

    segmenter: Segmenter
    folder: Path

    def _cached(self, key: str, frames: Iterable[_Frame]) -> Measured:
        model, info = self.segmenter.model, self.segmenter.model.info
        signals = [signal.name for signal in SIGNALS]
        identity = (
            key,
            model.weights_sha256,
            info.gamma,
            info.accuracy_map,
            info.input_size,
            signals,
        )
        path = self.folder / f"{hashlib.sha256(repr(identity).encode()).hexdigest()[:20]}.npz"
        if not path.exists():
            measured: dict[str, Any] = _measured(self.segmenter, frames)
            with staged(path) as draft, draft.open("wb") as file:
                np.savez(file, **measured)
        return dict(np.load(path))

    def stills(
        self,
        name: str,
        every: int = 1,
        change: Change = np.asarray,
        title: str = "",
        labelled: bool = False,
    ) -> Measured:
        """`title` names the `change` in the cache."""

        def frames() -> Iterator[_Frame]:
            found, classes = image_set(name), self.segmenter.model.info.class_names
            tables = found.common_classes(classes)[1:] if labelled else None
            for index, sample in enumerate(found.samples[::every]):
                truth = (tables[0][sample.labels()], tables[1]) if tables else None
                yield change(sample.read_image()), index * STEP, truth

        return self._cached(f"{name} {every} {title} {labelled}", frames())

    def video(self, name: str, rate: float) -> Measured:
        """At most `rate` frames a second, as a node on a slow computer sees it."""

        def frames() -> Iterator[_Frame]:
            due = 0.0
            for frame in video(name).frames():
                if frame.stamp >= due - 1e-3:
                    due += 1 / rate
                    yield frame.read(), frame.stamp, None

        return self._cached(f"{name} {rate}", frames())


def statuses(
    calibration: Calibration, frames: Measured, judge: Judge | None = None
) -> list[OddStatus]:
    judge, columns = judge or Judge(), frames | calibration.places.locate(frames["descriptor"])
    steps = np.diff(frames["time"], prepend=frames["time"][0] - STEP)
    readings = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    pairs = zip(readings, steps, strict=True)
    return [judge(reading, step, "", calibration, SETTINGS) for reading, step in pairs]


def inside(calibration: Calibration, frames: Measured) -> np.ndarray:
    return np.array([status.inside for status in statuses(calibration, frames)])


def alarms_in_time(calibration: Calibration, frames: Measured) -> list[bool]:
    """From a calm `in_odd`, for an entry at every sixth frame."""

    def alarms(entry: int) -> bool:
        part = {name: values[entry : entry + _IN_TIME] for name, values in frames.items()}
        return any(s.state in ALARMS for s in statuses(calibration, part, Judge(Monitor("in_odd"))))

    return list(map(alarms, range(0, len(frames["time"]) - _IN_TIME + 1, _IN_TIME)))


def wilson(outcomes: Sequence[bool] | np.ndarray) -> str:
    hits, trials, z = sum(outcomes), len(outcomes), 1.96
    if not trials:
        return "none"
    share = hits / trials
    reach = z * np.sqrt(share * (1 - share) / trials + z**2 / (4 * trials**2))
    low, high = ((share + z**2 / (2 * trials) + r) / (1 + z**2 / trials) for r in (-reach, reach))
    return f"{hits} of {trials}, {share:.1%} ({abs(100 * low):.0f}–{high:.0%})"
