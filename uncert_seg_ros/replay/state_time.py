"""How long a live node would have spent in each state, given the frames' verdicts."""

import math

from uncert_seg_ros.odd.status import STATES
from uncert_seg_ros.replay.frame_rows import FrameRow


class StateTime:
    """A verdict and its speed limit hold until the next frame, or until the camera's timeout."""

    def __init__(self, camera_timeout: float) -> None:
        self._timeout, self._seconds = camera_timeout, dict.fromkeys(map(str, STATES), 0.0)
        self._last: FrameRow | None = None
        self._held = self._start_up = self._metres = self._speed = 0.0
        self._starting, self._has_speed = True, False

    def add(self, row: FrameRow) -> None:
        if last := self._last:
            gap = row.time - last.time
            self._held = min(gap, self._timeout)
            self._seconds[last.state] += self._held
            self._seconds["unknown"] += gap - self._held
            self._start_up += self._held * self._starting
            self._metres += self._held * self._speed
        self._last = row
        self._starting &= row.is_settling
        self._speed = 0.0 if math.isnan(row.speed_limit) else row.speed_limit
        self._has_speed |= not math.isnan(row.speed_limit)

    def figures(self) -> dict[str, float]:
        assert self._last
        stopped = sum(self._seconds.values()) - self._seconds["in_odd"] - self._start_up
        # The last frame holds as long as the one before it, and a lone one for all the time.
        last, seconds = self._held or 1e-9, dict(self._seconds)
        seconds[self._last.state] += last
        total = sum(seconds.values())
        figures = {f"{state}_share": value / total for state, value in seconds.items()}
        figures["stopped_seconds"] = max(0.0, stopped)
        if self._has_speed:
            figures["mean_speed_limit"] = (self._metres + last * self._speed) / total
        return {name: round(value, 6) for name, value in figures.items()}
