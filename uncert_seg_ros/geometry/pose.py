"""Where the robot is. A point on the ground is a complex number: x + iy."""

import cmath
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from uncert_seg_ros.geometry.lens import frame_of
from uncert_seg_ros.geometry.mount import StaticTransforms, angles_of, transform_of

_MOVING = 0.2  # m/s


@dataclass(frozen=True)
class Pose:
    """One message of odometry, which may be wild or no number."""

    stamp: float
    arrival: float  # on the caller's steady clock
    x: float
    y: float
    heading: float
    pitch: float = 0.0  # positive is nose down
    roll: float = 0.0
    frame: str = "odom"
    claims_motion: bool = False  # by its twist, which only serves to expose a pose that is stuck

    @classmethod
    def of(
        cls,
        odometry: Any,
        arrival: float,
        transforms: StaticTransforms | None = None,
        base_frame: str = "",
    ) -> "Pose":
        """With `transforms`, odometry of a sensor's frame becomes that of `base_frame`."""
        pose = transform_of(odometry.pose.pose.position, odometry.pose.pose.orientation)
        child = odometry.child_frame_id
        if transforms and child != base_frame:
            link = transforms.between(child, base_frame)
            pose = pose if link is None else pose @ link
        roll, pitch, heading = angles_of(pose)
        stamp, linear = odometry.header.stamp, odometry.twist.twist.linear
        return cls(
            stamp.sec + stamp.nanosec / 1e9,
            arrival,
            float(pose[0, 3]),
            float(pose[1, 3]),
            heading,
            pitch,
            roll,
            frame_of(odometry),
            math.hypot(linear.x, linear.y) > _MOVING,
        )


class Placement(NamedTuple):
    """A frame on the ground, as seen from another."""

    place: complex = 0j
    heading: float = 0.0

    def outwards(self, points: Any) -> Any:
        """A point or an array of them, from this frame to the other."""
        return self.place + points * cmath.exp(1j * self.heading)

    def inwards(self, points: Any) -> Any:
        return (points - self.place) * cmath.exp(-1j * self.heading)

    def then(self, step: "Placement") -> "Placement":
        return Placement(self.outwards(step.place), self.heading + step.heading)

    def step_to(self, other: "Placement") -> "Placement":
        turn = math.remainder(other.heading - self.heading, math.tau)
        return Placement(self.inwards(other.place), turn)
