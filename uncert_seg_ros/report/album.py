"""The frames that a report shows: every one near an event, the worst, and a thinning few others."""

import heapq
import math
from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.scaling import scale_nearest
from uncert_seg_ros.replay.judging import Judged
from uncert_seg_ros.replay.samples import encoded_pictures
from uncert_seg_ros.report.lanes import values_of
from uncert_seg_ros.report.page import as_text

_EVENT_BYTES, _OTHER_BYTES = 9_000_000, 6_000_000
_NEAR_SECONDS, _MAX_HELD = 1.5, 100
_WORST, _WORST_SECONDS = 8, 2.0
_OUTLINE_TOLERANCE = 0.002  # of the picture: about a pixel


def _simplified(line: np.ndarray | None) -> list[list[float]]:
    if line is None or not len(line):
        return []
    corners = cv2.approxPolyDP(line.astype(np.float32), _OUTLINE_TOLERANCE, closed=False)
    return list(corners.reshape(-1, 2).astype(float).round(3).tolist())


def _entry(judged: Judged) -> dict[str, Any]:
    """A frame with its own status. The page colours the planes of ids, and draws the outline."""
    status, values = judged.status, values_of(judged)
    entry = {"frame": judged.index, "time": judged.time, "name": judged.frame.name}
    entry |= {"state": status.state, "reason": status.reason, "speed_reason": judged.speed_reason}
    entry["values"] = {name: round(value, 6) for name, value in values.items()}
    if judged.free_space is not None:
        entry["outline"] = _simplified(judged.free_space.outline)
        entry["path"] = _simplified(judged.clear_path)
    return entry | as_text(encoded_pictures(judged))


@dataclass
class _Shot:
    """Encoded only once it is kept."""

    judged: Judged
    from_event: float = math.inf  # seconds

    @cached_property
    def entry(self) -> dict[str, Any]:
        entry = _entry(self.judged)
        self.judged = replace(self.judged, prediction=None, truth=None, free_space=None)
        return entry

    @cached_property
    def size(self) -> int:
        return 100 + sum(len(str(value)) for value in self.entry.values())


def _light(judged: Judged) -> Judged:
    """Without its full-size arrays."""
    found, truth = judged.prediction and replace(judged.prediction), judged.truth
    if found and truth is not None and (truth != VOID_ID).any():
        truth = scale_nearest(truth, found.coarse_labels.shape)
    else:
        truth = None
    frame = replace(judged.frame, read=np.empty(0).copy, header=None)
    return replace(judged, frame=frame, rgb=None, prediction=found, truth=truth)


def _badness(judged: Judged, found: Prediction) -> tuple[bool, float]:
    """Frames with labels come first, by their true accuracy."""
    if not math.isnan(judged.accuracy):
        return True, -judged.accuracy
    if found.info.accuracy_map:
        return False, -found.expected_accuracy
    return False, float(found.coarse_uncertain.mean())


class Album:
    def __init__(self) -> None:
        self._recent: deque[_Shot] = deque(maxlen=_MAX_HELD)
        self._near: dict[int, _Shot] = {}
        self._others: list[_Shot] = []
        self._worst: dict[float, tuple[tuple[bool, float], _Shot]] = {}
        self._near_bytes = self._other_bytes = 0
        self._reach, self._every, self._event_time = _NEAR_SECONDS, 1, -math.inf

    def add(self, judged: Judged) -> None:
        shot, last = _Shot(_light(judged)), self._recent[-1].judged if self._recent else None
        self._recent.append(shot)
        after_gap = last is not None and judged.time - last.time > 1
        if last and (last.status.state != judged.status.state or after_gap):
            for earlier in self._recent:
                self._keep_near(
                    earlier, (last.time if after_gap else judged.time) - earlier.judged.time
                )
            self._event_time = judged.time
        self._keep_near(shot, judged.time - self._event_time)
        self._keep_regular(shot)
        if judged.prediction:
            self._rank(shot, _badness(judged, judged.prediction))

    def entries(self) -> tuple[list[dict[str, Any]], list[int]]:
        """The frames in their order, and the numbers of the worst."""
        worst = [shot for _, shot in sorted(self._worst.values(), key=lambda x: x[0], reverse=True)]
        shots = (*self._near.values(), *self._others, *worst, *list(self._recent)[-1:])
        by_number = {shot.judged.index: shot.entry for shot in shots}
        return [by_number[n] for n in sorted(by_number)], [shot.judged.index for shot in worst]

    def _keep_near(self, shot: _Shot, seconds: float) -> None:
        if abs(seconds) > self._reach + 1e-6:
            return
        shot.from_event = min(shot.from_event, abs(seconds))
        if shot.judged.index not in self._near:
            self._near[shot.judged.index] = shot
            self._near_bytes += shot.size
        while self._near_bytes > _EVENT_BYTES:  # many events: fewer frames of each, then fewer
            self._reach /= 1.5
            kept = [(n, s) for n, s in self._near.items() if s.from_event <= self._reach]
            self._near = dict(kept if self._reach > 0.02 else kept[::2])
            self._near_bytes = sum(s.size for s in self._near.values())

    def _keep_regular(self, shot: _Shot) -> None:
        if shot.judged.index % self._every == 0:
            self._others.append(shot)
            self._other_bytes += shot.size
        if self._other_bytes > _OTHER_BYTES:
            self._others, self._every = self._others[::2], 2 * self._every
            self._other_bytes = sum(s.size for s in self._others)

    def _rank(self, shot: _Shot, badness: tuple[bool, float]) -> None:
        """Without labels one frame for each few seconds, so that the worst are not one moment."""
        moment = -1 - shot.judged.index if badness[0] else shot.judged.time // _WORST_SECONDS
        if moment not in self._worst or badness > self._worst[moment][0]:
            self._worst[moment] = badness, shot
            self._worst = dict(heapq.nlargest(_WORST, self._worst.items(), lambda item: item[1][0]))
