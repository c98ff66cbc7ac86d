"""The gate's decision: how much of the planner's command may pass."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.settings import NODE_NAME, Settings, setting

_STALE_COMMAND = 0.5  # seconds after which a base may have stopped by itself
_FIRST_STEP = 0.05  # seconds of acceleration that the first command after a pause gets
_STOPS = {  # why a camera stops the robot, by its state
    "": "says stop",
    "in_odd": "allows no speed",
    "unknown": "has no verdict",
    "leaving_odd": "is not in its ODD",
    "out_of_odd": "is not in its ODD",
}


@dataclass(frozen=True)
class GateSettings(Settings):
    stamped: bool = setting(False, "Take and send TwistStamped.")
    cameras: tuple[str, ...] = setting((), "Namespaces of the nodes to watch; empty: leaving_odd.")
    timeout: float = setting(0.4, "Seconds for which a verdict is fresh.", (0.15, 10.0))
    max_deceleration: float = setting(0.0, "In m/s² and rad/s²; 0 stops at once.", (0.0, 100.0))
    latch: bool = setting(False, "Hold a stop until ~/release is called.")
    limit_speed: bool = setting(False, "Follow speed_limit in place of leaving_odd.")
    rear_cameras: tuple[str, ...] = setting((), "Those of cameras whose limit is for reversing.")
    escape_speed: float = setting(0.0, "For backing or turning from an obstacle.", (0.0, 10.0))
    max_acceleration: float = setting(0.0, "In m/s² and rad/s²; 0 is no limit.", (0.0, 100.0))
    start_held: bool = setting(False, "Stay stopped after start-up until ~/release is called.")
    override_speed: float = setting(0.3, "m/s and rad/s under ~/override; 0: off.", (0.0, 10.0))
    override_seconds: float = setting(10.0, "How long one ~/override lasts.", (0.1, 600.0))
    max_command_age: float = setting(0.5, "Of a stamped command; 0 takes any.", (0.0, 60.0))

    def __post_init__(self) -> None:
        super().__post_init__()
        # A parameter file may share the node's form of it, front=/front/image_raw.
        object.__setattr__(self, "cameras", tuple(x.split("=")[0].strip() for x in self.cameras))
        if strange := [name for name in self.rear_cameras if name not in self.cameras]:
            raise InputError(f"rear_cameras names '{strange[0]}', which is not among cameras")

    def topics(self) -> dict[str, str]:
        """The topic that is followed, by camera."""
        topic = "speed_limit" if self.limit_speed else "leaving_odd"
        return {name: f"{name}/{NODE_NAME}/{topic}" for name in self.cameras} or {"camera": topic}


def _pace(velocity: np.ndarray) -> float:
    """The larger of the speed and the rate of turn."""
    return max(math.hypot(*velocity[:3]), math.hypot(*velocity[3:]))


def _share_under_way(sent: np.ndarray, asked: np.ndarray, gain: float = 0.0) -> float:
    """The share of `asked` that goes on with the motion `sent`, or is `gain` faster."""
    part = np.s_[:3] if asked[:3].any() else np.s_[3:]
    size = math.hypot(*asked[part])
    return (max(0.0, float(sent[part] @ (asked[part] / size))) + gain) / size


class Interlock:
    """A pure state machine that is handed time. A velocity is three linear and three angular.

    All that it sends is the planner's newest command times a share from 0 to 1. So the robot
    keeps to the planner's curve, and is never faster than the planner asks.
    """

    def __init__(self, settings: GateSettings) -> None:
        self._settings = settings
        self._heard: dict[str, list[tuple[float, float]]] = {n: [] for n in settings.topics()}
        self._statuses: dict[str, tuple[float, str, str]] = {}
        self._asked, self._asked_at = np.zeros(6), -math.inf
        self._sent, self._sent_at = np.zeros(6), -math.inf
        self._was_open, self._override_ends = False, -math.inf
        self._hold = "held since start-up" if settings.start_held else ""
        self._refusal = ""

    def hear(self, camera: str, leaving: bool, now: float, shared: bool = False) -> None:
        """A `leaving_odd` flag is a limit too: no speed, or any."""
        self.hear_limit(camera, 0.0 if leaving else math.inf, now, shared)

    def hear_limit(self, camera: str, limit: float, now: float, shared: bool = False) -> None:
        """On a topic that is `shared` by several publishers, the lowest fresh limit counts."""
        self.is_open(now)  # a silence that ends now was a stop all the same
        others = self._fresh(camera, now) if shared else []
        self._heard[camera] = [*others, (now, limit if limit > 0 else 0.0)]  # NaN stops too
        self.is_open(now)

    def hear_status(self, camera: str, state: str, reason: str, now: float) -> None:
        """The verdict behind a flag or a limit, which tells an obstacle from a blind camera."""
        self._statuses[camera] = now, state, reason

    def command(
        self, velocity: Sequence[float] | np.ndarray, now: float, age: float = 0.0
    ) -> np.ndarray:
        """What to send for the planner's command. One that is senseless or old asks for rest."""
        asked, oldest = np.array(velocity, float), self._settings.max_command_age
        self._refusal = ""
        if not math.isfinite(math.hypot(*asked)):
            self._refusal = "the command is NaN or infinite"
        elif oldest and abs(age) > oldest:
            self._refusal = (
                "the command's stamp is off by more than max_command_age: "
                "check the planner's clock and use_sim_time"
            )
        self._asked, self._asked_at = np.zeros(6) if self._refusal else asked, now
        return self._send(self._next(now), now)

    def tick(self, now: float) -> np.ndarray | None:
        """What to send between commands. None leaves the base, and its timeout, alone."""
        velocity = self._next(now)
        if self._is_asking(now):
            is_due = not np.array_equal(velocity, self._sent)
        else:
            is_due = self._allowed_share(self._sent, now) < 1 - 1e-9
        is_stopped = not (self.is_open(now) or self.override_left(now) or self.is_escaping(now))
        return self._send(velocity, now) if is_due or is_stopped else None

    def release(self, now: float) -> bool:
        """Refused while a camera still objects."""
        if not self.objections(now):
            self._hold = ""
        return self.is_open(now)

    def override(self, now: float) -> bool:
        """Allows `override_speed` for `override_seconds`, whatever the cameras say."""
        if self._settings.override_speed:
            self._override_ends = now + self._settings.override_seconds
        return bool(self._settings.override_speed)

    def is_escaping(self, now: float) -> bool:
        return self._is_asking(now) and not self.is_open(now) and self._crawl(self._asked, now) > 0

    def override_left(self, now: float) -> float:
        return max(0.0, self._override_ends - now)

    def objections(self, now: float) -> dict[str, str]:
        return {
            name: "is silent" if limit is None else _STOPS[self._status(name, now)[0]]
            for name, limit in self._limits(now).items()
            if not limit
        }

    def is_open(self, now: float) -> bool:
        objections = self.objections(now)
        if objections and self._was_open and self._settings.latch:
            self._hold = f"held since {', '.join(objections)} objected"
        self._was_open = not objections and not self._hold
        return self._was_open

    def speed_limit(self, now: float) -> float:
        """In m/s, for the direction that the planner last asked for, and without an override."""
        return min(x or 0.0 for x in self._limits(now).values()) if self.is_open(now) else 0.0

    def refusal(self, now: float) -> str:
        """Why the planner's newest command was taken as zero, if it was."""
        return self._refusal if self._is_asking(now) else ""

    def reason(self, now: float) -> str:
        causes = []
        for name, what in self.objections(now).items():
            state, why = self._status(name, now)
            causes.append(f"{name} {what}" + f" ({why})" * bool(why and state != "in_odd"))
        held = self._hold and f"{self._hold}, until ~/release"
        return "; ".join(filter(None, [*causes, held, self.refusal(now)]))

    def _status(self, camera: str, now: float) -> tuple[str, str]:
        heard, state, reason = self._statuses.get(camera, (-math.inf, "", ""))
        is_known = now - heard <= self._settings.timeout and state in _STOPS
        return (state, reason) if is_known else ("", "")

    def _fresh(self, camera: str, now: float) -> list[tuple[float, float]]:
        """When each limit was heard, and the limit."""
        return [entry for entry in self._heard[camera] if now - entry[0] <= self._settings.timeout]

    def _limits(self, now: float) -> dict[str, float | None]:
        """Of the cameras that look where the robot is to go, and None for any that is silent."""
        settings, reversing = self._settings, bool(self._asked[0] < 0)
        limits = {n: min((x for _, x in self._fresh(n, now)), default=None) for n in self._heard}
        facing = [name for name in limits if (name in settings.rear_cameras) == reversing]
        if not (settings.limit_speed and facing):
            return limits
        return {name: x for name, x in limits.items() if x is None or name in facing}

    def _is_asking(self, now: float) -> bool:
        return now - self._asked_at <= _STALE_COMMAND

    def _allowed_share(self, velocity: np.ndarray, now: float) -> float:
        if not velocity.any():
            return 1.0
        limit, speed = self.speed_limit(now), math.hypot(*velocity[:3])
        share = limit / speed if speed > limit else float(limit > 0)
        return min(1.0, max(share, self._crawl(velocity, now) / _pace(velocity)))

    def _crawl(self, velocity: np.ndarray, now: float) -> float:
        """The pace that is allowed whatever the limit: by an override, or to get away."""
        settings = self._settings
        turns, backs = not velocity[:3].any(), velocity[0] < 0 and not settings.rear_cameras
        escapes = (
            settings.limit_speed
            and velocity.any()
            and (turns or backs)
            and not self._hold
            and all(
                self._fresh(n, now) and self._status(n, now)[0] == "in_odd" for n in self._heard
            )
        )
        return max(
            settings.override_speed if self.override_left(now) else 0.0,
            settings.escape_speed if escapes else 0.0,
        )

    def _next(self, now: float) -> np.ndarray:
        asked, settings = self._asked, self._settings
        if not (self._is_asking(now) and asked.any()):
            return np.zeros(6)
        sent, elapsed = self._sent, now - self._sent_at
        if elapsed > _STALE_COMMAND:  # a ramp must not move a base that has stopped by itself
            sent, elapsed = np.zeros(6), _FIRST_STEP
        share = self._allowed_share(asked, now)
        if settings.max_acceleration:
            gain = settings.max_acceleration * elapsed
            fastest = (_pace(sent) + gain) / _pace(asked)
            share = min(share, fastest, _share_under_way(sent, asked, gain))
        if settings.max_deceleration:
            braked = (_pace(sent) - settings.max_deceleration * elapsed) / _pace(asked)
            share = max(share, min(1.0, braked, _share_under_way(sent, asked)))
        return asked * share + 0.0  # without -0.0

    def _send(self, velocity: np.ndarray, now: float) -> np.ndarray:
        self._sent, self._sent_at = velocity, now
        return velocity
