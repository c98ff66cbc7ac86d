"""What happened over a drive: time in each state, stops, alarms, and pixel metrics."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from uncert_seg_ros.metrics.detection import Detection, ratio
from uncert_seg_ros.metrics.people import count_people
from uncert_seg_ros.metrics.tally import PixelCounter, Tally, VoidPolicy
from uncert_seg_ros.odd.signals.table import SIGNALS
from uncert_seg_ros.odd.status import ALARMS, STATES
from uncert_seg_ros.perception.model_file import ModelInfo
from uncert_seg_ros.pipeline.outcome import Outcome
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.labels import check_same_size
from uncert_seg_ros.replay.exits import Span, score_alarms
from uncert_seg_ros.replay.figures import EXIT_FIGURES
from uncert_seg_ros.replay.frame_rows import FrameRow
from uncert_seg_ros.replay.results import RESULT_FORMAT_VERSION, Summary
from uncert_seg_ros.replay.state_time import StateTime
from uncert_seg_ros.replay.stops import Stops
from uncert_seg_ros.replay.verdict import verdict

_EVERY = np.s_[::4, ::4]  # class shares need no more pixels than these
_MAX_REASONS = 12


def _add_reason(stretch: dict[str, Any], outcome: Outcome) -> None:
    """Each kind once, with when it first came: the same words with other figures are no news."""
    status, reasons = outcome.status, stretch["reasons"]
    known = (re.sub(r"[\d.]+", "", entry["reason"]) for entry in reasons)
    if len(reasons) < _MAX_REASONS and re.sub(r"[\d.]+", "", status.reason) not in known:
        reasons.append({"time": outcome.time, "signal": status.signal, "reason": status.reason})


class DriveSummary:
    def __init__(self, info: ModelInfo, void: VoidPolicy, parameters: Parameters) -> None:
        self._info, self._count = info, PixelCounter.of_model(info, void)
        people = parameters.free_space.people_classes
        self.people_ids = [index for index, name in enumerate(info.class_names) if name in people]
        self._timeout = parameters.monitor.camera_timeout
        self._time, self._stops = StateTime(self._timeout), Stops(self._timeout, parameters.driving)
        self.unknown_things: list[dict[str, Any]] = []
        self.states: Counter[str] = Counter(dict.fromkeys(STATES, 0))
        self.events: list[dict[str, Any]] = []
        self.doubts: list[dict[str, Any]] = []  # stretches with no verdict, after start-up
        self.tally: Tally | None = None
        self._origin = math.nan  # the stamp at which the recording began
        self._start = self._end = self._gap_seconds = 0.0
        self._unreadable = self._labelled = self._inside = 0
        self._alarmed = self._doubting = self._was_inside = False
        self._signals = [signal.figure for signal in SIGNALS if signal.figure]
        self._sums, self._measured = np.zeros((2, len(self._signals)))
        self._people = np.zeros(2, int)
        self._class_pixels = np.zeros(2 * len(info.class_names), np.int64)

    def add(self, outcome: Outcome, truth: np.ndarray | None) -> Outcome:
        """Returns the frame with what the truth says of it."""
        status, prediction, row = outcome.status, outcome.prediction, FrameRow.of(outcome)
        if not self.states.total():
            self._start = self._end = outcome.time
        if math.isnan(self._origin):
            self._origin = outcome.frame.stamp - outcome.time
        self.states[status.state] += 1
        self._time.add(row)
        self._stops.add(row)
        self._follow_doubt(outcome, row.is_settling)
        self._follow_event(outcome)
        self._end = outcome.time
        if prediction is None or outcome.rgb is None:
            self._unreadable += 1
            return outcome
        values = [status.figure(name) for name in self._signals]
        self._measured += (is_measured := np.isfinite(values))
        self._sums += np.where(is_measured, values, 0)
        self._inside += bool(status.inside)
        kinds = (
            2 * prediction.coarse_labels[_EVERY].astype(int) + prediction.coarse_uncertain[_EVERY]
        )
        self._class_pixels += np.bincount(kinds.ravel(), minlength=len(self._class_pixels))
        if truth is None:
            return outcome
        check_same_size(truth, outcome.rgb, outcome.frame.name or str(outcome.index))
        tally = self._count(truth, prediction.labels, prediction.score)
        self.tally, self._labelled = self.tally + tally if self.tally else tally, self._labelled + 1
        self._people += count_people(truth, prediction.labels, self.people_ids)
        accuracy, errors = ratio(
            np.array([tally.histogram[1].sum(), tally.certain[0]]), tally.histogram.sum()
        )
        return replace(outcome, truth=truth, accuracy=float(accuracy), certain_errors=float(errors))

    def _follow_doubt(self, outcome: Outcome, is_settling: bool) -> None:
        status, gap = outcome.status, outcome.time - self._end
        if gap > self._timeout:
            self._gap_seconds += gap
            silence = {"start": self._end, "end": outcome.time, "frame": outcome.index}
            reason = f"the camera is silent for {gap:.1f} s"
            self.doubts.append(silence | {"reason": reason, "reasons": [], "is_gap": True})
            self._doubting = False
        if self._doubting:
            self.doubts[-1]["end"] = outcome.time  # a frame's doubt lasts until the next frame
        if status.state != "unknown":
            self._doubting = False
        elif self._doubting or not is_settling:
            if not self._doubting:
                began = {"start": outcome.time, "frame": outcome.index, "reason": status.reason}
                self.doubts.append(began | {"reasons": [], "is_gap": False})
            self._doubting, self.doubts[-1]["end"] = True, outcome.time
            if not is_settling:
                _add_reason(self.doubts[-1], outcome)

    def _follow_event(self, outcome: Outcome) -> None:
        status = outcome.status
        if status.state in ALARMS:
            if not self._alarmed:
                self._alarmed = True
                began = {
                    "frame": outcome.index,
                    "stamp": outcome.frame.stamp,
                    "start": outcome.time,
                }
                cause = {"signal": status.signal, "reason": status.reason, "state": status.state}
                self.events.append(began | cause | {"from_inside": self._was_inside, "reasons": []})
            event = self.events[-1]
            event["end"] = outcome.time
            if status.state == "out_of_odd":
                event["state"] = status.state
            if not status.reason.startswith("recovering"):
                event["last_cause"] = outcome.time
                _add_reason(event, outcome)
        elif status.state == "in_odd":
            self._alarmed, self._was_inside = False, True

    def _figures(self) -> dict[str, float]:
        frames, means = sum(self.states.values()), ratio(self._sums, self._measured)
        figures = {
            "frames": frames,
            "unreadable_frames": self._unreadable,
            "duration": round(self._end - self._start, 9),
            "alarms": len(self.events),
            **self._time.figures(),
            **self._stops.figures(),
            "inside_share": self._inside / frames,
            **{f"mean_{name}": float(x) for name, x in zip(self._signals, means, strict=True)},
            "gap_seconds": self._gap_seconds,
            "doubt_seconds": sum(doubt["end"] - doubt["start"] for doubt in self.doubts),
        }
        if blocks := [thing["blocks"] for thing in self.unknown_things]:
            figures |= {"unknown_things": len(blocks), "unknown_things_blocked": np.mean(blocks)}
        if self.tally:
            figures |= {"labelled_frames": self._labelled, **self.tally.figures()}
        if self.tally and self.people_ids:
            figures["people"], figures["people_missed"] = self._people.tolist()
        return figures

    def _classes(self) -> list[dict[str, Any]]:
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

    def stored(self, exits: Sequence[Span] | None = None, is_whole: bool = True) -> Summary:
        """Its parts of summary.json. `exits` are the true ones, where those are known."""
        figures, odd = self._figures(), None
        if exits is not None:
            alarms = [(event["start"], event["end"]) for event in self.events]
            odd = score_alarms(alarms, exits, self._origin, self._end, self._start, is_whole)
            figures |= {name: odd[name] for name in EXIT_FIGURES}
        summary = {
            "format_version": RESULT_FORMAT_VERSION,
            "figures": figures,
            "start": self._start,
            "states": self.states,
            "stops": [stop.stored() for stop in self._stops.found],
            "events": self.events,
            "doubts": self.doubts,
            "odd": odd,
            "unknown_things": self.unknown_things,
            "classes": self._classes(),
            "curves": Detection.sweep(self.tally.histogram).curves() if self.tally else None,
        }
        return summary | {"verdict": verdict(summary)}
