"""What the gate's cameras allow for one motion, taken together."""

import math

import numpy as np

from uncert_seg_ros.driving.clearance import Clearance
from uncert_seg_ros.driving.gate_settings import GateSettings
from uncert_seg_ros.driving.settings import DrivingSettings
from uncert_seg_ros.odd.status import ALARMS

Limit = Clearance | float  # a bare number is for driving where its camera looks
Planar = tuple[float, float, float]
_NO_SAY = 0.0, math.inf  # vouches for no speed, and forbids none
_STOPS = {  # why a camera stops the robot, by its state
    "": "says stop",
    "in_odd": "allows no speed",
    "unknown": "has no verdict",
    "leaving_odd": "is not in its ODD",
    "out_of_odd": "is not in its ODD",
}


def _planar(velocity: np.ndarray) -> Planar:
    """Forward, left and turn. A robot at rest is taken to want to drive straight ahead."""
    forward, left, _, _, _, turn = velocity.tolist()
    return (forward, left, turn) if velocity.any() else (1.0, 0.0, 0.0)


def _joint(said: list[list[tuple[float, float]]]) -> float:
    """The most that any camera vouches for, and no more than each tolerates."""
    if not all(said):
        return 0.0
    vouched = max(min(seen for seen, _ in limits) for limits in said)
    return min(vouched, *(tolerated for limits in said for _, tolerated in limits))


class CameraLimits:
    """One camera must have seen the way, and none may know of anything on it.

    `robot` counts until a clearance describes the robot.
    """

    def __init__(self, settings: GateSettings, robot: DrivingSettings) -> None:
        self._settings, self._stop = settings, Clearance.none(robot)
        self._heard: dict[str, list[tuple[float, Limit]]] = {n: [] for n in settings.topics()}
        self._statuses: dict[str, tuple[float, str, str]] = {}
        self._robots: dict[str, Clearance] = {}

    def hear(self, camera: str, limit: Limit, now: float, shared: bool) -> None:
        """On a topic that is `shared` by several publishers, the lowest fresh limit counts."""
        if not isinstance(limit, Clearance):
            limit = limit if limit > 0 else 0.0  # NaN stops too
        elif limit.is_sound:
            self._robots[camera] = limit
        else:
            limit = self._stop
        self._heard[camera] = [*(self._fresh(camera, now) if shared else ()), (now, limit)]

    def hear_status(self, camera: str, state: str, reason: str, now: float) -> None:
        self._statuses[camera] = now, state, reason

    def status(self, camera: str, now: float) -> tuple[str, str]:
        heard, state, reason = self._statuses.get(camera, (-math.inf, "", ""))
        is_known = now - heard <= self._settings.timeout and state in _STOPS
        return (state, reason) if is_known else ("", "")

    @property
    def braking(self) -> float:
        """The deceleration that the clearances count on; 0 without any."""
        return max((robot.braking for robot in self._robots.values()), default=0.0)

    @property
    def max_speed(self) -> float:
        return max(robot.max_speed for robot in self._robots.values() or [self._stop])

    def pace(self, velocity: np.ndarray) -> float:
        """The speed of the footprint's fastest point. Motion out of the plane adds to it."""
        forward, left, *others, turn = velocity.tolist()
        robots = self._robots.values() or [self._stop]
        return max(x.fastest_point((forward, left, turn)) for x in robots) + math.hypot(*others)

    def may_escape(self, now: float) -> bool:
        """Whether every camera is sound, and none checks motions itself."""
        return not self._robots and all(
            self._fresh(name, now) and self.status(name, now)[0] == "in_odd" for name in self._heard
        )

    def objections(self, velocity: np.ndarray, now: float) -> dict[str, str]:
        return {
            name: _STOPS[self.status(name, now)[0]] if limits else "is silent"
            for name, limits in self._said(velocity, now).items()
            if not (limits and all(tolerated for _, tolerated in limits))
        }

    def limit(self, velocity: np.ndarray, now: float) -> float:
        """As the cameras gave it for driving this way."""
        return _joint(list(self._said(velocity, now).values()))

    def allowed(self, velocity: np.ndarray, now: float) -> float:
        """The limit for exactly this velocity: lower if another was checked."""
        motion = _planar(velocity)

        def left(camera: str, limit: Limit) -> tuple[float, float]:
            if not isinstance(limit, Clearance) or self._is_excused(camera, motion, now):
                return self._speeds(camera, limit, motion, now)
            return limit.allows(motion)

        strict = [[left(name, x) for x in self._limits(name, now)] for name in self._heard]
        return min(self.limit(velocity, now), _joint(strict))

    def _fresh(self, camera: str, now: float) -> list[tuple[float, Limit]]:
        return [entry for entry in self._heard[camera] if now - entry[0] <= self._settings.timeout]

    def _limits(self, camera: str, now: float) -> list[Limit]:
        fresh = self._fresh(camera, now)
        return [x.aged(now - heard) if isinstance(x, Clearance) else x for heard, x in fresh]

    def _said(self, velocity: np.ndarray, now: float) -> dict[str, list[tuple[float, float]]]:
        motion = _planar(velocity)
        return {
            name: [self._speeds(name, limit, motion, now) for limit in self._limits(name, now)]
            for name in self._heard
        }

    def _speeds(self, camera: str, limit: Limit, motion: Planar, now: float) -> tuple[float, float]:
        """The speed that this camera vouches for, and the one that it tolerates."""
        state, _ = self.status(camera, now)
        if not isinstance(limit, Clearance) and not self._settings.limit_speed:
            return limit, limit
        if state == "unknown":
            return 0.0, 0.0
        if not isinstance(limit, Clearance):
            return (limit, limit) if self._along(camera, motion) >= abs(motion[1]) else _NO_SAY
        is_about_it = limit.is_about(motion) or state in ALARMS
        if self._is_excused(camera, motion, now) or not is_about_it:
            return _NO_SAY
        return limit.limit, limit.limit_past_unseen

    def _along(self, camera: str, motion: Planar) -> float:
        return -motion[0] if camera in self._settings.rear_cameras else motion[0]

    def _is_excused(self, camera: str, motion: Planar, now: float) -> bool:
        """Glare in a camera does not stop a robot that drives away from it, under another."""
        looks_away = -self._along(camera, motion) > abs(motion[1])
        has_both = 0 < len(self._settings.rear_cameras) < len(self._heard)
        return looks_away and has_both and self.status(camera, now)[0] in ALARMS
