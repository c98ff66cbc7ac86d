"""The second half of a frame's way: judge, update the map, limit the speed."""

import math
from collections.abc import Iterable

from uncert_seg_ros.driving.limit import SpeedLimit
from uncert_seg_ros.driving.limiter import SpeedLimiter
from uncert_seg_ros.geometry.pose import Pose
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.pipeline.frame import Frame
from uncert_seg_ros.pipeline.outcome import Outcome
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.pipeline.perceive import Perceived
from uncert_seg_ros.pipeline.sensors import Command, Readings
from uncert_seg_ros.support.errors import InferenceError, one_line

_LONG_DELAY = 0.3  # seconds


class Decider:
    """One camera's state. It reads no clock, so the same frames give the same outcomes."""

    def __init__(self, model: ModelFile, parameters: Parameters) -> None:
        self.model, self.parameters = model, parameters
        self.watch = OddWatch(model, parameters.monitor)
        self.limiter = SpeedLimiter(*parameters.of_the_map, model.info, self.watch.meter.ignored)
        self._limited_for, self._transit = -math.inf, 0.0

    def decide(self, seen: Perceived, readings: Readings, now: float | None = None) -> Outcome:
        """Frames come one at a time, in order. `now` is on the clock of their arrivals."""
        frame, prediction, sight = seen.frame, seen.prediction, readings.sight
        now = frame.arrival if now is None else now
        self._move(readings.moves)
        error = seen.error or self._too_old(frame, now)
        if error or prediction is None or sight is None:
            status = self._without_verdict(error)
            return Outcome(frame, status, self._limit(status, now), error=error)
        status = self._judge(frame, prediction, readings)  # is the robot inside its ODD?
        ground = self.limiter.observe(prediction, sight, status)  # what is free round it?
        self._limited_for = frame.arrival + self.parameters.node.min_latency
        self._transit = sight.transit
        speed = self._limit(status, now)  # how fast may it go?
        lack, latency = self.limiter.lack, now - frame.arrival
        return Outcome(frame, status, speed, seen.rgb, prediction, ground, lack, readings, latency)

    def between_frames(
        self, moves: Iterable[Pose | Command], now: float, why_silent: str = ""
    ) -> tuple[OddStatus, SpeedLimit]:
        """The last verdict while its frame is fresh, and the limit from where the robot is now."""
        self._move(moves)
        status = self.watch.status(now, why_silent)
        return status, self._limit(status, now)

    def notes(self) -> dict[str, str]:
        """What the user should know of the sensors now, by topic."""
        late = (
            f"frames arrive {self._transit:.1f} s or more after their stamps, which lowers the "
            "limit: if the camera is not that slow, synchronise its clock"
        )
        return self.limiter.notes() | ({"delay": late} if self._transit > _LONG_DELAY else {})

    def change(self, parameters: Parameters) -> None:
        """Takes over the settings that are marked live."""
        self.parameters = parameters
        self.limiter.change(*parameters.of_the_map)
        self.watch.change_settings(parameters.monitor)

    def _move(self, moves: Iterable[Pose | Command]) -> None:
        for move in moves:
            if isinstance(move, Command):
                self.limiter.command(*move)
            else:
                self.limiter.move(move)

    def _too_old(self, frame: Frame, now: float) -> InferenceError | None:
        age = now - frame.arrival + frame.delay * self.parameters.node.age_from_stamp
        if abs(age) > self.parameters.monitor.max_frame_age:
            return InferenceError(f"a frame was up to {age:.2f} s old, past max_frame_age")
        return None

    def _judge(self, frame: Frame, prediction: Prediction, readings: Readings) -> OddStatus:
        if frame.encoded:
            self.watch.expect_video()
        return self.watch.observe(prediction, frame.stamp, frame.arrival, readings.moving)

    def _limit(self, status: OddStatus, now: float) -> SpeedLimit:
        return self.limiter.limit(status, max(now, self._limited_for))

    def _without_verdict(self, error: Exception | None) -> OddStatus:
        """A failed pass ends the last verdict at once. An unreadable frame lets it run out."""
        cause = one_line(error) if error else "it has no picture"
        if isinstance(error, InferenceError):
            return self.watch.fail(cause)
        self.watch.skip(cause)
        return OddStatus("unknown", f"unreadable frame: {cause}")
