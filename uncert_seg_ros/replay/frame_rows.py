"""What a drive's times and stops are counted from: the same, live or read from frames.csv."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path

from uncert_seg_ros.odd.status import STATES
from uncert_seg_ros.pipeline.outcome import Outcome

STOPPED_UNDER = 0.05  # m/s: a limit that closes on 0 need never reach it


@dataclass(frozen=True)
class FrameRow:
    frame: int
    time: float
    state: str
    reason: str
    speed_limit: float = math.nan
    clear_distance: float = math.nan
    driven_speed: float = math.nan
    limit_reason: str = ""
    limit_text: str = ""

    @classmethod
    def of(cls, outcome: Outcome) -> "FrameRow":
        status, speed = outcome.status, outcome.speed
        verdict = outcome.index, outcome.time, status.state, status.reason
        figures = speed.speed_limit, speed.clear_distance, speed.driven_speed
        return cls(*verdict, *figures, speed.limit_reason, speed.reason)

    @property
    def is_settling(self) -> bool:
        return self.state == "unknown" and self.reason.startswith("settling")

    @property
    def is_blind(self) -> bool:
        return self.state == "unknown" or self.limit_reason in ("stale", "no_geometry")

    @property
    def is_stopped(self) -> bool:
        return self.speed_limit < STOPPED_UNDER and self.limit_reason != "clear"


def _row(cells: dict[str, str]) -> FrameRow:
    figures = (cells.get(name) for name in ("speed_limit", "clear_distance", "driven_speed"))
    limit, clear, driven = (float(cell or "nan") for cell in figures)
    verdict = int(cells["frame"]), float(cells["time"]), cells["state"], cells["reason"]
    return FrameRow(*verdict, limit, clear, driven, cells.get("limit_reason") or "")


def read_rows(folder: Path, count: int) -> list[FrameRow]:
    """Empty where frames.csv is missing, is cut off, or was rewritten by a spreadsheet."""
    try:
        with (folder / "frames.csv").open(newline="", encoding="utf-8-sig") as file:
            rows = list(map(_row, csv.DictReader(file)))
    except (FileNotFoundError, KeyError, ValueError, TypeError, csv.Error):
        return []
    is_sound = all(row.state in STATES and math.isfinite(row.time) for row in rows)
    return rows if is_sound and len(rows) == count else []
