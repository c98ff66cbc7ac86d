"""A frame's whole way. The node, replay and the simulator all call `Pipeline.process`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from uncert_seg_ros.driving.speed_limit import SpeedLimit, SpeedLimiter
from uncert_seg_ros.geometry.free_space import FreeSpace, FreeSpaceFinder
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.support.errors import InferenceError, InputError, one_line


@dataclass(frozen=True)
class Capture:
    """A frame, and what the robot knew when it came. Times are in seconds."""

    read: Callable[[], np.ndarray]  # decodes it to RGB
    stamp: float  # the camera's
    arrival: float  # on a steady clock
    encoded: bool = False  # it came through a video encoder
    moving: bool | None = None
    odometry: Any = None
    camera_info: Any = None
    depth: Callable[[], Any] = lambda: None  # None on flat ground; InputError if it is missing
    age: Callable[[], float] = lambda: 0.0  # since it was taken; asked when its verdict is ready
    transit: float = 0.0  # how much of that had passed on arrival


@dataclass(frozen=True)
class Outcome:
    status: OddStatus
    speed: SpeedLimit
    rgb: np.ndarray | None = None
    prediction: Prediction | None = None
    free_space: FreeSpace | None = None
    why_no_free_space: str = ""
    age: float = 0.0
    error: Exception | None = None  # in place of a prediction


class Pipeline:
    """One camera's state. It reads no clock, so the same captures give the same outcomes."""

    def __init__(self, segmenter: Segmenter, parameters: Parameters) -> None:
        self.segmenter, self.parameters = segmenter, parameters
        self.watch = OddWatch(segmenter.model, parameters.monitor)
        self.finder = FreeSpaceFinder(
            parameters.clouds, parameters.free_space, segmenter.model.info, self.watch.meter.ignored
        )
        self.limiter = SpeedLimiter(parameters.driving)

    def process(self, frame: Capture, wait_for_turn: Callable[[], object] = lambda: 0) -> Outcome:
        """Several frames may run at once up to `wait_for_turn`, and from there on in order."""
        try:
            rgb = frame.read()  # decode
            prediction = self.segmenter(rgb)  # segment: labels, doubt and chances in one pass
        except Exception as error:  # no frame, however damaged, may end the drive
            wait_for_turn()
            return self._without_verdict(frame, error)
        wait_for_turn()
        if abs(age := frame.age()) > self.watch.settings.max_frame_age:
            late = InferenceError(f"a frame was up to {age:.2f} s old, past max_frame_age")
            return self._without_verdict(frame, late)
        status = self._judge(frame, prediction)  # is the robot inside its ODD?
        free_space, why_not = self._find_free_space(frame, prediction)  # how far is it clear?
        speed = self._limit_speed(frame, free_space, status, age)  # how fast may it go?
        return Outcome(status, speed, rgb, prediction, free_space, why_not, age)

    def change(self, parameters: Parameters) -> None:
        """Takes over the settings that are marked live."""
        self.parameters, self.limiter.settings = parameters, parameters.driving
        self.watch.change_settings(parameters.monitor)

    def _judge(self, frame: Capture, prediction: Prediction) -> OddStatus:
        if frame.encoded:
            self.watch.expect_video()
        return self.watch.observe(prediction, frame.stamp, frame.arrival, frame.moving)

    def _find_free_space(
        self, frame: Capture, prediction: Prediction
    ) -> tuple[FreeSpace | None, str]:
        try:
            return self.finder(prediction, frame.camera_info, frame.depth()), ""
        except InputError as error:
            return None, str(error)

    def _limit_speed(
        self, frame: Capture, free_space: FreeSpace | None, status: OddStatus, age: float
    ) -> SpeedLimit:
        taken = frame.arrival - frame.transit
        if frame.odometry is not None:
            twist = frame.odometry.twist.twist
            self.limiter.move(twist.linear.x, twist.angular.z, frame.arrival)
        if free_space is not None:
            self.limiter.observe(free_space, taken)
        return self.limiter.limit(status, taken + age)

    def _without_verdict(self, frame: Capture, error: Exception) -> Outcome:
        """A failed pass ends the last verdict at once. An unreadable frame lets it run out."""
        if isinstance(error, InferenceError):
            status = self.watch.fail(one_line(error))
        else:
            self.watch.skip(one_line(error))
            status = OddStatus("unknown", f"unreadable frame: {one_line(error)}")
        return Outcome(status, self.limiter.limit(status, frame.arrival), error=error)
