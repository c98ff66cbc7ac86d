"""The limiter's state as incidents up to format version 3 hold it."""

from typing import Any

import numpy as np

from uncert_seg_ros.driving.obstacles import CONFIRMED, OBSTACLE
from uncert_seg_ros.driving.whereabouts import Fix, Whereabouts
from uncert_seg_ros.geometry.pose import Placement
from uncert_seg_ros.geometry.sure_ground import Why


def released_state(state: dict[str, Any]) -> tuple[Whereabouts, np.ndarray]:
    """Where the robot was, and the obstacles that it remembered."""
    odometer, marks = state["odometer"], state["marks"]
    obstacles = np.zeros(len(marks), OBSTACLE)
    obstacles["place"] = [complex(mark["x"], mark["y"]) for mark in marks]
    obstacles["last_seen"] = [mark["seen"] for mark in marks]
    obstacles["shown"], obstacles["why"] = 2 * CONFIRMED, Why.OBSTACLE
    pose, whereabouts = odometer["pose"], Whereabouts(fastest=abs(float(odometer["speed"])))
    robot = Placement(complex(pose["x"], pose["y"]), float(pose["heading"]))
    whereabouts.poses.restart_at(robot)
    if odometer["time"] is not None:
        whereabouts.fix = Fix(float(odometer["time"]), 0.0, robot, assumed=0.0)
    return whereabouts, obstacles
