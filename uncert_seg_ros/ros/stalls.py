"""When a frame may really have come, if the node was not running to take it.

Stamps cannot tell, since the camera's clock may be anywhere, and DDS's time of receipt cannot
either: its threads stall with the process. A late heartbeat can.
"""

from collections import deque

_BEATS_TO_DRAIN = 3  # DDS hands over what it held for a moment after the stall ends


class Stalls:
    def __init__(self, heartbeat_seconds: float) -> None:
        self._missed_beat = 2 * heartbeat_seconds
        self._beats: deque[float] = deque(maxlen=_BEATS_TO_DRAIN + 1)

    def beat(self, now: float) -> None:
        self._beats.append(now)

    def longest_wait(self, now: float) -> float:
        """The seconds that a frame taken now may have waited. It is 0 while the beat is regular."""
        beats = list(self._beats)
        for before, after in zip(beats, [*beats[1:], now], strict=False):
            if after - before > self._missed_beat:
                return now - before
        return 0.0
