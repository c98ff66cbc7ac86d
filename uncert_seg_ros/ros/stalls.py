"""How long a frame may have waited, if the node was not running to take it.

A stamp alone cannot tell, since the camera's clock may be anywhere, and nor can DDS's time of
receipt: its threads stall with the process. A late heartbeat shows that there was a stall.
"""

import math
import time

_DRAIN_SECONDS = 0.3  # DDS hands over what it held
_LONG_STALL_SECONDS = 0.6  # Fast DDS may give the node's port up, and lose what was in it
_RESEND_SECONDS = 3.5  # and its writers then ask what is missing every 3 s
_EPOCH = time.time() - time.monotonic()


def steady_now() -> float:
    """Near the wall clock, but it never jumps and knows nothing of sim time."""
    return time.monotonic() + _EPOCH


class Stalls:
    def __init__(self, heartbeat_seconds: float) -> None:
        self._missed_beat = 2 * heartbeat_seconds
        self._last_beat, self._began, self._doubt_ends = math.inf, 0.0, -math.inf
        self._usual_lag = math.inf

    def beat(self, now: float) -> None:
        self._notice_stall(now)
        self._last_beat = now

    def _notice_stall(self, now: float) -> None:
        gap = now - self._last_beat
        if gap > self._missed_beat:
            if self._last_beat > self._doubt_ends:
                self._began = self._last_beat
            doubt = _RESEND_SECONDS if gap > _LONG_STALL_SECONDS else _DRAIN_SECONDS
            self._doubt_ends = max(self._doubt_ends, now + doubt)

    def since_stall_began(self, now: float) -> float:
        """0 unless a frame that comes now may be from a stall."""
        self._notice_stall(now)
        return now - self._began if now <= self._doubt_ends else 0.0

    def longest_wait(self, stamp: float, now: float) -> float:
        """A frame whose stamp lags our clock as much as it did before the stall has not waited."""
        stall, lag = self.since_stall_began(now), now - stamp
        if not stall:
            self._usual_lag = lag
        return min(stall, abs(lag - self._usual_lag))
