"""Obstacles that were seen on the path, and are now under the picture's lower edge."""

import math
from dataclasses import dataclass, replace

import numpy as np

from uncert_seg_ros.driving.odometer import Pose
from uncert_seg_ros.geometry.free_space import LOOMING, FreeSpace

_GONE_AFTER = 1.0  # seconds for which a tall thing must be missing
_SLACK = 0.15  # metres by which a mark may be off
_FAR_BEHIND = 5.0  # metres


@dataclass(frozen=True)
class Mark:
    """A point of an obstacle's foot, in the odometer's frame."""

    x: float
    y: float
    seen: float
    low: bool  # ground has shown behind it, so it can vanish under the edge
    tall: bool = True  # it has loomed in each frame since its foot was last seen
    loomed_at: float = 0.0  # the range at which it last did

    def not_passed(self, pose: Pose) -> "Mark":
        """A pose that is only assumed must not carry the robot past an obstacle."""
        ahead, left = pose.to_robot(self.x, self.y)
        x, y = pose.to_world(max(ahead, _SLACK), left)
        return replace(self, x=x, y=y)


def still_hidden(mark: Mark, free: FreeSpace, pose: Pose, now: float) -> Mark | None:
    """The mark after a new frame; None if that frame shows its place, or that it has left."""
    x, y = pose.to_robot(mark.x, mark.y)
    columns, inside = free.view.column(np.array([x]), np.array([y]))
    column, distance = columns[0], math.hypot(x, y)
    if not inside[0]:
        return None if x < 0 and distance > _FAR_BEHIND else mark
    if not free.cut_off[column] and distance >= free.nearest[column]:
        return None
    if not mark.low:
        # Fog, whose edge moves with the robot, or a thing that would still show if it were there.
        if not free.cut_off[column]:
            return None
        mark = replace(mark, low=bool(free.ground_behind[column]))
    spread = math.ceil(math.atan2(_SLACK, distance) / free.view.step)
    around = slice(max(0, column - spread), column + spread + 1)
    if mark.tall and free.looming[around].any():
        return replace(mark, seen=now, loomed_at=distance)
    if free.cut_off[column]:
        return replace(mark, seen=now, tall=False)
    if (free.blocked[around] & (free.ranges[around] < distance + 2 * _SLACK)).any():
        return mark  # its foot still shows, a little farther than was thought
    # What was tall enough to loom would still reach into the picture from here: it walked away.
    would_show = 0 < mark.loomed_at < 0.9 * LOOMING * distance
    return None if would_show and now - mark.seen > _GONE_AFTER else replace(mark, tall=False)
