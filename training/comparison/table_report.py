"""The table's text, plots and sheet of example masks."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from operator import getitem
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from training.comparison.bootstrap import half_interval, over_seeds
from training.comparison.plots import panels
from training.deployment.predictor import Predictor
from training.recipes.palette import class_colours
from training.recipes.schema import Recipe
from uncert_seg_ros.metrics.detection import Detection
from uncert_seg_ros.metrics.tally import VOID_WORDS, Tally
from uncert_seg_ros.metrics.thresholds import threshold_at
from uncert_seg_ros.perception.classes import UNCERTAIN_ID
from uncert_seg_ros.perception.drawing import colour_labels
from uncert_seg_ros.perception.image_files import read_rgb
from uncert_seg_ros.perception.scaling import scale_image, scale_nearest
from uncert_seg_ros.support.files import write_text

_EXAMPLE_SIZE = (120, 180)
FIGURES = {
    "accuracy": "Accuracy",
    "miou": "mIoU",
    "auroc": "AUROC",
    "aupr": "AUPR",
    "best_f05": "F0.5 @ p(a,c)",
}
_ANOMALY_FIGURES = {"average_precision": "AP", "fpr95": "FPR95"}
_COMPARED = ("miou", "auroc", "average_precision")
_CURVES = (
    ("false_positive_rate", "recall"),
    ("recall", "precision"),
    ("p_ac", "f05"),
    ("p_ac", "a_md"),
)


@dataclass(frozen=True)
class Row:
    seeds: Sequence[dict[str, Any]]  # what `score_row` gave for each
    examples: Path
    plot: bool = False
    against: Sequence[str] = ()


Rows = Mapping[str, Row]
Part = Callable[[dict[str, Any]], dict[str, Any]]  # picks one set's figures from a seed's scores


def example(predictor: Predictor, rgb: np.ndarray, domain: Tally, recipe: Recipe) -> np.ndarray:
    """The frame beside its labels, white where they fall below the threshold of the best F0.5."""
    labels, score = predictor.predict(rgb)
    gamma = threshold_at(
        int(np.nan_to_num(Detection.sweep(domain.histogram).f05).argmax()), predictor.scale
    )
    certain = scale_nearest(np.where(score < gamma, np.uint8(UNCERTAIN_ID), labels), _EXAMPLE_SIZE)
    return np.hstack(
        [scale_image(rgb, _EXAMPLE_SIZE), colour_labels(certain, class_colours(recipe))]
    )


def _number(value: float | None, sign: str = "") -> str:
    return "-" if value is None or np.isnan(value) else f"{value:{sign}.3f}".replace("0.", ".", 1)


def estimate(rows: Rows, title: str, part: Part, figure: str) -> tuple[float, np.ndarray]:
    """The mean over the seeds, and its resamples."""
    parts = list(map(part, rows[title].seeds))
    mean = float(np.array([x["figures"][figure] for x in parts], float).mean())
    return mean, over_seeds([x["resamples"][figure] for x in parts], zlib.crc32(title.encode()))


def _controls(rows: Rows, title: str) -> Sequence[str]:
    """None while a stopped plan lacks one, which may be the best."""
    return rows[title].against if set(rows[title].against) <= set(rows) else ()


def gain(rows: Rows, title: str, part: Part, figure: str) -> tuple[float, float]:
    """Over the best of the row's controls, and half of that difference's paired interval."""
    own, resamples = estimate(rows, title, part, figure)
    controls = (estimate(rows, name, part, figure) for name in _controls(rows, title))
    best, its_resamples = max(controls, key=lambda found: found[0])
    return own - best, half_interval(resamples - its_resamples)


def _cell(rows: Rows, title: str, part: Part, figure: str) -> str:
    mean, resamples = estimate(rows, title, part, figure)
    text = f"{_number(mean)} ±{_number(half_interval(resamples))}"
    if figure == "best_f05":
        shares = [part(seed)["figures"]["best_f05_p_ac"] for seed in rows[title].seeds]
        text += f" @ {_number(np.array(shares, float).mean())}"
    return text


def _gain_cell(rows: Rows, title: str, part: Part, figure: str) -> str:
    if not _controls(rows, title):
        return ""
    difference, half = gain(rows, title, part, figure)
    return f"{_number(difference, '+')} ±{_number(half)}"


def _markdown(title: str, headers: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    return f"### {title}\n\n{tabulate(rows, headers, 'github', disable_numparse=True)}\n"


def _set_table(rows: Rows, heading: str, part: Part, figures: Mapping[str, str]) -> str:
    compared = [f for f in figures if f in _COMPARED and any(r.against for r in rows.values())]
    cells = [
        [
            title,
            *(_cell(rows, title, part, figure) for figure in figures),
            *(_gain_cell(rows, title, part, figure) for figure in compared),
        ]
        for title in rows
    ]
    gains = (f"{figures[figure]} over the best control" for figure in compared)
    return _markdown(heading, ["Method", *figures.values(), *gains], cells)


def _part(*keys: str) -> Part:
    return lambda scores: reduce(getitem, keys, scores)


def _gamma_tables(title: str, scores: dict[str, Any]) -> list[str]:
    counts, domains = ["0", "1", "5", "20", "all"], scores["domains"]
    few = {name: domain["few_labels"] for name, domain in domains.items()}
    by_count = [
        [name, *(" ±".join(map(_number, found[n])) if n in found else "-" for n in counts)]
        for name, found in few.items()
    ]
    lost = [[origin, *map(_number, x.values())] for origin, x in scores["across_domains"].items()]
    return [
        _markdown(f"{title}: A_MD by labelled images that set γ", ["Domain", *counts], by_count),
        _markdown(f"{title}: F0.5 lost to a γ from elsewhere", ["γ from", *domains], lost),
    ]


def _tables(rows: Rows) -> list[str]:
    firsts = {title: row.seeds[0] for title, row in rows.items()}
    costs = [
        [
            *(title, len(rows[title].seeds), x["passes"], f"{x['ms']:.0f}", x["settings"]),
            next((seed["collapse"] for seed in rows[title].seeds if seed["collapse"]), "no"),
        ]
        for title, x in firsts.items()
    ]
    headers = ["Method", "Seeds", "Passes", "ms a frame", "Tuned to", "Collapsed"]
    tables, first = [_markdown("Cost", headers, costs)], next(iter(firsts.values()))
    for name in first["domains"]:
        with_void = _part("domains", name, "void_as_error")
        tables.append(_set_table(rows, name, _part("domains", name), FIGURES))
        tables.append(_set_table(rows, f"{name}, {VOID_WORDS['error']}", with_void, FIGURES))
    for name in first["anomalies"]:
        tables.append(_set_table(rows, name, _part("anomalies", name), _ANOMALY_FIGURES))
    for title, scores in firsts.items():
        tables += _gamma_tables(title, scores) if scores["across_domains"] else []
    return tables


def _plot(rows: Rows, out: Path) -> None:
    domains = list(next(iter(rows.values())).seeds[0]["domains"])
    with panels(out / "curves.png", len(domains), len(_CURVES)) as axes:
        for axis, (name, (x, y)) in zip(axes, product(domains, _CURVES), strict=True):
            for title, row in rows.items():
                if row.plot:
                    curves = row.seeds[0]["domains"][name]["curves"]
                    axis.plot(*(np.array(curves[key], float) for key in (x, y)), label=title)
            axis.set(title=name, xlabel=x, ylabel=y)
    sheet = [read_rgb(row.examples) for row in rows.values()]
    with panels(out / "examples.png", 1, 1) as (axis,):
        axis.imshow(np.vstack(sheet))
        ticks = (np.arange(len(sheet)) + 0.5) * _EXAMPLE_SIZE[0]
        axis.set(xticks=[], yticks=ticks, yticklabels=list(rows))
        axis.figure.set_size_inches(4 * len(domains) + 3, 1.35 * len(sheet) + 0.5)  # type: ignore[union-attr]


def write(rows: Rows, out: Path) -> str:
    """Plots, costs and the studies of γ are the first seed's."""
    _plot(rows, out)
    text = (
        "Void pixels are left out unless a heading says otherwise. ± is half of a 95% bootstrap "
        "interval over images and seeds; a difference's is paired over the images.\n\n"
    ) + "\n".join(_tables(rows))
    write_text(out / "table.md", text)
    return text
