"""Statuses go out in the order in which they were reached, on a thread that holds no lock."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.ros.handover import Worker, steady_now
from uncert_seg_ros.ros.health import CauseLog
from uncert_seg_ros.ros.publishers import Publishers

_LONGEST_WAIT = 0.3  # seconds; DDS can block for one, and an old all-clear is then no news


@dataclass(frozen=True)
class Announcement:
    status: OddStatus
    header: Any = None
    heartbeat: bool = False
    diagnostics: dict[str, str] | None = None
    made: float = field(default_factory=steady_now)


def start_announcer(publishers: Publishers, log: CauseLog) -> Worker[Announcement]:
    def announce(announcements: Iterator[Announcement]) -> None:
        for item in announcements:
            if item.status.state != "in_odd" or steady_now() - item.made <= _LONGEST_WAIT:
                publishers.status(item.status, item.header, item.heartbeat)
                log.status(item.status)
                if item.diagnostics is not None:
                    publishers.diagnostics(item.status, item.diagnostics)

    announcer = Worker("status", 64, announce)
    announcer.start()
    return announcer
