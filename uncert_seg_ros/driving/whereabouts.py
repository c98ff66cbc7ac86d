"""Where the robot was when the last picture was taken, and where it is now."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from uncert_seg_ros.driving.footprint import Motion
from uncert_seg_ros.driving.pose_history import STANDING, TURNING, PoseHistory
from uncert_seg_ros.geometry.pose import Placement
from uncert_seg_ros.geometry.sight import Sight

_SLIP = 0.03  # radians of measured sideways motion that are noise
_LONGEST_GAP = 1.0  # seconds between frames; after that the limit has been 0


@dataclass(frozen=True)
class Fix:
    """The robot on the map when a picture was taken."""

    arrival: float
    transit: float
    robot: Placement
    stamp: float | None = None  # the picture's, if the odometry has the same clock
    assumed: float | None = None  # without odometry: metres that are taken to be driven since
    tilt: tuple[float, float] = (0.0, 0.0)  # pitch and roll against the ground


class Present(NamedTuple):
    robot: Placement
    lag: float  # seconds by which that is older than now
    motion: Motion | None  # by odometry


@dataclass
class Whereabouts:
    """Without odometry, the robot is taken to drive straight on, as fast as its limit allows."""

    poses: PoseHistory = field(default_factory=PoseHistory)
    fix: Fix | None = None
    arc: Motion | None = None  # on which it last drove where the camera looks
    fastest: float = 0.0  # m/s that it can have had at the last picture

    def locate(self, sight: Sight, ahead: complex, camera_delay: float) -> Fix:
        """`ahead` is where the camera looks."""
        poses, before, arrival = self.poses, self.fix, sight.arrival
        if not poses.is_live(arrival):
            elapsed = min(max(arrival - before.arrival, 0), _LONGEST_GAP) if before else 0.0
            way = self.fastest * elapsed
            robot = (before.robot if before else Placement()).then(Placement(ahead * way))
            return Fix(arrival, sight.transit, robot, assumed=way)
        if poses.shares_clock(sight.stamp, arrival):
            stamp, time = sight.stamp, poses.time_of_stamp(sight.stamp)
        else:
            stamp, time = None, poses.time_of_arrival(arrival - max(sight.transit, camera_delay))
        # Only a pitch that brings things nearer is taken: the other may be the foot of a hill.
        pitch, roll = poses.tilt(time)
        tilt = pitch * (pitch * ahead.real > 0), roll
        return Fix(arrival, sight.transit, poses.at(time), stamp, None, tilt)

    def settle(self, fix: Fix, ahead: complex, braking: float) -> None:
        """The picture is in the map."""
        motion, elapsed = self.poses.motion, fix.arrival - self.fix.arrival if self.fix else 0.0
        self.fix = fix
        if fix.assumed is not None:
            self.poses.restart_at(fix.robot)
            self.arc, self.fastest = None, max(0.0, self.fastest - braking * max(elapsed, 0))
            return
        self.fastest = abs(motion.velocity)
        if abs(motion.velocity) >= STANDING or abs(motion.turn) >= TURNING:
            self.arc = towards(motion, ahead)

    def present(self, now: float, camera_delay: float) -> Present:
        """The part of the picture's age that the odometry does not cover is the lag."""
        fix, poses = self.fix, self.poses
        assert fix is not None
        since = max(0.0, now - fix.arrival)
        age = since + max(fix.transit, camera_delay)
        if fix.assumed is not None or not poses.is_live(now):
            return Present(fix.robot, age, None)
        time, lag = poses.time_of_arrival(now), 0.0
        if fix.stamp is not None and poses.shares_clock(fix.stamp, fix.arrival):
            taken = poses.time_of_stamp(fix.stamp)
            time = max(time, taken + fix.transit + since)
            lag = max(0.0, age - (time - taken))
        return Present(poses.at(time), lag, poses.motion)

    def speed(self, now: float) -> float:
        return abs(self.poses.motion.velocity) if self.poses.is_live(now) else math.nan

    def note(self) -> str:
        """What is wrong with the odometry."""
        fix, poses = self.fix, self.poses
        if fix and fix.assumed is not None:
            cause = "the odometry has gaps" if poses.newest else "there is no odometry"
            if poses.stuck_for:
                cause = "the odometry's pose stands still while its twist moves"
            elif poses.fault and not poses.newest:
                cause = poses.fault
            return f"{cause}, so the robot is taken to drive straight on at its limit"
        if fix and fix.stamp is None:
            return (
                "the odometry's stamps fit no frame, so it is matched by its time of arrival: "
                "give both sensors one clock"
            )
        return poses.fault

    def snapshot(self) -> dict[str, Any]:
        state = asdict(self)
        if self.fix:
            place, heading = self.fix.robot
            state["fix"]["robot"] = [place.real, place.imag, heading]
        return state

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Whereabouts":
        if fix := state["fix"]:
            x, y, heading = fix["robot"]
            fix = Fix(**fix | {"robot": Placement(complex(x, y), float(heading))})
        arc = state["arc"] and Motion(**state["arc"])
        return cls(PoseHistory.restored(state["poses"]), fix, arc, float(state["fastest"]))


def towards(motion: Motion | None, ahead: complex) -> Motion | None:
    """A measured motion, if it goes that way."""
    if motion is None or (motion.velocity / ahead).real < STANDING:
        return None
    is_slip = abs(motion.left) < _SLIP * abs(motion.forward)
    return Motion(motion.forward, 0.0, motion.turn) if is_slip else motion
