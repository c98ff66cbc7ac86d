"""The frames that a report shows: every one near an event, the worst, and a thinning few others."""

import heapq
import math
from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.scaling import scale_nearest
from uncert_seg_ros.pipeline.outcome import Outcome
from uncert_seg_ros.pipeline.sensors import Readings
from uncert_seg_ros.replay.frame_rows import FrameRow
from uncert_seg_ros.replay.samples import encoded_pictures, stride_for
from uncert_seg_ros.report.lanes import values_of
from uncert_seg_ros.report.page import as_text

_EVENT_BYTES, _OTHER_BYTES = 7_500_000, 4_500_000
_NEAR_SECONDS, _MAX_HELD = 1.5, 100
_WORST, _WORST_SECONDS = 8, 2.0
_OUTLINE_TOLERANCE = 0.002  # of the picture: about a pixel


def _simplified(line: np.ndarray) -> list[list[float]]:
    if not len(line):
        return []
    corners = cv2.approxPolyDP(line.astype(np.float32), _OUTLINE_TOLERANCE, closed=False)
    return list(corners.reshape(-1, 2).astype(float).round(3).tolist())


def _entry(outcome: Outcome) -> dict[str, Any]:
    """A frame with its own status. The page colours the planes of ids, and draws the lines."""
    speed, pictures = outcome.speed, encoded_pictures(outcome.prediction, outcome.truth)
    row = FrameRow.of(outcome)
    entry = {name: vars(row)[name] for name in ("frame", "time", "state", "reason", "limit_text")}
    entry |= {"name": outcome.frame.name, "cause": row.limit_reason, "is_stopped": row.is_stopped}
    entry["values"] = {name: round(value, 6) for name, value in values_of(outcome).items()}
    if ground := outcome.ground:
        entry["outline"] = _simplified(ground.outline)
        entry["path"] = _simplified(ground.in_picture(speed.path))
        entry["place"] = _simplified(ground.in_picture([speed.place])) if speed.place else []
        entry["metres"] = ground.sketch_metres
        pictures["map"] = cv2.imencode(".png", ground.sketch(speed))[1].tobytes()
    return entry | as_text(pictures)


@dataclass
class _Shot:
    """Encoded only once it is kept."""

    outcome: Outcome
    from_event: float = math.inf  # seconds
    lasted: float = 0.0  # the seconds of the stop or alarm that begins with it

    @cached_property
    def entry(self) -> dict[str, Any]:
        entry = _entry(self.outcome)
        self.outcome = replace(self.outcome, prediction=None, truth=None, ground=None)
        return entry

    @cached_property
    def size(self) -> int:
        return 200 + sum(len(str(value)) for value in self.entry.values())

    def lighten(self) -> None:
        """Lets go of the full-size arrays."""
        outcome = self.outcome
        found, truth = outcome.prediction and replace(outcome.prediction), None
        if found and outcome.truth is not None:
            truth = scale_nearest(outcome.truth, found.coarse_labels.shape)
        frame = replace(outcome.frame, read=np.empty(0).copy)
        self.outcome = replace(
            outcome, frame=frame, rgb=None, prediction=found, truth=truth, readings=Readings()
        )


def _badness(outcome: Outcome, found: Prediction) -> tuple[bool, float]:
    """Frames with labels come first, by their true accuracy."""
    if not math.isnan(outcome.accuracy):
        return True, -outcome.accuracy
    if found.info.accuracy_map:
        return False, -found.expected_accuracy
    return False, float(found.coarse_uncertain.mean())


class Album:
    """An event is a gap in the camera, or a change of the state or of a stop's cause."""

    def __init__(self, expected: int = 0) -> None:
        self._expected = expected  # frames; 0 if that is not known
        self._recent: deque[_Shot] = deque(maxlen=_MAX_HELD)
        self._near: dict[int, _Shot] = {}
        self._others: list[_Shot] = []
        self._worst: dict[float, tuple[tuple[bool, float], _Shot]] = {}
        self._near_bytes = self._other_bytes = self._count = 0
        self._reach, self._every = _NEAR_SECONDS, 1
        self._event: _Shot | None = None
        self._situation: tuple[str, str] | None = None

    def add(self, outcome: Outcome) -> None:
        shot, row = _Shot(outcome), FrameRow.of(outcome)
        last_time = self._recent[-1].outcome.time if self._recent else row.time
        situation, after_gap = (
            (row.state, row.limit_reason * row.is_stopped),
            row.time - last_time > 1,
        )
        if situation != self._situation or after_gap:
            self._event, self._situation = shot, situation
            for earlier in self._recent:
                self._keep_near(
                    earlier, (last_time if after_gap else row.time) - earlier.outcome.time
                )
        assert self._event
        since = row.time - self._event.outcome.time
        self._event.lasted = 0.0 if situation == ("in_odd", "") else since + 1e-3
        self._keep_near(shot, since)
        self._keep_regular(shot)
        if outcome.prediction:
            self._rank(shot, _badness(outcome, outcome.prediction))
        shot.lighten()
        self._recent.append(shot)
        while row.time - self._recent[0].outcome.time > self._reach + 1e-6:
            self._recent.popleft()

    def entries(self) -> tuple[list[dict[str, Any]], list[int]]:
        """The frames in their order, and the numbers of the worst."""
        worst = [shot for _, shot in sorted(self._worst.values(), key=lambda x: x[0], reverse=True)]
        shots = (*self._near.values(), *self._others, *worst, *list(self._recent)[-1:])
        by_number = {shot.outcome.index: shot.entry for shot in shots}
        return [by_number[n] for n in sorted(by_number)], [shot.outcome.index for shot in worst]

    def _keep_near(self, shot: _Shot, seconds: float) -> None:
        if seconds > self._reach + 1e-6:
            return
        shot.from_event = min(shot.from_event, seconds)
        if shot.outcome.index not in self._near:
            self._near[shot.outcome.index] = shot
            self._near_bytes += shot.size
        while self._near_bytes > _EVENT_BYTES:  # fewer frames of each event, then only the longest
            self._reach /= 1.5
            kept = [x for x in self._near.values() if x.from_event <= self._reach]
            if self._reach < 0.02:
                kept.sort(key=lambda x: (x is self._event, x.lasted), reverse=True)
                kept = kept[: int(0.8 * len(kept))]
            self._near = {x.outcome.index: x for x in kept}
            self._near_bytes = sum(x.size for x in kept)

    def _keep_regular(self, shot: _Shot) -> None:
        if not self._count:  # the first frame may be larger than most
            self._every = stride_for(0.7 * self._expected * shot.size / _OTHER_BYTES)
        if self._count % self._every == 0:
            self._others.append(shot)
            self._other_bytes += shot.size
        self._count += 1
        if self._other_bytes > _OTHER_BYTES:
            self._others, self._every = self._others[::2], 2 * self._every
            self._other_bytes = sum(s.size for s in self._others)

    def _rank(self, shot: _Shot, badness: tuple[bool, float]) -> None:
        """Without labels one frame for each few seconds, so that the worst are not one moment."""
        moment = -1 - shot.outcome.index if badness[0] else shot.outcome.time // _WORST_SECONDS
        if moment not in self._worst or badness > self._worst[moment][0]:
            self._worst[moment] = badness, shot
            self._worst = dict(heapq.nlargest(_WORST, self._worst.items(), lambda item: item[1][0]))
