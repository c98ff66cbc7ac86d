"""report.html: one offline page, whose size is bounded however long the drive."""

import math
from pathlib import Path
from typing import Any

from uncert_seg_ros.odd.status import STATES
from uncert_seg_ros.replay.album import Album
from uncert_seg_ros.replay.judging import Judged
from uncert_seg_ros.replay.page import write_page

_MAX_POINTS, _MAX_STRETCHES = 20_000, 500
# Where frames merge into one point, the worse value of each column survives.
_COLUMNS = {
    "time": min,
    "state": max,
    "expected_accuracy": min,
    "novelty": max,
    "uncertain_fraction": max,
    "corridor_blob": max,
    "accuracy": min,
}


def _merged(first: list[float], second: list[float]) -> list[float]:
    pairs = zip(_COLUMNS.values(), first, second, strict=True)
    return [b if math.isnan(a) else a if math.isnan(b) else worse(a, b) for worse, a, b in pairs]


class ReportData:
    """A Sink that halves its resolution whenever it is full."""

    def __init__(self) -> None:
        self._points: list[list[float]] = []
        self._frames_per_point, self._album = 1, Album()

    def add(self, judged: Judged) -> None:
        self._album.add(judged)
        values = vars(judged.status) | vars(judged) | {"state": STATES.index(judged.status.state)}
        values |= judged.status.figures
        point, points = [round(values.get(name, math.nan), 3) for name in _COLUMNS], self._points
        if len(points) == _MAX_POINTS and judged.index % self._frames_per_point == 0:
            points[:] = map(_merged, points[::2], points[1::2])
            self._frames_per_point *= 2
        if judged.index % self._frames_per_point:
            points[-1] = _merged(points[-1], point)
        else:
            points.append(point)

    def close(self) -> None:
        """Nothing is open: `write` needs the summary first."""

    def write(self, path: Path, summary: dict[str, Any], about: dict[str, Any]) -> None:
        frames, worst = self._album.entries()
        listed = {kind: summary[kind][:_MAX_STRETCHES] for kind in ("events", "doubts")}
        data = {
            "summary": summary | listed,
            "unlisted": sum(len(summary[kind]) - len(listed[kind]) for kind in listed),
            "states": STATES,
            "series": dict(zip(_COLUMNS, zip(*self._points, strict=True), strict=True)),
            "frames": frames,
            "worst": worst,
        }
        write_page(path, "report", data | about)
