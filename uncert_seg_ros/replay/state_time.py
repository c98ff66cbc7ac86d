"""How long a live node would have spent in each state, given the frames' verdicts."""

import math

from uncert_seg_ros.odd.status import STATES


def is_settling(state: str, reason: str) -> bool:
    return state == "unknown" and reason.startswith("settling")


class StateTime:
    """A verdict and its speed limit hold until the next frame, or until the camera's timeout."""

    def __init__(self, camera_timeout: float) -> None:
        self._timeout, self._seconds = camera_timeout, dict.fromkeys(map(str, STATES), 0.0)
        self._time = self._held = self._start_up = self._metres = 0.0
        self._state, self._speed = "unknown", 0.0
        self._starting, self._has_speed = True, False

    def add(self, time: float, state: str, reason: str, speed_limit: float = math.nan) -> None:
        gap = time - self._time
        self._held = min(gap, self._timeout)
        self._seconds[self._state] += self._held
        self._seconds["unknown"] += gap - self._held
        self._start_up += self._held * self._starting
        self._metres += self._held * self._speed
        self._time, self._state = time, state
        self._starting &= is_settling(state, reason)
        self._speed = 0.0 if math.isnan(speed_limit) else speed_limit
        self._has_speed |= not math.isnan(speed_limit)

    def figures(self) -> dict[str, float]:
        stopped = self._time - self._seconds["in_odd"] - self._start_up
        # The last frame holds as long as the one before it, and a lone one for all the time.
        last = self._held or 1e-9
        seconds = self._seconds | {self._state: self._seconds[self._state] + last}
        total = sum(seconds.values())
        figures = {f"{state}_share": value / total for state, value in seconds.items()}
        figures["stopped_seconds"] = max(0.0, stopped)
        if self._has_speed:
            figures["mean_speed_limit"] = (self._metres + last * self._speed) / total
        return {name: round(value, 6) for name, value in figures.items()}
