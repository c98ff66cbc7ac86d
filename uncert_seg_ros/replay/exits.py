"""The times at which the ODD was really left, and how the monitor's alarms compare."""

import csv
import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from uncert_seg_ros.calibration.false_alarms import rate_interval
from uncert_seg_ros.support.errors import InputError

Span = tuple[float, float]
_SMALLEST_EPOCH = 1e8


def _seconds(cell: str, where: str) -> float:
    text = cell.strip()
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise InputError(
            f"{where}: '{text}' could be thousands or a decimal: write it with a point"
        )
    text = text.replace(",", ".")
    if re.fullmatch(r"\d+\.?\d*|\.\d+", text):
        return float(text)
    # A spreadsheet shows a Unix time as 1.7E+09, and saves it so: its seconds are then lost.
    is_scientific = re.fullmatch(r"\d+\.?\d*[eE][+-]?\d{1,2}", text)
    if is_scientific and (
        float(text) < _SMALLEST_EPOCH or Decimal(text).as_tuple()[2] in range(-99, 1)
    ):
        return float(text)
    if clock := re.fullmatch(r"(\d+):([0-5]\d):([0-5]\d\.?\d*)", text):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3])
    raise InputError(f"{where}: '{cell}' must be seconds, with every digit, or h:mm:ss")


def read_exits(path: Path) -> list[Span]:
    """Columns `start` and `end`. An empty end means the end of the drive."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines(keepends=True)
    for delimiter in ",;\t":
        try:
            rows = list(enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1))
        except csv.Error:
            continue
        rows = [(n, row) for n, row in rows if any(map(str.strip, row)) and row[0][:4] != "sep="]
        titles = [cell.strip().lower() for cell in rows[0][1]] if rows else []
        if titles.count("start") == titles.count("end") == 1:
            break
    else:
        raise InputError(f"{path} must be a UTF-8 CSV whose first row names 'start' and 'end'")
    spans = []
    for number, row in rows[1:]:
        where, cells = f"{path} row {number}", dict(zip(titles, row, strict=False))
        if any(map(str.strip, row[len(titles) :])):
            raise InputError(f"{where} has more cells than the first row: is a comma unquoted?")
        start = _seconds(cells.get("start", ""), where)
        end = _seconds(cells["end"], where) if cells.get("end", "").strip() else float("inf")
        if end <= start:
            raise InputError(f"{where} ends before it starts")
        spans.append((start, end))
    return spans


def _within(exits: Sequence[Span], first_stamp: float, drive: Span, is_whole: bool) -> list[Span]:
    merged: list[Span] = []
    relative = ([t - first_stamp if t >= _SMALLEST_EPOCH else t for t in span] for span in exits)
    for start, end in sorted(relative):
        if start > drive[1] or end < drive[0]:
            if not is_whole:
                continue
            raise InputError(
                f"the exit at {start:.1f} s lies outside this drive of {drive[1]:.1f} s"
            )
        start, end = max(start, drive[0]), min(end, drive[1])
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def score_alarms(
    alarms: Sequence[Span],
    exits: Sequence[Span],
    first_stamp: float,
    until: float,
    since: float = 0.0,
    is_whole: bool = True,
) -> dict[str, Any]:
    """An alarm is false if it overlaps no true exit; an exit is missed if no alarm overlaps it."""
    exits = _within(exits, first_stamp, (since, until), is_whole)

    def overlapping(span: Span, others: Sequence[Span]) -> list[Span]:
        return [other for other in others if other[0] <= span[1] and other[1] >= span[0]]

    found = [(span[0], hits[0][0]) for span in exits if (hits := overlapping(span, alarms))]
    delays = [max(0.0, raised - left) for left, raised in found]
    false_alarms = sum(not overlapping(alarm, exits) for alarm in alarms)
    hours = (until - since - sum(end - start for start, end in exits)) / 3600
    return {
        "exits": exits,
        "missed": [span for span in exits if not overlapping(span, alarms)],
        "delays": delays,
        "mean_delay": sum(delays) / len(delays) if delays else None,
        "max_delay": max(delays, default=None),
        "misses": len(exits) - len(delays),
        "false_alarms": false_alarms,
        "false_alarms_per_hour": false_alarms / hours if hours > 0 else None,
        "false_alarms_per_hour_interval": rate_interval(false_alarms, hours),
    }
