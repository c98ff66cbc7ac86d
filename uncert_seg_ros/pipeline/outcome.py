"""What became of a frame: the one result of the node, replay and the simulator."""

import math
from dataclasses import dataclass, field

import numpy as np

from uncert_seg_ros.driving.ground import Ground
from uncert_seg_ros.driving.limit import SpeedLimit
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.pipeline.frame import Frame
from uncert_seg_ros.pipeline.sensors import Readings

NO_LIMIT = SpeedLimit(math.nan, math.nan, math.nan, "", "no_geometry")


@dataclass(frozen=True)
class Outcome:
    frame: Frame
    status: OddStatus
    speed: SpeedLimit = NO_LIMIT
    rgb: np.ndarray | None = None
    prediction: Prediction | None = None
    ground: Ground | None = None  # the map, and what this frame shows of it
    lack: str = ""  # why there is none, with the remedy
    readings: Readings = field(default_factory=Readings)
    latency: float = 0.0  # seconds from the frame's arrival to its verdict
    error: Exception | None = None  # in place of a prediction
    truth: np.ndarray | None = None  # replay fills these three, where a frame has labels
    accuracy: float = math.nan
    certain_errors: float = math.nan  # as a share of its labelled pixels

    @property
    def index(self) -> int:
        return self.frame.index

    @property
    def time(self) -> float:
        return self.frame.time

    @property
    def clear_path(self) -> np.ndarray | None:
        """A polygon in shares of the picture."""
        return self.ground.in_picture(self.speed.path) if self.ground else None
