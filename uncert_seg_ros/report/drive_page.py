"""report.html: one offline page, whose size is bounded however long the drive."""

import heapq
import math
import shlex
from dataclasses import asdict
from functools import partial
from pathlib import Path

from uncert_seg_ros.driving.ground import SKETCH
from uncert_seg_ros.odd.signals.table import SIGNALS
from uncert_seg_ros.odd.status import STATES
from uncert_seg_ros.pipeline.outcome import Outcome
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.replay.drive import Pages
from uncert_seg_ros.replay.figures import FIGURES
from uncert_seg_ros.replay.results import Summary, model_name
from uncert_seg_ros.replay.stops import CAUSES, ranked_causes
from uncert_seg_ros.report.advice import REMEDIES, command_templates
from uncert_seg_ros.report.album import Album
from uncert_seg_ros.report.fleet_page import write_index
from uncert_seg_ros.report.lanes import lanes, values_of
from uncert_seg_ros.report.page import write_page

_MAX_POINTS, _MAX_STRETCHES = 20_000, 500


class DriveReport:
    """A Sink that halves its resolution whenever it is full."""

    def __init__(
        self, path: Path, options: ReplayOptions, parameters: Parameters, count: int = 0
    ) -> None:
        self._commands, self._count = partial(command_templates, path, options, parameters), 0
        self._points: list[list[float]] = []
        self._frames_per_point, self._album, self._lanes = 1, Album(count), lanes()
        # Where frames merge into one point, the worse value of each column survives.
        self._worse = {"time": min, "state": max} | {
            lane.key: min if lane.low_is_bad else max for lane in self._lanes if lane.is_plotted
        }

    def _merged(self, first: list[float], second: list[float]) -> list[float]:
        pairs = zip(self._worse.values(), first, second, strict=True)
        return [
            b if math.isnan(a) else a if math.isnan(b) else worse(a, b) for worse, a, b in pairs
        ]

    def add(self, outcome: Outcome) -> None:
        self._album.add(outcome)
        values = values_of(outcome) | {
            "time": outcome.time,
            "state": STATES.index(outcome.status.state),
        }
        point, points = [round(values[name], 3) for name in self._worse], self._points
        if len(points) == _MAX_POINTS and self._count % self._frames_per_point == 0:
            points[:] = map(self._merged, points[::2], points[1::2])
            self._frames_per_point *= 2
        if self._count % self._frames_per_point:
            points[-1] = self._merged(points[-1], point)
        else:
            points.append(point)
        self._count += 1

    def close(self) -> None:
        """Nothing is open: `write` needs the summary first."""

    def write(self, path: Path, summary: Summary, out: Path) -> None:
        """`path` is a draft, which will move to the folder `out`."""
        frames, worst = self._album.entries()
        listed = {
            kind: heapq.nlargest(_MAX_STRETCHES, summary[kind], lambda x: x["end"] - x["start"])
            for kind in ("events", "doubts", "stops")
        }
        data = {
            "summary": summary | listed,
            "unlisted": {kind: len(summary[kind]) - len(listed[kind]) for kind in listed},
            "gaps": [(x["start"], x["end"]) for x in summary["doubts"] if x["is_gap"]],
            "stop_spans": [(x["start"], x["end"], x["needless"]) for x in summary["stops"]],
            "ranked": ranked_causes(summary["stops"]),
            "series": dict(zip(self._worse, zip(*self._points, strict=True), strict=True)),
            "frames": frames,
            "worst": worst,
            "model": model_name(summary),
            "commands": self._commands(summary["topic"])
            | {"result": shlex.quote(str(out.resolve()))},
            "states": STATES,
            "causes": CAUSES,
            "remedies": REMEDIES,
            "sketch": list(SKETCH.items()),
            "lanes": list(map(asdict, self._lanes)),
            "widens": {signal.name: signal.widens for signal in SIGNALS},
            "words": {name: asdict(figure) for name, figure in FIGURES.items()},
        }
        write_page(path, "report", data)


PAGES = Pages(DriveReport, write_index)
