"""A frame's whole way. The node, replay and the simulator all call `Pipeline.process`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from uncert_seg_ros.errors import InferenceError, one_line
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.segmenter import Segmenter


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
    depth: Callable[[], Any] = lambda: None
    age: Callable[[], float] = lambda: 0.0  # asked when its verdict is ready


@dataclass(frozen=True)
class Outcome:
    """A frame that gave no verdict has an `error`, and no prediction."""

    status: OddStatus
    rgb: np.ndarray | None = None
    prediction: Prediction | None = None
    error: Exception | None = None
    free_space: Any = None
    speed: Any = None


class Pipeline:
    """One camera's state. It reads no clock, so the same captures give the same outcomes."""

    def __init__(self, segmenter: Segmenter, parameters: Parameters) -> None:
        self.segmenter = segmenter
        self.watch = OddWatch(segmenter.model, parameters.monitor)

    def process(self, frame: Capture, wait_for_turn: Callable[[], object] = lambda: 0) -> Outcome:
        """Several frames may run at once up to `wait_for_turn`, and from there on in order."""
        try:
            rgb = frame.read()
            prediction = self.segmenter(rgb)
        except Exception as error:  # no frame, however damaged, may end the drive
            wait_for_turn()
            return self._without_verdict(error)
        wait_for_turn()
        if abs(age := frame.age()) > self.watch.settings.max_frame_age:
            late = InferenceError(f"a frame was up to {age:.2f} s old, past max_frame_age")
            return self._without_verdict(late)
        if frame.encoded:
            self.watch.expect_video()
        status = self.watch.observe(prediction, frame.stamp, frame.arrival, frame.moving)
        return Outcome(status, rgb, prediction)

    def _without_verdict(self, error: Exception) -> Outcome:
        """A failed pass ends the last verdict at once. An unreadable frame lets it run out."""
        if isinstance(error, InferenceError):
            return Outcome(self.watch.fail(one_line(error)), error=error)
        self.watch.skip(one_line(error))
        return Outcome(OddStatus("unknown", f"unreadable frame: {one_line(error)}"), error=error)
