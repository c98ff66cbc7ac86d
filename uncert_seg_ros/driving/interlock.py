"""The gate's decision: how much of the planner's command may pass."""

import math
from collections.abc import Sequence

import numpy as np

from uncert_seg_ros.driving.camera_limits import CameraLimits, Limit
from uncert_seg_ros.driving.gate_settings import GateSettings as GateSettings
from uncert_seg_ros.driving.settings import DrivingSettings

_STALE_COMMAND = 0.5  # seconds after which a base may have stopped by itself
_FIRST_STEP = 0.05  # seconds of acceleration that the first command after a pause gets
_ANSWER_TIME = 0.05  # seconds for which a changed command may wait for its clearance
_LEAST_PERCENT, _PERCENT_STEP = 10, 5


def _share_under_way(sent: np.ndarray, asked: np.ndarray) -> float:
    """The share of `asked` that goes on with the motion `sent`."""
    part = np.s_[:3] if asked[:3].any() else np.s_[3:]
    size = math.hypot(*asked[part])
    return max(0.0, float(sent[part] @ (asked[part] / size))) / size


class Interlock:
    """A pure state machine that is handed time. A velocity is three linear and three angular.

    All that it sends is the planner's newest command times a share from 0 to 1. So the robot
    keeps to the planner's curve, and is never faster than the planner asks. Every speed here is
    that of the footprint's fastest point.
    """

    def __init__(self, settings: GateSettings, robot: DrivingSettings | None = None) -> None:
        self._settings, self._cameras = settings, CameraLimits(settings, robot or DrivingSettings())
        self.asked, self._asked_at = np.zeros(6), -math.inf  # with a yaw rate, never an angle
        self._sent, self._sent_at = np.zeros(6), -math.inf
        self._was_open, self._override_ends, self._unchecked_since = False, -math.inf, math.inf
        self._hold = "held since start-up" if settings.start_held else ""
        self._refusal, self._steering = "", 0.0

    def hear(self, camera: str, leaving: bool, now: float, shared: bool = False) -> None:
        """A `leaving_odd` flag is a limit too: no speed, or any."""
        self.hear_limit(camera, 0.0 if leaving else math.inf, now, shared)

    def hear_limit(self, camera: str, limit: Limit, now: float, shared: bool = False) -> None:
        self.is_open(now)  # a silence that ends now was a stop all the same
        self._cameras.hear(camera, limit, now, shared)
        self.is_open(now)

    hear_clearance = hear_limit

    def hear_status(self, camera: str, state: str, reason: str, now: float) -> None:
        """The verdict behind a flag or a limit, which tells an obstacle from a blind camera."""
        self._cameras.hear_status(camera, state, reason, now)

    def command(
        self, velocity: Sequence[float] | np.ndarray, now: float, age: float = 0.0
    ) -> np.ndarray | None:
        """What to send for the planner's command. One that is senseless or old asks for rest.

        None holds it back for its clearance; `tick` sends it afterwards.
        """
        asked, settings = np.array(velocity, float), self._settings
        self._refusal = ""
        if not math.hypot(*asked) < 1e9:  # which leaves room to square it
            self._refusal = "the command is NaN or infinite"
        elif settings.wheelbase and abs(asked[5]) >= math.pi / 2:
            self._refusal = "with wheelbase, angular.z must be a steering angle under 1.57 rad"
        elif 0 < settings.max_command_age < abs(age):
            self._refusal = (
                "the command's stamp is off by more than max_command_age: "
                "check the planner's clock and use_sim_time"
            )
        self.asked, self._asked_at = np.zeros(6) if self._refusal else asked, now
        if settings.wheelbase:
            self._steering = self.asked[5]
            self.asked[5] = self.asked[0] * math.tan(self._steering) / settings.wheelbase
        return None if self._awaits_clearance(now) else self._send(self._next(now), now)

    def tick(self, now: float) -> np.ndarray | None:
        """What to send between commands. None leaves the base, and its timeout, alone."""
        if self._awaits_clearance(now):
            return None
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
        is_barred = self._is_asking(now) and not self.speed_limit(now)
        return is_barred and self._crawl(self.asked, now) > 0

    def override_left(self, now: float) -> float:
        return max(0.0, self._override_ends - now)

    def objections(self, now: float) -> dict[str, str]:
        return self._cameras.objections(self._wanted(now), now)

    def is_open(self, now: float) -> bool:
        objections = self.objections(now)
        if objections and self._was_open and self._settings.latch:
            self._hold = f"held since {', '.join(objections)} objected"
        self._was_open = not objections and not self._hold
        return self._was_open

    def speed_limit(self, now: float) -> float:
        """In m/s, for the way that the planner wants to go, and without an override."""
        return self._cameras.limit(self._wanted(now), now) if self.is_open(now) else 0.0

    def planner_percent(self, now: float) -> float:
        """The limit for Nav2, as a percentage of `max_speed`.

        Nav2 takes 0 for no limit, and m/s even where they exceed its own top speed. At the least
        percentage it still asks for motions, so that it can find one that is clear.
        """
        percent = min(100.0, 100 * self.speed_limit(now) / self._cameras.max_speed)
        return float(max(_LEAST_PERCENT, round(percent, 3) // _PERCENT_STEP * _PERCENT_STEP))

    def refusal(self, now: float) -> str:
        """Why the planner's newest command is taken as zero, if no camera's objection says it."""
        if not self._is_asking(now):
            return ""
        if self._refusal or not (self.asked.any() and self.is_open(now)):
            return self._refusal
        if self._allowed_share(self.asked, now):
            return ""
        if now - self._unchecked_since < self._settings.timeout:
            return ""  # the answer is on its way
        return (
            "no camera has cleared this motion: its way is unseen, "
            "or a node's cmd_vel_in is not connected to the gate's ~/command"
        )

    def reason(self, now: float) -> str:
        causes = []
        for name, what in self.objections(now).items():
            why = self._cameras.status(name, now)[1]
            causes.append(f"{name} {what}" + f" ({why})" * bool(why))
        held = self._hold and f"{self._hold}, until ~/release"
        return "; ".join(filter(None, [*causes, held, self.refusal(now)]))

    def _is_asking(self, now: float) -> bool:
        return now - self._asked_at <= _STALE_COMMAND

    def _wanted(self, now: float) -> np.ndarray:
        """The planner's command, or else what a base without a timeout may still be doing."""
        return self.asked if self._is_asking(now) else self._sent

    def _awaits_clearance(self, now: float) -> bool:
        """A planner that steers is a moment ahead of the nodes. That must not jolt the robot."""
        cameras, wanted = self._cameras, self._wanted(now)
        allowed, limit = cameras.allowed(wanted, now), self.speed_limit(now)
        is_unchecked = not allowed or allowed < min(limit, cameras.pace(wanted))
        is_unchecked &= bool(wanted.any())
        self._unchecked_since = min(self._unchecked_since, now) if is_unchecked else math.inf
        is_under_way = allowed > 0 and 0 < cameras.pace(self._sent) <= limit + 1e-9
        return is_under_way and 0 <= now - self._unchecked_since < _ANSWER_TIME

    def _allowed_share(self, velocity: np.ndarray, now: float) -> float:
        allowed = self._cameras.allowed(velocity, now) if self.is_open(now) else 0.0
        allowed, pace = max(allowed, self._crawl(velocity, now)), self._cameras.pace(velocity)
        return allowed / pace if pace > allowed else float(allowed > 0 or not velocity.any())

    def _crawl(self, velocity: np.ndarray, now: float) -> float:
        """The pace that is allowed whatever the limit: by an override, or to get away."""
        settings = self._settings
        turns, backs = not velocity[:3].any(), velocity[0] < 0 and not settings.rear_cameras
        escapes = (
            settings.limit_speed
            and velocity.any()
            and (turns or backs)
            and not self._hold
            and self._cameras.may_escape(now)
        )
        return max(
            settings.override_speed if self.override_left(now) else 0.0,
            settings.escape_speed if escapes else 0.0,
        )

    def _next(self, now: float) -> np.ndarray:
        asked, settings, pace = self.asked, self._settings, self._cameras.pace
        if not (self._is_asking(now) and pace(asked) > 1e-9):
            return np.zeros(6)
        sent, elapsed = self._sent, now - self._sent_at
        if elapsed > _STALE_COMMAND:  # a ramp must not move a base that has stopped by itself
            sent, elapsed = np.zeros(6), _FIRST_STEP
        share = self._allowed_share(asked, now)
        under_way = min(pace(sent) / pace(asked), _share_under_way(sent, asked))
        if settings.max_acceleration:
            share = min(share, under_way + settings.max_acceleration * elapsed / pace(asked))
        if settings.max_deceleration:
            # Never softer than the limit counts on.
            braking = max(settings.max_deceleration, self._cameras.braking)
            share = max(share, min(1.0, under_way - braking * elapsed / pace(asked)))
        return asked * share + 0.0  # without -0.0

    def _send(self, velocity: np.ndarray, now: float) -> np.ndarray:
        self._sent, self._sent_at = velocity, now
        if self._settings.wheelbase and self._is_asking(now):  # the wheels keep the curve
            return np.append(velocity[:5], self._steering)
        return velocity
