"""What happened over a drive: time in each state, alarms, and pixel metrics."""

import math
from collections import Counter
from typing import Any

import numpy as np

from uncert_seg_ros.metrics.detection import Detection
from uncert_seg_ros.metrics.tally import PixelCounter, Tally, VoidPolicy
from uncert_seg_ros.odd.status import ALARMS, STATES
from uncert_seg_ros.perception.model_file import ModelInfo
from uncert_seg_ros.replay.judging import Judged
from uncert_seg_ros.replay.labels import check_same_size

_EVERY = np.s_[::4, ::4]  # class shares need no more pixels than these


class DriveSummary:
    def __init__(self, info: ModelInfo, void: VoidPolicy) -> None:
        self._names = info.class_names
        self._count = PixelCounter(len(self._names), info.score_kind, info.gamma, void)
        self.states: Counter[str] = Counter(dict.fromkeys(STATES, 0))
        self.events: list[dict[str, Any]] = []
        self.tally: Tally | None = None
        self.first_stamp, self.duration = math.nan, 0.0
        self._unreadable = self._labelled = 0
        self._open = False
        self._sums = np.zeros(2)
        self._class_pixels = np.zeros(2 * len(self._names), np.int64)

    def add(self, judged: Judged, truth: np.ndarray | None) -> None:
        status, prediction = judged.status, judged.prediction
        self.states[status.state] += 1
        self.duration = judged.time
        if math.isnan(self.first_stamp):
            self.first_stamp = judged.frame.stamp
        self._follow_event(judged)
        if prediction is None or judged.rgb is None:
            self._unreadable += 1
            return
        self._sums += status.uncertain_fraction, status.novelty
        kinds = (
            2 * prediction.coarse_labels[_EVERY].astype(int) + prediction.coarse_uncertain[_EVERY]
        )
        self._class_pixels += np.bincount(kinds.ravel(), minlength=len(self._class_pixels))
        if truth is not None:
            check_same_size(truth, judged.rgb, judged.frame.name or str(judged.index))
            tally = self._count(truth, prediction.labels, prediction.score)
            self.tally, self._labelled = (
                self.tally + tally if self.tally else tally,
                self._labelled + 1,
            )

    def _follow_event(self, judged: Judged) -> None:
        status = judged.status
        if status.state in ALARMS:
            if not self._open:
                self._open = True
                began = {"frame": judged.index, "stamp": judged.frame.stamp, "start": judged.time}
                cause = {"signal": status.signal, "reason": status.reason, "state": status.state}
                self.events.append(began | cause)
            self.events[-1]["end"] = judged.time
            if status.state == "out_of_odd":
                self.events[-1]["state"] = status.state
        elif status.state == "in_odd":
            self._open = False

    def figures(self) -> dict[str, float]:
        frames = sum(self.states.values())
        means = self._sums / (frames - self._unreadable)
        figures = {
            "frames": frames,
            "unreadable_frames": self._unreadable,
            "duration": self.duration,
            "alarms": len(self.events),
            **{f"{state}_share": count / frames for state, count in self.states.items()},
            "mean_uncertain_fraction": float(means[0]),
            "mean_novelty": float(means[1]),
        }
        if self.tally:
            figures |= {"labelled_frames": self._labelled, **self.tally.figures()}
        return figures

    def classes(self) -> list[dict[str, Any]]:
        pixels = self._class_pixels.reshape(-1, 2)
        ious = self.tally.class_ious() if self.tally else np.full(len(pixels), np.nan)
        return [
            {
                "name": name,
                "share": float(counts.sum() / pixels.sum()),
                "uncertain": float(counts[1] / counts.sum()) if counts.any() else None,
                "iou": float(iou),
            }
            for name, counts, iou in zip(self._names, pixels, ious, strict=True)
        ]

    def curves(self) -> dict[str, list[float]] | None:
        return Detection.sweep(self.tally.histogram).curves() if self.tally else None
