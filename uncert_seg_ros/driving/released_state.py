"""The limiter's state as incidents up to format version 3 hold it."""

from typing import Any

import numpy as np

from uncert_seg_ros.driving.obstacles import CONFIRMED, OBSTACLE
from uncert_seg_ros.geometry.pose import Placement
from uncert_seg_ros.geometry.sure_ground import Why


def released_obstacles(state: dict[str, Any]) -> tuple[Placement, np.ndarray]:
    """The robot's place, and the obstacles that it remembered."""
    pose, marks = state["odometer"]["pose"], state["marks"]
    obstacles = np.zeros(len(marks), OBSTACLE)
    obstacles["place"] = [complex(mark["x"], mark["y"]) for mark in marks]
    obstacles["last_seen"] = [mark["seen"] for mark in marks]
    obstacles["shown"], obstacles["why"] = 2 * CONFIRMED, Why.OBSTACLE
    return Placement(complex(pose["x"], pose["y"]), float(pose["heading"])), obstacles
