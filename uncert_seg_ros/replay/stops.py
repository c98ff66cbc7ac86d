"""The stops of a drive: when the speed limit was 0, why, and whether the robot drove on."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from uncert_seg_ros.driving.settings import DrivingSettings
from uncert_seg_ros.replay.frame_rows import FrameRow

# Each `limit_reason` that can stop the robot, as it ends the sentence "It stopped because of …".
CAUSES = {
    "person": "a person",
    "obstacle": "an obstacle",
    "unknown_thing": "an unknown thing",
    "edge": "the edge of the drivable ground",
    "drop": "a drop",
    "unseen": "ground that it could not see",
    "odd": "an alarm or a missing verdict",
    "stale": "a lack of fresh frames",
    "no_geometry": "missing camera geometry",
}
_SAME_STOP = 0.5  # seconds: a robot that is freed for less has hardly moved
_STANDING = 0.1  # m/s
_PAST = 0.5  # metres, for the error of the measured distance


@dataclass
class Stop:
    start: float
    end: float
    frames: list[int]  # the first and the last
    travelled: float  # metres since the first frame; NaN without odometry
    shown: FrameRow  # the first frame of its longest run of one cause
    longest_run: float = 0.0
    causes: dict[str, float] = field(default_factory=dict)  # seconds
    driven: float = 0.0  # metres, while the limit was 0
    needless: bool | None = None  # None without odometry, or if the recording ends too soon

    @property
    def seconds(self) -> float:
        return round(sum(self.causes.values()), 6)

    def stored(self) -> dict[str, Any]:
        shown, has_odometry = self.shown, not math.isnan(self.travelled)
        return {
            "start": self.start,
            "end": self.end,
            "seconds": self.seconds,
            "frames": self.frames,
            "frame": shown.frame,
            "time": shown.time,
            "limit_reason": shown.limit_reason,
            "reason": shown.limit_text,
            "causes": {name: round(seconds, 6) for name, seconds in self.causes.items()},
            "travelled": self.travelled,
            "driven": self.driven if has_odometry else math.nan,
            "needless": False if shown.is_blind else self.needless,
            "blind": shown.is_blind,
        }


class Stops:
    """Start-up is no stop. A silent camera is one, from `camera_timeout` on.

    A stop is probably needless if the robot, without halting, drove past the place that ended its
    path, and farther than it needs to brake. One without a verdict or a picture is always needed.
    """

    def __init__(self, camera_timeout: float, robot: DrivingSettings) -> None:
        self.found: list[Stop] = []
        self._timeout, self._robot = camera_timeout, robot
        self._last: FrameRow | None = None
        self._run: FrameRow | None = None  # the first frame with the present cause
        self._goals: dict[int, float] = {}  # by undecided stop: the distance that decides it
        self._travelled = self._while_driven = 0.0
        self._starting, self._has_limit, self._has_odometry = True, False, False

    def add(self, row: FrameRow) -> None:
        if (last := self._last) and row.time - last.time > self._timeout:
            limit = last.speed_limit * 0  # and NaN where the drive has no limit
            why, since = "the camera is silent", last.time + self._timeout
            silence = FrameRow(last.frame, since, "unknown", why, limit)
            self._step(replace(silence, limit_reason="stale", limit_text=why))
        self._step(row)

    def _step(self, row: FrameRow) -> None:
        if self._last:
            self._hold(self._last, row.time)
        self._last = row
        self._starting &= row.is_settling
        self._has_limit |= not math.isnan(row.speed_limit)
        self._has_odometry |= not math.isnan(row.driven_speed)
        if self._starting or not row.is_stopped:
            self._run = None
        elif not self._run or self._run.limit_reason != row.limit_reason:
            self._run = row
            if not self.found or row.time - self.found[-1].end >= _SAME_STOP - 1e-6:
                travelled = self._travelled if self._has_odometry else math.nan
                self.found.append(Stop(row.time, row.time, [row.frame] * 2, travelled, row))
        if self._run:
            self.found[-1].frames[1] = row.frame
        self._follow_robot(row)

    def _hold(self, row: FrameRow, until: float) -> None:
        seconds, is_driven = until - row.time, row.driven_speed >= _STANDING
        metres = seconds * row.driven_speed if is_driven else 0.0
        self._travelled += metres
        if run := self._run:
            stop = self.found[-1]
            stop.end, stop.driven = until, stop.driven + metres
            stop.causes[row.limit_reason] = stop.causes.get(row.limit_reason, 0) + seconds
            self._while_driven += seconds * is_driven
            if until - run.time > stop.longest_run + 1e-6:
                stop.shown, stop.longest_run = run, until - run.time

    def _follow_robot(self, row: FrameRow) -> None:
        speed, newest = row.driven_speed, len(self.found) - 1
        if self._run and not row.is_blind and not math.isnan(speed):
            braking = speed * self._robot.reaction_time + speed**2 / (2 * self._robot.braking)
            clear = 0.0 if row.limit_reason == "odd" else row.clear_distance
            goal = self._travelled + max(braking, clear) + _PAST
            self._goals[newest] = min(goal, self._goals.get(newest, math.inf))
        for number, goal in list(self._goals.items()):
            stop = self.found[number]
            is_past = bool(self._travelled >= goal)
            # To drive off after a halt, as the stop ends, says nothing against that stop.
            is_over = stop.needless is False and not (self._run and number == newest)
            if is_past or is_over or speed < _STANDING:
                stop.needless = stop.needless or is_past
                del self._goals[number]

    def figures(self) -> dict[str, float]:
        """Empty without a speed limit."""
        seconds = sum(stop.seconds for stop in self.found)
        figures = {"stops": len(self.found), "standstill_seconds": round(seconds, 6)}
        if self._has_odometry:
            figures["needless_stops"] = sum(bool(stop.stored()["needless"]) for stop in self.found)
            figures["stopped_while_driven"] = round(self._while_driven, 6)
        return figures if self._has_limit else {}


def ranked_causes(stops: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Each stored stop counts under its main cause. The cause that took most time comes first."""
    by_cause = defaultdict(list)
    for stop in stops:
        by_cause[stop["limit_reason"]].append(stop)
    causes = [
        {
            "limit_reason": name,
            "stops": len(own),
            "seconds": sum(stop["seconds"] for stop in own),
            "needless": sum(bool(stop["needless"]) for stop in own),
            "longest": max(own, key=lambda stop: stop["seconds"]),
        }
        for name, own in by_cause.items()
    ]
    return sorted(causes, key=lambda cause: -cause["seconds"])
