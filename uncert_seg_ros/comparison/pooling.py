"""A fleet's figures from its drives', each with its change and that change's paired interval."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from uncert_seg_ros.comparison.drive_change import DriveChange
from uncert_seg_ros.metrics.detection import ratio
from uncert_seg_ros.metrics.jackknife import interval
from uncert_seg_ros.replay.figures import FIGURES, PAIR_FIGURES, words_of
from uncert_seg_ros.replay.results import Summary


@dataclass(frozen=True)
class Compared:
    """NaN where not measured. A figure of both models at once has only its `change`."""

    old: float = math.nan
    new: float = math.nan
    change: float = math.nan
    change_low: float = math.nan
    change_high: float = math.nan
    judgement: str = ""  # "better" or "worse", where the change is clear

    @property
    def interval(self) -> tuple[float, float]:
        return self.change_low, self.change_high

    @property
    def is_of_both(self) -> bool:
        return math.isnan(self.old) and math.isnan(self.new)


def _mean_ratio(sums: np.ndarray) -> np.ndarray:
    """The sums alternate between a part and its whole. A whole of nothing is left out."""
    wholes = sums[..., 1::2]
    known = wholes > 1e-12
    return ratio(np.where(known, ratio(sums[..., ::2], wholes), 0).sum(-1), known.sum(-1))


def _compared(old: Sequence[Sequence[float]], new: Sequence[Sequence[float]]) -> Compared:
    """Each row holds one drive's terms for `_mean_ratio`."""
    terms, split = np.hstack([old, new]).astype(float), len(old[0])

    def change(sums: np.ndarray) -> np.ndarray:
        return _mean_ratio(sums[..., split:]) - _mean_ratio(sums[..., :split])

    before, after = (float(_mean_ratio(x)) for x in np.split(terms.sum(axis=0), [split]))
    found = before, after, after - before, *interval(terms, change)
    before, after, difference, low, high = (round(value, 9) + 0.0 for value in found)
    return Compared(before, after, difference, low, high)


def _terms(value: float | None, over: str, figures: Mapping[str, Any], drives: int) -> list[float]:
    if value is None:
        return [0, 0]
    if over == "sum":
        return [value * drives, 1]
    weight = max(figures.get(over) or 0, 1e-6)  # a drive of one frame has no length
    return [value * weight, weight]


def _figure(name: str, pairs: Sequence[tuple[Summary, Summary]]) -> Compared:
    """Over the drives that have it in both results, so that like is set against like."""
    over, rows = FIGURES[name].over, [(a["figures"], b["figures"]) for a, b in pairs]
    rows = [row for row in rows if all(x.get(name) is not None for x in row)] or rows
    sides = list(zip(*rows, strict=True))
    known = [[x[name] for x in side if x.get(name) is not None] for side in sides]
    if over == "max":
        old, new = (max(values, default=math.nan) for values in known)
        return Compared(old, new, new - old)
    old, new = (
        [_terms(x.get(name), over, x, len(values)) for x in side]
        for side, values in zip(sides, known, strict=True)
    )
    return _compared(old, new)


def _overlaps(pairs: Sequence[tuple[Summary, Summary]]) -> dict[str, Compared]:
    """Each class's IoU and their mean, from the pixels of all drives together."""
    is_labelled = [[bool(x["figures"].get("labelled_frames")) for x in pair] for pair in pairs]
    pairs = [pair for pair, has in zip(pairs, is_labelled, strict=True) if all(has)] or pairs
    kinds = [kind for pair in pairs for summary in pair for kind in summary["classes"]]
    names = list(dict.fromkeys(kind["name"] for kind in kinds))
    # Version 1 has no pixel counts. Then drives weigh by their labelled frames, on both sides.
    by_pixels = all(summary["format_version"] > 1 for pair in pairs for summary in pair)
    terms = np.zeros((2, len(pairs), len(names), 2))
    for row, pair in enumerate(pairs):
        for side, summary in enumerate(pair):
            for kind in summary["classes"]:
                if kind["iou"] is not None:
                    weight = (
                        kind["union"] if by_pixels else summary["figures"].get("labelled_frames", 1)
                    )
                    terms[side, row, names.index(kind["name"])] = kind["iou"] * weight, weight
    found = {f"iou.{name}": _compared(*terms[:, :, at]) for at, name in enumerate(names)}
    return {"miou": _compared(*terms.reshape(2, len(pairs), -1))} | found


def _of_both(terms: Sequence[Sequence[float]]) -> Compared:
    rows = np.array(terms, float).reshape(-1, 2)
    value, bounds = float(_mean_ratio(rows.sum(axis=0))), interval(rows, _mean_ratio)
    low, high = np.maximum(bounds, 0).tolist()
    return Compared(change=round(value, 9), change_low=low, change_high=high)


def _agreements(changes: Sequence[DriveChange]) -> dict[str, Compared]:
    """For each class, the IoU of the old model's pixels with the new model's."""
    names = [name for change in changes for name in change.old.classes + change.new.classes]
    terms = {name: np.zeros((len(changes), 2)) for name in dict.fromkeys(names)}
    for row, change in enumerate(changes):
        for (old, new), pixels in change.pixels.items():
            for name in dict.fromkeys((old, new)):
                terms[name][row] += pixels * (old == new), pixels
    found = {f"agreement.{name}": _of_both(rows.tolist()) for name, rows in terms.items()}
    return {name: replace(x, change_high=min(x.change_high, 1)) for name, x in found.items()}


def _judgement(name: str, figures: Mapping[str, Compared]) -> str:
    found, words = figures[name], words_of(name)
    gain = words.better * round(found.change, 4)
    if found.change_low <= 0 <= found.change_high or not abs(gain) > 0:
        return ""
    if gain > 0 and words.lasts and figures[words.lasts].change > 0:
        return "no gain: they last longer"
    return "better" if gain > 0 else "worse"


def pooled_figures(changes: Sequence[DriveChange]) -> dict[str, Compared]:
    """Every figure that either result has, by its name in a gate."""
    pairs = [(change.old.summary, change.new.summary) for change in changes]
    figures = {name: _figure(name, pairs) for name in FIGURES} | _overlaps(pairs)
    for name, figure in PAIR_FIGURES.items():
        having = [change for change in changes if name in change.figures]
        figures[name] = _of_both(
            [
                _terms(x.figures[name], figure.over, x.new.summary["figures"], len(having))
                for x in having
            ]
        )
    figures |= _agreements(changes)
    return {
        name: replace(x, judgement=_judgement(name, figures))
        for name, x in figures.items()
        if not np.isnan([x.old, x.new, x.change]).all()
    }
