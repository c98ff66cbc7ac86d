"""What happened over a drive: time in each state, alarms, and pixel metrics."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from uncert_seg_ros.metrics.detection import Detection, ratio
from uncert_seg_ros.metrics.people import count_people
from uncert_seg_ros.metrics.tally import PixelCounter, Tally, VoidPolicy
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.signals.table import SIGNALS
from uncert_seg_ros.odd.status import ALARMS, STATES
from uncert_seg_ros.perception.model_file import ModelInfo
from uncert_seg_ros.recordings.labels import check_same_size
from uncert_seg_ros.replay.judging import Judged
from uncert_seg_ros.replay.state_time import StateTime, is_settling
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
    def __init__(
        self,
        info: ModelInfo,
        void: VoidPolicy,
        settings: MonitorSettings,
        people_classes: Sequence[str] = ("pedestrian", "cyclist"),
    ) -> None:
        self._info, self._count = info, PixelCounter.of_model(info, void)
        self._people_ids = [i for i, name in enumerate(info.class_names) if name in people_classes]
        self._timeout, self._time = settings.camera_timeout, StateTime(settings.camera_timeout)
        self.states: Counter[str] = Counter(dict.fromkeys(STATES, 0))
        self.events: list[dict[str, Any]] = []
        self.doubts: list[dict[str, Any]] = []  # stretches with no verdict, after start-up
        self.tally: Tally | None = None
        self.first_stamp, self.duration, self._gap_seconds = math.nan, 0.0, 0.0
        self._unreadable = self._labelled = self._inside = 0
        self._alarmed = self._doubting = self._was_inside = False
        self._signals = [signal.figure for signal in SIGNALS if signal.figure]
        self._sums, self._measured = np.zeros((2, len(self._signals)))
        self._people = np.zeros(2, int)
        self._class_pixels = np.zeros(2 * len(info.class_names), np.int64)

    def add(self, judged: Judged, truth: np.ndarray | None) -> Judged:
        """Returns the frame with what the truth says of it."""
        status, prediction = judged.status, judged.prediction
        self.states[status.state] += 1
        if math.isnan(self.first_stamp):
            self.first_stamp = judged.frame.stamp
        self._time.add(judged.time, status.state, status.reason, judged.speed_limit)
        self._follow_doubt(judged)
        self._follow_event(judged)
        self.duration = judged.time
        if prediction is None or judged.rgb is None:
            self._unreadable += 1
            return judged
        values = [status.figure(name) for name in self._signals]
        self._sums += np.nan_to_num(values)
        self._measured += np.isfinite(values)
        self._inside += bool(status.inside)
        kinds = (
            2 * prediction.coarse_labels[_EVERY].astype(int) + prediction.coarse_uncertain[_EVERY]
        )
        self._class_pixels += np.bincount(kinds.ravel(), minlength=len(self._class_pixels))
        if truth is None:
            return judged
        check_same_size(truth, judged.rgb, judged.frame.name or str(judged.index))
        tally = self._count(truth, prediction.labels, prediction.score)
        self.tally, self._labelled = self.tally + tally if self.tally else tally, self._labelled + 1
        self._people += count_people(truth, prediction.labels, self._people_ids)
        accuracy, errors = ratio(
            np.array([tally.histogram[1].sum(), tally.certain[0]]), tally.histogram.sum()
        )
        return replace(judged, truth=truth, accuracy=float(accuracy), certain_errors=float(errors))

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
        elif self._doubting or not is_settling(status.state, status.reason):
            if not self._doubting:
                began = {"start": judged.time, "frame": judged.index, "reason": status.reason}
                self.doubts.append(began | {"reasons": [], "is_gap": False})
            self._doubting, self.doubts[-1]["end"] = True, judged.time
            if not is_settling(status.state, status.reason):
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

    def verdict(self, exits: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """`exits` is how the alarms compare with the true exits, where those are known."""
        return verdict(self.figures(), self.events, self.doubts, exits)

    def figures(self) -> dict[str, float]:
        frames, means = sum(self.states.values()), ratio(self._sums, self._measured)
        figures = {
            "frames": frames,
            "unreadable_frames": self._unreadable,
            "duration": self.duration,
            "alarms": len(self.events),
            **self._time.figures(),
            "inside_share": self._inside / frames,
            **{f"mean_{name}": float(x) for name, x in zip(self._signals, means, strict=True)},
            "gap_seconds": self._gap_seconds,
            "doubt_seconds": sum(doubt["end"] - doubt["start"] for doubt in self.doubts),
        }
        if self.tally:
            figures |= {"labelled_frames": self._labelled, **self.tally.figures()}
        if self.tally and self._people_ids:
            figures["people"], figures["people_missed"] = self._people.tolist()
        return figures

    def classes(self) -> list[dict[str, Any]]:
        pixels, info = self._class_pixels.reshape(-1, 2), self._info
        ious, labelled, unions = np.full(len(pixels), np.nan), *np.zeros((2, len(pixels)))
        if tally := self.tally:
            ious, labelled = tally.class_ious(), tally.confusion[:-1].sum(axis=1)
            unions = tally.class_unions()
        return [
            {
                "name": name,
                "colour": info.class_colours[index],
                "share": float(counts.sum() / pixels.sum()),
                "uncertain": float(counts[1] / counts.sum()) if counts.any() else None,
                "iou": float(ious[index]),
                "labelled": int(labelled[index]),
                "union": int(unions[index]),  # with it, the IoUs of several drives add up
            }
            for index, (name, counts) in enumerate(zip(info.class_names, pixels, strict=True))
        ]

    def curves(self) -> dict[str, list[float]] | None:
        return Detection.sweep(self.tally.histogram).curves() if self.tally else None

    def stored(self) -> dict[str, Any]:
        """Its parts of summary.json, beside the figures and the verdict."""
        stretches = {"states": self.states, "events": self.events, "doubts": self.doubts}
        return stretches | {"classes": self.classes(), "curves": self.curves()}
