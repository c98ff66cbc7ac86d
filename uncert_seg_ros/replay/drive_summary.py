"""What happened over a drive: time in each state, alarms, and pixel metrics."""

import math
import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from uncert_seg_ros.metrics.detection import Detection, ratio
from uncert_seg_ros.metrics.tally import PixelCounter, Tally, VoidPolicy
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.status import ALARMS, STATES
from uncert_seg_ros.perception.model_file import ModelInfo
from uncert_seg_ros.replay.judging import Judged
from uncert_seg_ros.replay.labels import check_same_size
from uncert_seg_ros.replay.verdict import verdict

_EVERY = np.s_[::4, ::4]  # class shares need no more pixels than these
_MAX_REASONS = 12


def _add_reason(stretch: dict[str, Any], judged: Judged) -> None:
    """Each kind once, with when it first came: the same words with other figures are no news."""
    status, reasons = judged.status, stretch["reasons"]
    known = (re.sub(r"[\d.]+", "", entry["reason"]) for entry in reasons)
    if len(reasons) < _MAX_REASONS and re.sub(r"[\d.]+", "", status.reason) not in known:
        reasons.append({"time": judged.time, "signal": status.signal, "reason": status.reason})


class DriveSummary:
    def __init__(self, info: ModelInfo, void: VoidPolicy, settings: MonitorSettings) -> None:
        self._names, self._count = info.class_names, PixelCounter.of_model(info, void)
        self._timeout = settings.camera_timeout
        self.states: Counter[str] = Counter(dict.fromkeys(STATES, 0))
        self._seconds: dict[str, float] = dict.fromkeys(STATES, 0.0)
        self._state, self._held = "unknown", 0.0
        self.events: list[dict[str, Any]] = []
        self.doubts: list[dict[str, Any]] = []  # stretches with no verdict, after start-up
        self.tally: Tally | None = None
        self.first_stamp, self.duration, self._gap_seconds = math.nan, 0.0, 0.0
        self._unreadable = self._labelled = 0
        self._alarmed = self._doubting = self._was_inside = False
        self._sums = np.zeros(3)
        self._class_pixels = np.zeros(2 * len(self._names), np.int64)

    def add(self, judged: Judged, truth: np.ndarray | None) -> Judged:
        """Returns the frame with what the truth says of it."""
        status, prediction = judged.status, judged.prediction
        self.states[status.state] += 1
        if math.isnan(self.first_stamp):
            self.first_stamp = judged.frame.stamp
        self._count_time(judged)
        self._follow_doubt(judged)
        self._follow_event(judged)
        self.duration = judged.time
        if prediction is None or judged.rgb is None:
            self._unreadable += 1
            return judged
        self._sums += status.uncertain_fraction, status.novelty, status.expected_accuracy
        kinds = (
            2 * prediction.coarse_labels[_EVERY].astype(int) + prediction.coarse_uncertain[_EVERY]
        )
        self._class_pixels += np.bincount(kinds.ravel(), minlength=len(self._class_pixels))
        if truth is None:
            return judged
        check_same_size(truth, judged.rgb, judged.frame.name or str(judged.index))
        tally = self._count(truth, prediction.labels, prediction.score)
        self.tally, self._labelled = self.tally + tally if self.tally else tally, self._labelled + 1
        accuracy, errors = ratio(
            np.array([tally.histogram[1].sum(), tally.certain[0]]), tally.histogram.sum()
        )
        return replace(judged, truth=truth, accuracy=float(accuracy), certain_errors=float(errors))

    def _count_time(self, judged: Judged) -> None:
        """As on the live node, a state holds until the next frame or the camera's timeout."""
        gap = judged.time - self.duration
        self._held = min(gap, self._timeout)
        self._seconds[self._state] += self._held
        self._seconds["unknown"] += gap - self._held
        self._state = judged.status.state

    def _shares(self) -> dict[str, float]:
        # The last frame holds as long as the one before it, and a lone one for all the time.
        seconds = self._seconds | {self._state: self._seconds[self._state] + (self._held or 1e-9)}
        total = sum(seconds.values())
        return {f"{state}_share": round(value / total, 6) for state, value in seconds.items()}

    def _follow_doubt(self, judged: Judged) -> None:
        status, gap = judged.status, judged.time - self.duration
        if gap > self._timeout:
            self._gap_seconds += gap
            silence = {"start": self.duration, "end": judged.time, "frame": judged.index}
            reason = f"the camera is silent for {gap:.1f} s"
            self.doubts.append(silence | {"reason": reason, "reasons": [], "is_gap": True})
            self._doubting = False
        if self._doubting:
            self.doubts[-1]["end"] = judged.time  # a frame's doubt lasts until the next frame
        if status.state != "unknown":
            self._doubting = False
        elif self._doubting or not status.reason.startswith("settling"):
            if not self._doubting:
                began = {"start": judged.time, "frame": judged.index, "reason": status.reason}
                self.doubts.append(began | {"reasons": [], "is_gap": False})
            self._doubting, self.doubts[-1]["end"] = True, judged.time
            if not status.reason.startswith("settling"):
                _add_reason(self.doubts[-1], judged)

    def _follow_event(self, judged: Judged) -> None:
        status = judged.status
        if status.state in ALARMS:
            if not self._alarmed:
                self._alarmed = True
                began = {"frame": judged.index, "stamp": judged.frame.stamp, "start": judged.time}
                cause = {"signal": status.signal, "reason": status.reason, "state": status.state}
                self.events.append(began | cause | {"from_inside": self._was_inside, "reasons": []})
            event = self.events[-1]
            event["end"] = judged.time
            if status.state == "out_of_odd":
                event["state"] = status.state
            if not status.reason.startswith("recovering"):
                event["last_cause"] = judged.time
                _add_reason(event, judged)
        elif status.state == "in_odd":
            self._alarmed, self._was_inside = False, True

    def verdict(self) -> dict[str, Any]:
        return verdict(self.figures(), self.events, self.doubts)

    def figures(self) -> dict[str, float]:
        frames = sum(self.states.values())
        means = self._sums / (frames - self._unreadable)
        figures = {
            "frames": frames,
            "unreadable_frames": self._unreadable,
            "duration": self.duration,
            "alarms": len(self.events),
            **self._shares(),
            "mean_uncertain_fraction": float(means[0]),
            "mean_novelty": float(means[1]),
            "mean_expected_accuracy": float(means[2]),
            "gap_seconds": self._gap_seconds,
            "doubt_seconds": sum(doubt["end"] - doubt["start"] for doubt in self.doubts),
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
