"""The robot's last seconds by odometry, in a frame of the map's own that never jumps."""

import math
from bisect import bisect
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from uncert_seg_ros.driving.footprint import Motion
from uncert_seg_ros.geometry.pose import Placement, Pose

STANDING, TURNING = 0.05, 0.1  # m/s and rad/s
_SILENT = 0.5  # seconds after which odometry is missing
_MEASURED_EVERY = 0.045  # seconds, since odometry may come at hundreds of hertz
_KEPT = 3.0  # seconds
_SAME_CLOCK = 1.0  # seconds by which the stamps of two sensors can differ on arrival
_SPAN, _LONGEST_SPAN, _SPAN_METRES = 0.1, 0.3, 0.1  # of each of three parts that give the motion
_JUMP, _TURN_JUMP = 0.25, 0.15  # metres and radians that no noise explains
_ACCELERATION, _FASTEST = 10.0, 60.0  # m/s² and rad/s²; m/s
_SLOPE_METRES = 10.0  # over which a lasting tilt is taken for the ground's
_MOST_TILT = 0.15  # radians

Sample = tuple[float, float, float, float, float, float]  # time, x, y, heading, pitch, roll


def _placement(sample: Sample) -> Placement:
    return Placement(complex(sample[1], sample[2]), sample[3])


def _reported(pose: Pose) -> Placement:
    return Placement(complex(pose.x, pose.y), pose.heading)


def _follows(step: Placement, motion: Motion, seconds: float) -> bool:
    miss, surge = motion.step(seconds).step_to(step), _ACCELERATION * seconds**2
    return (
        abs(miss.place) <= _JUMP + surge + 0.3 * abs(motion.velocity) * seconds
        and abs(miss.heading) <= _TURN_JUMP + surge + 0.3 * abs(motion.turn) * seconds
    )


