"""The gate's decision: which cameras object to driving, and how the robot comes to rest."""

import math
from dataclasses import dataclass

import numpy as np

from uncert_seg_ros.settings import NODE_NAME, Settings, setting

_STALE_COMMAND = 0.5  # seconds


@dataclass(frozen=True)
class GateSettings(Settings):
    stamped: bool = setting(False, "Take and send TwistStamped.")
    cameras: tuple[str, ...] = setting((), "Namespaces of the nodes to watch; empty: leaving_odd.")
    timeout: float = setting(0.4, "Seconds for which a verdict is fresh.", (0.15, 10.0))
    max_deceleration: float = setting(0.0, "In m/s² and rad/s²; 0 stops at once.", (0.0, 100.0))
    latch: bool = setting(False, "Hold a stop until ~/release is called.")

    def topics(self) -> dict[str, str]:
        named = {name: f"{name}/{NODE_NAME}/leaving_odd" for name in self.cameras}
        return named or {"camera": "leaving_odd"}


class Interlock:
    """A pure state machine that is handed time. A velocity is three linear and three angular."""

    def __init__(self, settings: GateSettings) -> None:
        self._settings = settings
        self._verdicts = dict.fromkeys(settings.topics(), (True, -math.inf))
        self._velocity, self._sent_at = np.zeros(6), -math.inf
        self._was_open = False
        self.held_by = ""

    def objections(self, now: float) -> dict[str, str]:
        found = {}
        for name, (leaving, heard) in self._verdicts.items():
            if now - heard > self._settings.timeout:
                found[name] = "is silent"
            elif leaving:
                found[name] = "is not in its ODD"
        return found

    def hear(self, camera: str, leaving: bool, now: float) -> None:
        self.is_open(now)  # a silence that ends now was a stop all the same
        self._verdicts[camera] = leaving, now
        self.is_open(now)

    def is_open(self, now: float) -> bool:
        objections = self.objections(now)
        if objections and self._was_open and self._settings.latch:
            self.held_by = ", ".join(objections)
        self._was_open = not objections and not self.held_by
        return self._was_open

    def reason(self, now: float) -> str:
        causes = [f"{name} {what}" for name, what in self.objections(now).items()]
        held = [f"held since {self.held_by} objected, until ~/release"] * bool(self.held_by)
        return "; ".join(causes + held)

    def release(self, now: float) -> bool:
        """Refused while a camera still objects."""
        if not self.objections(now):
            self.held_by = ""
        return self.is_open(now)

    def passed(self, velocity: np.ndarray, now: float) -> None:
        self._velocity, self._sent_at = velocity, now

    def braked(self, now: float) -> np.ndarray:
        """The next velocity on the way to rest. Its direction is kept, and so is the curve."""
        fastest = float(np.linalg.norm(self._velocity.reshape(2, 3), axis=1).max())
        limit, elapsed = self._settings.max_deceleration, now - self._sent_at
        # After a pause the base may have stopped by itself, and a ramp would move it again.
        if not limit or elapsed > _STALE_COMMAND or not 0 < fastest < math.inf:
            self.passed(np.zeros(6), now)
        else:
            self.passed(self._velocity * max(0, 1 - limit * elapsed / fastest), now)
        return self._velocity
