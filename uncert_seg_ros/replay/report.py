"""report.html: one offline page, whose size is bounded however long the drive."""

import base64
import heapq
import math
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.files import to_json
from uncert_seg_ros.odd.status import ALARMS, STATES
from uncert_seg_ros.perception.drawing import overlay
from uncert_seg_ros.perception.scaling import scale_image
from uncert_seg_ros.replay.judging import Judged

_MAX_POINTS, _MAX_PICTURES, _MAX_EVENT_PICTURES, _WORST = 4000, 600, 100, 8
_PICTURE_SECONDS, _WORST_SECONDS = 0.5, 2.0
_LONG_SIDE = 256


def _picture(judged: Judged) -> str:
    """The frame beside its overlay, as base64 JPEG."""
    prediction = judged.prediction
    assert prediction is not None
    height, width = (max(1, side * _LONG_SIDE // max(prediction.size)) for side in prediction.size)
    small = scale_image(prediction.coarse_image, (height, width))
    pair = np.hstack([small, overlay(small, replace(prediction, size=(height, width)))])
    jpeg = cv2.imencode(
        ".jpg", cv2.cvtColor(pair, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 55]
    )
    return base64.b64encode(jpeg[1].tobytes()).decode()


def _peak(a: float, b: float) -> float:
    return b if math.isnan(a) or b > a else a


def _merged(a: list[Any], b: list[Any]) -> list[Any]:
    """Points are (time, state, fraction, novelty, reason); the worse of each survives."""
    worse = b if b[1] > a[1] else a
    return [a[0], worse[1], _peak(a[2], b[2]), _peak(a[3], b[3]), worse[4]]


class ReportData:
    """A Sink that halves its resolution whenever it is full."""

    def __init__(self) -> None:
        self._points: list[list[Any]] = []
        self._frames_per_point, self._picture_gap = 1, _PICTURE_SECONDS
        self._pictures: list[tuple[float, int, str]] = []
        self._event_pictures: dict[int, tuple[float, int, str]] = {}
        self._worst: dict[int, tuple[float, Judged]] = {}
        self._alarmed = False

    def add(self, judged: Judged) -> None:
        self._add_point(judged)
        if judged.prediction is None:
            return
        if not self._pictures or judged.time - self._pictures[-1][0] >= self._picture_gap - 1e-6:
            self._pictures.append((judged.time, judged.index, _picture(judged)))
            if len(self._pictures) > _MAX_PICTURES:
                self._pictures, self._picture_gap = self._pictures[::2], 2 * self._picture_gap
        alarmed = judged.status.state in ALARMS
        if alarmed and not self._alarmed and len(self._event_pictures) < _MAX_EVENT_PICTURES:
            self._event_pictures[judged.index] = judged.time, judged.index, _picture(judged)
        self._alarmed = alarmed
        self._rank(judged)

    def _add_point(self, judged: Judged) -> None:
        status, points = judged.status, self._points
        figures = round(status.uncertain_fraction, 4), round(status.novelty, 3)
        point = [round(judged.time, 3), STATES.index(status.state), *figures, status.reason[:160]]
        if len(points) == _MAX_POINTS and judged.index % self._frames_per_point == 0:
            points[:] = map(_merged, points[::2], points[1::2])
            self._frames_per_point *= 2
        if judged.index % self._frames_per_point:
            points[-1] = _merged(points[-1], point)
        else:
            points.append(point)

    def _rank(self, judged: Judged) -> None:
        """One frame for each few seconds, so that the worst are not all one moment."""
        assert judged.prediction is not None
        badness = judged.status.uncertain_fraction + _peak(judged.status.novelty, 0)
        moment = int(judged.time / _WORST_SECONDS)
        if moment not in self._worst or badness > self._worst[moment][0]:
            light = replace(judged.prediction)  # without its full-size arrays
            frame = replace(judged.frame, read=np.empty(0).copy)
            self._worst[moment] = badness, replace(judged, frame=frame, rgb=None, prediction=light)
            self._worst = dict(heapq.nlargest(_WORST, self._worst.items(), lambda item: item[1][0]))

    def close(self) -> None:
        """Nothing is open: `write` needs the summary first."""

    def write(self, path: Path, summary: dict[str, Any]) -> None:
        worst = [
            {"time": j.time, "frame": j.index, "status": vars(j.status), "picture": _picture(j)}
            for _, j in self._worst.values()
        ]
        data = {
            "summary": summary | {"events": summary["events"][:2000]},
            "states": STATES,
            "points": self._points,
            "pictures": sorted({*self._pictures, *self._event_pictures.values()}),
            "worst": worst,
        }
        write_page(path, "report", data)


def write_page(path: Path, name: str, data: dict[str, Any]) -> None:
    """The page's script puts every string in as text; here, none can close the script."""
    parts = files("uncert_seg_ros.replay") / "pages"
    style, body, shared, script = (
        (parts / part).read_text(encoding="utf-8")
        for part in ("style.css", f"{name}.html", "shared.js", f"{name}.js")
    )
    content = to_json(data).replace("<", "\\u003c")
    path.write_text(
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width"><title>uncert_seg</title>'
        f"<style>{style}</style><body>{body}"
        f"<script>const data = {content};\n{shared}\n{script}</script></body></html>\n",
        encoding="utf-8",
    )
