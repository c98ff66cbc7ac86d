"""report.html: one offline page, whose size is bounded however long the drive."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

from uncert_seg_ros.odd.signals.table import SIGNALS
from uncert_seg_ros.odd.status import STATES
from uncert_seg_ros.replay.figures import FIGURES
from uncert_seg_ros.replay.judging import Judged
from uncert_seg_ros.report.album import Album
from uncert_seg_ros.report.lanes import lanes, values_of
from uncert_seg_ros.report.page import write_page

_MAX_POINTS, _MAX_STRETCHES = 20_000, 500


class ReportData:
    """A Sink that halves its resolution whenever it is full."""

    def __init__(self) -> None:
        self._points: list[list[float]] = []
        self._frames_per_point, self._album, self._lanes = 1, Album(), lanes()
        # Where frames merge into one point, the worse value of each column survives.
        self._worse = {"time": min, "state": max} | {
            lane.key: min if lane.low_is_bad else max for lane in self._lanes if lane.is_plotted
        }

    def _merged(self, first: list[float], second: list[float]) -> list[float]:
        pairs = zip(self._worse.values(), first, second, strict=True)
        return [
            b if math.isnan(a) else a if math.isnan(b) else worse(a, b) for worse, a, b in pairs
        ]

    def add(self, judged: Judged) -> None:
        self._album.add(judged)
        values = values_of(judged) | {
            "time": judged.time,
            "state": STATES.index(judged.status.state),
        }
        point, points = [round(values[name], 3) for name in self._worse], self._points
        if len(points) == _MAX_POINTS and judged.index % self._frames_per_point == 0:
            points[:] = map(self._merged, points[::2], points[1::2])
            self._frames_per_point *= 2
        if judged.index % self._frames_per_point:
            points[-1] = self._merged(points[-1], point)
        else:
            points.append(point)

    def close(self) -> None:
        """Nothing is open: `write` needs the summary first."""

    def write(self, path: Path, summary: dict[str, Any], about: dict[str, Any]) -> None:
        """`about` holds `commands`, `in_fleet`, and the signals' `limits`."""
        frames, worst = self._album.entries()
        listed = {kind: summary[kind][:_MAX_STRETCHES] for kind in ("events", "doubts")}
        data = {
            "summary": summary | listed,
            "unlisted": sum(len(summary[kind]) - len(listed[kind]) for kind in listed),
            "gaps": [(x["start"], x["end"]) for x in summary["doubts"] if x["is_gap"]],
            "states": STATES,
            "lanes": list(map(asdict, self._lanes)),
            "widens": {signal.name: signal.widens for signal in SIGNALS},
            "words": {name: asdict(figure) for name, figure in FIGURES.items()},
            "series": dict(zip(self._worse, zip(*self._points, strict=True), strict=True)),
            "frames": frames,
            "worst": worst,
        }
        write_page(path, "report", data | about)
