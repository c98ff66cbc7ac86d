"""The counters behind /diagnostics, and a log that names each cause once."""

import re
import threading
import time

from rclpy.impl.rcutils_logger import RcutilsLogger

from uncert_seg_ros.odd.status import OddStatus

_MAX_CAUSES = 200
_FORGET_SECONDS = 60.0


class Counters:
    def __init__(self) -> None:
        names = ("received", "processed", "dropped", "unreadable", "failed")
        self._frames, self._lock = dict.fromkeys(names, 0), threading.Lock()
        self.last_fault = ""
        self._latencies: list[float] = []
        self._since = time.monotonic()

    def count(self, what: str) -> None:
        with self._lock:
            self._frames[what] += 1

    def processed(self, latency: float) -> None:
        self.count("processed")
        self._latencies.append(latency)

    def report(self) -> dict[str, str]:
        """Rate and latency are since the last report; the counts are since the start."""
        latencies, seconds = self._latencies, time.monotonic() - self._since
        self._latencies, self._since = [], time.monotonic()
        mean = sum(latencies) / len(latencies) if latencies else float("nan")
        return {
            "rate_hz": f"{len(latencies) / seconds:.1f}",
            "latency_ms": f"{1000 * mean:.1f}",
            **{f"frames_{name}": str(count) for name, count in self._frames.items()},
            "last_fault": self.last_fault,
        }


class CauseLog:
    """A cause is named again only after it has stayed away for a minute."""

    def __init__(self, logger: RcutilsLogger) -> None:
        self._logger, self._state = logger, ""
        self._seen: dict[str, float] = {}
        self._lock = threading.Lock()

    def _is_new(self, cause: str) -> bool:
        kind, now = re.sub(r"[\d.]+", "", cause), time.monotonic()
        with self._lock:
            last = self._seen.pop(kind, None)
            self._seen[kind] = now
            if len(self._seen) > _MAX_CAUSES:
                del self._seen[next(iter(self._seen))]
        return last is None or now - last > _FORGET_SECONDS

    def fault(self, cause: str) -> None:
        if self._is_new(cause):
            self._logger.warning(cause)

    def status(self, status: OddStatus) -> None:
        changed, self._state = status.state != self._state, status.state
        if status.state == "unknown":
            self.fault(f"unknown: {status.reason}")
        elif changed and status.state == "in_odd":
            self._logger.info(f"in_odd: {status.reason}")
        elif changed:
            self._logger.warning(f"{status.state}: {status.reason}")
