"""Stills played to the monitor as if at 10 Hz, and the intervals of what is counted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from training.data.catalogue import open_set
from training.data.image_set import ImageSet
from training.recipes.reading import load_recipe, parse_set
from uncert_seg_ros import Segmenter
from uncert_seg_ros.odd.frame_statistics import FrameMeter, FrameStatistics
from uncert_seg_ros.odd.monitor import Monitor
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.status import ALARMS
from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.model_file import ModelFile

SETTINGS = MonitorSettings()
STEP = 0.1
_START_UP, _IN_TIME = 3, 6  # frames; the sixth comes 0.5 s after the first


@cache
def image_set(name: str) -> ImageSet:
    return open_set(parse_set(name), load_recipe("street"))


def pictures(name: str, containing: str = "") -> Iterable[np.ndarray]:
    return (s.read_image() for s in image_set(name).samples if containing in s.name)


@dataclass
class Player:
    segmenter: Segmenter

    def measure(self, frames: Iterable[np.ndarray]) -> list[FrameStatistics]:
        meter = FrameMeter(SETTINGS, None)
        return [meter(self.segmenter(rgb)) for rgb in frames]

    def labelled(
        self, frames: Iterable[tuple[np.ndarray, np.ndarray]], from_model: np.ndarray
    ) -> tuple[list[FrameStatistics], np.ndarray]:
        """Also each frame's true accuracy."""
        meter, measured, accuracies = FrameMeter(SETTINGS, None), [], []
        for rgb, truth in frames:
            measured.append(meter(found := self.segmenter(rgb)))
            accuracies.append((from_model[found.labels] == truth)[truth != VOID_ID].mean())
        return measured, np.array(accuracies)


def states(model: ModelFile, frames: Sequence[FrameStatistics], step: float = STEP) -> list[str]:
    """After start-up."""
    watch = OddWatch(model, SETTINGS)
    found = [watch.judge(frame, 1 + i * step, i * step).state for i, frame in enumerate(frames)]
    return list(found[round(_START_UP * STEP / step + 0.49) :])


def alarms_in_time(model: ModelFile, frames: Sequence[FrameStatistics]) -> list[bool]:
    """From a calm `in_odd`, for an entry at every sixth frame."""
    watch = OddWatch(model, SETTINGS)
    excesses = [max(watch.excesses(frame)[1].values()) for frame in frames]

    def alarms(entry: int) -> bool:
        monitor = Monitor("in_odd")
        return any(
            monitor.update(x, STEP, SETTINGS) in ALARMS for x in excesses[entry : entry + _IN_TIME]
        )

    return [alarms(entry) for entry in range(0, len(frames) - _IN_TIME + 1, _IN_TIME)]


def wilson(outcomes: Sequence[bool]) -> str:
    hits, trials, z = sum(outcomes), len(outcomes), 1.96
    if not trials:
        return "none"
    share = hits / trials
    reach = z * np.sqrt(share * (1 - share) / trials + z**2 / (4 * trials**2))
    low, high = ((share + z**2 / (2 * trials) + r) / (1 + z**2 / trials) for r in (-reach, reach))
    return f"{hits}/{trials}, {share:.0%} ({abs(low):.0%}–{high:.0%})"
