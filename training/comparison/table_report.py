"""The table's text, plots and sheet of example masks."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from training.comparison.plots import panels
from training.deployment.predictor import Predictor
from training.recipes.palette import class_colours
from training.recipes.schema import Recipe
from uncert_seg_ros.files import staged, write_text
from uncert_seg_ros.metrics.detection import Detection
from uncert_seg_ros.metrics.tally import Tally
from uncert_seg_ros.metrics.thresholds import threshold_at
from uncert_seg_ros.perception.classes import UNCERTAIN_ID
from uncert_seg_ros.perception.drawing import colour_labels
from uncert_seg_ros.perception.image_files import read_rgb, write_rgb
from uncert_seg_ros.perception.scaling import scale_image, scale_nearest

Results = Mapping[str, dict[str, Any]]
_EXAMPLE_SIZE = (120, 180)
_FIGURES = {
    "accuracy": "Accuracy",
    "miou": "mIoU",
    "auroc": "AUROC",
    "aupr": "AUPR",
    "best_f05": "F0.5",
}
_CURVES = (
    ("false_positive_rate", "recall"),
    ("recall", "precision"),
    ("p_ac", "f05"),
    ("p_ac", "a_md"),
)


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


def save_examples(examples: Sequence[np.ndarray], path: Path) -> None:
    with staged(path) as draft:
        write_rgb(draft, np.hstack(examples))


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}".replace("0.", ".", 1)


def _over_seeds(values: Sequence[float | None]) -> str:
    known = np.array(values, float)
    spread = f" ±{_number(known.std(ddof=1))}" if len(known) > 1 else ""
    return "-" if np.isnan(known).any() else _number(known.mean()) + spread


def _cell(repeats: Sequence[dict[str, Any]], figure: str) -> str:
    text = _over_seeds([domain["figures"][figure] for domain in repeats])
    if intervals := repeats[0]["intervals"]:
        low, high = intervals[figure]
        text += f" ±{_number(None if low is None else (high - low) / 2)}"
    if figure == "best_f05":
        text += f" @ {_number(np.mean([d['figures']['best_f05_p_ac'] for d in repeats]))}"
    return text


def _anomaly_table(repeats: Sequence[Results]) -> list[str]:
    names = next(iter(repeats[0].values()))["anomalies"]
    figures = {"average_precision": "AP", "fpr95": "FPR95"}
    columns = [(name, figure) for name in names for figure in figures]
    rows = [
        [title, *(_over_seeds([r[title]["anomalies"][n][f] for r in repeats]) for n, f in columns)]
        for title in repeats[0]
    ]
    headers = ["Method", *(f"{name} {figures[figure]}" for name, figure in columns)]
    return [_markdown("Unknown objects", headers, rows)] if names else []


def _markdown(title: str, headers: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    return f"### {title}\n\n{tabulate(rows, headers, 'github', disable_numparse=True)}\n"


def _tables(repeats: Sequence[Results], domains: Sequence[str]) -> list[str]:
    results = repeats[0]
    costs = [
        [title, row["passes"], f"{row['ms']:.0f}", row["settings"], row["collapse"] or "no"]
        for title, row in results.items()
    ]
    tables = [_markdown("Cost", ["Method", "Passes", "ms a frame", "Tuned to", "Collapsed"], costs)]
    for name in domains:
        rows = [
            [title, *(_cell([r[title]["domains"][name] for r in repeats], f) for f in _FIGURES)]
            for title in results
        ]
        tables.append(
            _markdown(name, ["Method", *list(_FIGURES.values())[:-1], "F0.5 @ p(a,c)"], rows)
        )
    tables += _anomaly_table(repeats)
    for title, row in results.items():
        if row["across_domains"]:
            counts = ["0", "1", "5", "20", "all"]
            few = {name: row["domains"][name]["few_labels"] for name in domains}
            rows = [
                [name, *(" ±".join(map(_number, found[n])) if n in found else "-" for n in counts)]
                for name, found in few.items()
            ]
            tables.append(
                _markdown(f"{title}: A_MD by labelled images that set γ", ["Domain", *counts], rows)
            )
            rows = [
                [origin, *map(_number, lost.values())]
                for origin, lost in row["across_domains"].items()
            ]
            tables.append(
                _markdown(f"{title}: F0.5 lost to a γ from elsewhere", ["γ from", *domains], rows)
            )
    return tables


def write(repeats: Sequence[Results], out: Path) -> str:
    """One `Results` for each seed. Plots, costs and the studies of γ are the first's."""
    results = repeats[0]
    domains = list(next(iter(results.values()))["domains"])
    with panels(out / "curves.png", len(domains), len(_CURVES)) as axes:
        for axis, (name, (x, y)) in zip(
            axes, ((d, c) for d in domains for c in _CURVES), strict=True
        ):
            for title, row in results.items():
                if row["plot"]:
                    curves = row["domains"][name]["curves"]
                    axis.plot(*(np.array(curves[key], float) for key in (x, y)), label=title)
            axis.set(title=name, xlabel=x, ylabel=y)
    sheet = [read_rgb(row["examples"]) for row in results.values()]
    with panels(out / "examples.png", 1, 1) as (axis,):
        axis.imshow(np.vstack(sheet))
        axis.set(
            xticks=[],
            yticks=(np.arange(len(sheet)) + 0.5) * _EXAMPLE_SIZE[0],
            yticklabels=list(results),
        )
        axis.figure.set_size_inches(4 * len(domains) + 3, 1.35 * len(sheet) + 0.5)  # type: ignore[union-attr]
    spread = "half of a 95% bootstrap interval over images"
    if len(repeats) > 1:
        spread = f"the standard deviation over {len(repeats)} seeds"
    text = f"Void pixels are left out. ± is {spread}.\n\n" + "\n".join(_tables(repeats, domains))
    write_text(out / "table.md", text)
    return text
