"""Whether the robot moves enough to change the picture, which tells frozen from parked."""

import math
from collections import deque

from uncert_seg_ros.driving.footprint import Motion
from uncert_seg_ros.geometry.pose import Pose
from uncert_seg_ros.odd.settings import MonitorSettings

_STANDING = 0.03  # m/s
_JITTER = 0.15  # m/s that the poses of a standing robot may show
_TURNING_RADIUS = 3.0  # metres: a turn changes the picture as much as this much travel a radian
_SPAN = 0.5  # seconds of poses


def _between(first: Pose, last: Pose) -> float:
    turn = abs((last.heading - first.heading + math.pi) % math.tau - math.pi)
    way = math.hypot(last.x - first.x, last.y - first.y) + _TURNING_RADIUS * turn
    seconds = last.stamp - first.stamp or last.arrival - first.arrival
    return way / seconds if seconds > 0 else 0.0


class Pace:
    """Either the twist or the pose may show it: lidar odometry often leaves the twist zero."""

    def __init__(self) -> None:
        self._poses: deque[Pose] = deque(maxlen=1000)
        self._latest = -math.inf, math.nan, math.nan  # its arrival; m/s by twist and by pose

    def hear(self, pose: Pose, twist: Motion) -> None:
        (poses := self._poses).append(pose)
        while len(poses) > 3 and pose.arrival - poses[1].arrival >= _SPAN:
            poses.popleft()
        middle = poses[len(poses) // 2]
        by_pose = min(_between(poses[0], middle), _between(middle, pose))  # a jump is in one half
        by_twist = math.hypot(twist.forward, twist.left) + _TURNING_RADIUS * abs(twist.turn)
        self._latest = pose.arrival, by_twist, by_pose

    def is_moving(self, now: float, settings: MonitorSettings) -> bool | None:
        """None without fresh odometry, and for a crawl, which need not change the picture."""
        heard, by_twist, by_pose = self._latest
        if now - heard > settings.camera_timeout:
            return None
        least = settings.min_speed
        if by_twist >= max(least, _STANDING) or by_pose >= max(least, _JITTER):
            return True
        return False if by_twist < _STANDING and by_pose < _JITTER else None
