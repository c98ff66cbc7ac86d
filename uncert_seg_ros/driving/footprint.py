"""The robot's outline, and where a motion sweeps it. Points are x + iy in the robot's frame."""

import cmath
import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from uncert_seg_ros.driving.settings import DrivingSettings
from uncert_seg_ros.geometry.mount import Mount
from uncert_seg_ros.geometry.pose import Placement

_STRAIGHT = 1e-6  # rad/m; a line is swept as a circle of this curvature
_ALONG = np.linspace(0, 1, 24) ** 1.5
_OUTWARDS = np.array([1, -1, 1j, -1j])  # from the front, the rear, the left and the right


@dataclass(frozen=True)
class Motion:
    forward: float = 0.0  # m/s
    left: float = 0.0
    turn: float = 0.0  # rad/s

    @classmethod
    def of(cls, twist: Any) -> "Motion":
        return cls(float(twist.linear.x), float(twist.linear.y), float(twist.angular.z))

    @classmethod
    def along(cls, step: Placement, seconds: float) -> "Motion":
        """The steady motion that makes this step."""
        half = step.heading / 2
        arc = step.place * cmath.exp(-1j * half) * (half / math.sin(half) if half else 1)
        return cls(arc.real / seconds, arc.imag / seconds, step.heading / seconds)

    @property
    def velocity(self) -> complex:
        return complex(self.forward, self.left)

    def times(self, factor: float) -> "Motion":
        return Motion(self.forward * factor, self.left * factor, self.turn * factor)

    def step(self, seconds: float) -> Placement:
        half = self.turn * seconds / 2
        chord = cmath.exp(1j * half) * (math.sin(half) / half if half else 1)
        return Placement(self.velocity * seconds * chord, 2 * half)

    def carry(self, points: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Times × points: where points of the robot will be."""
        half = self.turn * seconds / 2
        turned = np.exp(1j * half)
        chords = turned.imag * (2 / self.turn) if abs(self.turn) > 1e-12 else seconds
        places = self.velocity * chords * turned
        return np.asarray(places[:, None] + (turned**2)[:, None] * points)


@dataclass(frozen=True)
class Footprint:
    """A rectangle, in metres from the origin of the robot's frame."""

    front: float
    rear: float
    width: float

    @classmethod
    def of(cls, settings: DrivingSettings, mount: Mount | None) -> "Footprint":
        """Without a mount from /tf_static, the origin is under the camera."""
        half = settings.robot_width / 2
        facing, other = settings.robot_front, settings.robot_rear or half
        looks_back = settings.rear_camera if mount is None else math.cos(mount.yaw) < -0.5
        if mount is not None:
            facing = max(facing + mount.position[0] * (-1 if looks_back else 1), 0.0)
        front, rear = (other, facing) if looks_back else (facing, other)
        return cls(front, rear, settings.robot_width)

    @cached_property
    def _sides(self) -> np.ndarray:
        return np.array([self.front, self.rear, self.width / 2, self.width / 2])

    def grown(self, margin: float) -> "Footprint":
        return Footprint(self.front + margin, self.rear + margin, self.width + 2 * margin)

    def corners(self, margin: float = 0.0) -> np.ndarray:
        front, rear, half = self.front + margin, self.rear + margin, 1j * (self.width / 2 + margin)
        return np.array([front + half, half - rear, -half - rear, front - half])

    def fastest_point(self, motion: Motion) -> float:
        """Its speed, in m/s."""
        return float(np.abs(motion.velocity + 1j * motion.turn * self.corners()).max())

    def depths(self, points: np.ndarray) -> np.ndarray:
        """Points × 4: how far each lies inside each side."""
        return np.asarray(self._sides - (points[:, None] * _OUTWARDS.conj()).real)

    def swept(self, motion: Motion, metres: float) -> np.ndarray:
        """The polygon that its leading side covers, for a motion that is not on the spot."""
        if not metres:
            return np.zeros(0, complex)
        motion, corners = motion.times(1 / abs(motion.velocity)), self.corners()
        metres = min(metres, math.pi / max(abs(motion.turn), 1e-9))
        corners = corners[np.argsort(-(corners / motion.velocity).real)[:2]]
        sides = motion.carry(corners, metres * _ALONG)
        return np.concatenate([sides[:, 0], sides[::-1, 1]])

    def leading_edge(self, motion: Motion, spacing: float) -> np.ndarray:
        """Points just inside the outline, where the motion takes it onto new ground."""
        points, turns = _outline(self, spacing)
        velocity = motion.velocity + 1j * motion.turn * points
        return np.asarray(points[(velocity * turns).real > 0.3 * np.abs(velocity)])

    def contact(self, points: np.ndarray, motion: Motion) -> np.ndarray:
        """Seconds until the outline meets each point; infinite if not within half a turn.

        A point that is inside already is met at once, if the motion takes it deeper.
        """
        least = _STRAIGHT * abs(motion.velocity)
        turn = motion.turn if abs(motion.turn) > least else least
        centre = 1j * motion.velocity / turn  # each point circles it, as the robot sees it
        seconds, radii = np.full(len(points), np.inf), np.abs(points - centre)
        beside = np.maximum(-self.depths(np.array([centre]))[0], 0)
        is_swept = (radii >= math.hypot(*beside)) & (radii <= np.abs(self.corners() - centre).max())
        if not is_swept.any():
            return seconds
        points, radii = points[is_swept], radii[is_swept, None]

        # Of the two places where a circle cuts a side's line, it goes inwards at one.
        centres = centre * _OUTWARDS.conj()
        gaps = self._sides - centres.real
        squares = radii**2 - gaps**2
        across = centres.imag - math.copysign(1, turn) * np.sqrt(np.maximum(squares, 0))
        meetings = (self._sides + 1j * across) * _OUTWARDS
        is_met = (squares >= 0) & (np.abs(meetings.imag) <= self.width / 2 + 1e-6)
        is_met &= (meetings.real <= self.front + 1e-6) & (meetings.real >= -self.rear - 1e-6)
        times = np.angle((points[:, None] - centre) * (meetings - centre).conj()) / turn
        found = np.where(is_met & (times >= 0), times, np.inf).min(axis=1)

        depths = self.depths(points)
        velocity = motion.velocity + 1j * motion.turn * points
        deeper = (velocity * _OUTWARDS.conj()[depths.argmin(axis=1)]).real > 0.02 * np.abs(velocity)
        seconds[is_swept] = np.where((depths.min(axis=1) >= 0) & deeper, 0.0, found)
        return seconds


@lru_cache(maxsize=8)
def _outline(footprint: Footprint, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """Points along each side, and the turn that makes a velocity out of that side real."""
    corners = footprint.corners(-min(spacing / 2, footprint.width / 4))
    ends = zip(corners, np.roll(corners, -1), strict=True)
    sides = [np.linspace(a, b, int(abs(b - a) / spacing) + 2) for a, b in ends]
    return np.concatenate(sides), np.repeat([-1j, -1, 1j, 1], [len(side) for side in sides])