@dataclass
class PoseHistory:
    """It adds up the steps between poses. One that no robot can make is bridged at steady speed.

    Its own time runs with the stamps where these are sane, and else with the arrivals.
    """

    samples: list[Sample] = field(default_factory=list)
    newest: Pose | None = None
    motion: Motion = field(default_factory=Motion)
    measured_at: float = 0.0
    doubted: Motion | None = None  # what the last step claimed, if it was bridged
    start: tuple[float, float, float] | None = None  # where the next sample goes, after a gap
    slope: tuple[float, float] = (0.0, 0.0)  # the ground's pitch and roll
    stuck_for: float = 0.0  # seconds for which only the twist has moved
    fault: str = ""  # the last thing that was wrong

    def add(self, pose: Pose) -> None:
        numbers = pose.stamp, pose.arrival, pose.x, pose.y, pose.heading, pose.pitch, pose.roll
        if not all(abs(number) < 1e12 for number in numbers):
            self.fault = "the odometry has poses that are no numbers, which are passed over"
            return
        before = self.newest
        if before is None or not self.samples:
            x, y, heading = self.start or (pose.x, pose.y, pose.heading)
            self.samples, self.newest = [(0.0, x, y, heading, 0.0, 0.0)], pose
            self.motion, self.doubted = Motion(), None
            return
        step = _reported(before).step_to(_reported(pose))
        seconds, waited = pose.stamp - before.stamp, pose.arrival - before.arrival
        is_still = step == Placement()
        if -_SILENT < seconds < 0 or (pose.stamp and not seconds and is_still):
            return  # overtaken, or repeated
        if not (seconds > 0 and abs(seconds - waited) < _SAME_CLOCK):
            seconds = waited
        if seconds < 1e-4:
            return
        self.stuck_for = self.stuck_for + seconds * pose.claims_motion if is_still else 0.0
        self._advance(step, seconds, pose, pose.frame == before.frame)

    def _advance(self, step: Placement, seconds: float, pose: Pose, is_same_frame: bool) -> None:
        samples, claimed = self.samples, Motion.along(step, seconds)
        last, doubted, self.doubted = _placement(samples[-1]), self.doubted, None
        is_sane = is_same_frame and abs(step.place) < _FASTEST * seconds + _JUMP
        if is_sane and (len(samples) == 1 or _follows(step, self.motion, seconds)):
            pass
        elif is_sane and doubted and _follows(step, doubted, seconds):  # so that one was real too
            last = _placement(samples[-2]).then(doubted.step(samples[-1][0] - samples[-2][0]))
            samples[-1] = (samples[-1][0], last.place.real, last.place.imag, last.heading, 0.0, 0.0)
            del samples[:-2]
        else:
            step, self.doubted = self.motion.step(min(seconds, _SILENT)), claimed
            self.fault = "the odometry's pose jumps, and each jump is bridged at steady speed"
        tilt = samples[-1][4:]
        if self.doubted is None:
            share = -math.expm1(-abs(step.place) / _SLOPE_METRES)
            tilt = pose.pitch - self.slope[0], pose.roll - self.slope[1]
            self.slope = self.slope[0] + share * tilt[0], self.slope[1] + share * tilt[1]
        (place, heading), time = last.then(step), samples[-1][0] + seconds
        samples.append((time, place.real, place.imag, heading, *tilt))
        while samples[1][0] < time - _KEPT:
            del samples[0]
        self.newest = pose
        if not 0 <= time - self.measured_at < _MEASURED_EVERY or len(samples) < 4:
            self.motion, self.measured_at = self._measured_motion(), time

    def _measured_motion(self) -> Motion:
        """The median of three parts, so that one small jump does not bend the path."""
        end = self.samples[-1][0]
        span = min(max(_SPAN, _SPAN_METRES / (abs(self.motion.velocity) + 1e-9)), _LONGEST_SPAN)
        span = min(span, (end - self.samples[0][0]) / 3)
        places = [self.at(end - span * part) for part in (3, 2, 1, 0)]
        parts = [Motion.along(a.step_to(b), span) for a, b in pairwise(places)]
        return Motion(
            *(sorted(axis)[1] for axis in zip(*(vars(x).values() for x in parts), strict=True))
        )

    def is_live(self, now: float) -> bool:
        if self.newest is None or not self.samples or self.stuck_for > _SILENT:
            return False
        return -_KEPT < now - self.newest.arrival <= _SILENT

    def shares_clock(self, stamp: float, arrival: float) -> bool:
        pose = self.newest
        if pose is None or not (stamp and pose.stamp):
            return False
        return abs((stamp - arrival) - (pose.stamp - pose.arrival)) < _SAME_CLOCK

    def time_of_stamp(self, stamp: float) -> float:
        assert self.newest is not None
        return self.samples[-1][0] + stamp - self.newest.stamp

    def time_of_arrival(self, arrival: float) -> float:
        assert self.newest is not None
        return self.samples[-1][0] + arrival - self.newest.arrival

    def _between(self, time: float) -> Sample:
        samples = self.samples
        index = bisect(samples, (time,))
        if index in (0, len(samples)):
            return samples[min(index, len(samples) - 1)]
        before, after = samples[index - 1], samples[index]
        share = (time - before[0]) / (after[0] - before[0])
        return tuple(a + share * (b - a) for a, b in zip(before, after, strict=True))  # type: ignore

    def at(self, time: float) -> Placement:
        """Also a little before the first sample, or after the last."""
        sample = self._between(time)
        if abs(time - sample[0]) < 1e-9:
            return _placement(sample)
        return _placement(sample).then(self.motion.step(min(max(time - sample[0], -1.0), 1.0)))

    def tilt(self, time: float) -> tuple[float, float]:
        """Pitch and roll against the ground."""
        pitch, roll = (min(max(x, -_MOST_TILT), _MOST_TILT) for x in self._between(time)[4:])
        return pitch, roll

    def odometry_frame(self) -> Placement:
        """Where it now lies in the map's."""
        assert self.newest is not None
        return _placement(self.samples[-1]).then(_reported(self.newest).step_to(Placement()))

    def restart_at(self, robot: Placement) -> None:
        """The odometry is missing, and is to go on from here."""
        self.start = robot.place.real, robot.place.imag, robot.heading
        self.samples = []

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "PoseHistory":
        kinds = {"newest": Pose, "motion": Motion, "doubted": Motion}
        parts: dict[str, Any] = {
            name: state[name] and kind(**state[name]) for name, kind in kinds.items()
        }
        parts["samples"] = [tuple(map(float, sample)) for sample in state["samples"]]
        return cls(**state | parts)
