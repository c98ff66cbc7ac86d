"""The speed limit with its reason, as it is published."""

import math
from dataclasses import dataclass, field

import numpy as np

from uncert_seg_ros.driving.clearance import Clearance
from uncert_seg_ros.driving.footprint import Motion
from uncert_seg_ros.driving.settings import DrivingSettings
from uncert_seg_ros.geometry.sure_ground import Why

REASONS = (*(why.name.lower() for why in Why), "odd", "stale", "no_geometry")


@dataclass(frozen=True)
class SpeedLimit:
    """The distances are NaN without a fresh view of the ground. Places are in the grid's frame."""

    speed_limit: float
    clear_distance: float
    person_distance: float
    reason: str  # a sentence
    limit_reason: str = "clear"  # one of REASONS
    place: tuple[float, float] | None = None  # of what ends the path
    path: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)), compare=False, repr=False)
    driven_speed: float = field(default=math.nan, compare=False)
    command: Motion | None = None
    command_limit: float = field(default=math.nan, compare=False)  # of the fastest point
    command_reason: str = ""
    clearance: Clearance = field(default=Clearance.none(DrivingSettings()))  # for the gate
