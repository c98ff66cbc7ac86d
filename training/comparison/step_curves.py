"""The plot of each row's held-out figures against its steps."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from training.comparison.plots import panels
from training.comparison.table_report import FIGURES, Row, Rows

_PLOTTED = ("accuracy", "miou", "auroc")


def curve(history: list[dict[str, Any]], figure: str) -> dict[int, float]:
    """The mean over the sets, by the steps since the first stage began."""
    values: dict[int, list[float]] = defaultdict(list)
    stage, before = None, 0
    for check in history:
        if check["stage"] != stage:
            stage, before = check["stage"], max(values, default=0)
        values[before + check["step"]].append(check[figure])
    return {step: float(np.array(found, float).mean()) for step, found in values.items()}


def _is_plotted(row: Row) -> bool:
    return row.plot and len(curve(row.seeds[0]["history"], "miou")) > 1


def plot_steps(parts: Mapping[str, Rows], path: Path) -> None:
    """A column for each part. A line is the mean over the seeds, and its band their range."""
    plotted = {p: {t: r for t, r in rows.items() if _is_plotted(r)} for p, rows in parts.items()}
    plotted = {part: rows for part, rows in plotted.items() if rows}
    titles = list(dict.fromkeys(title for rows in plotted.values() for title in rows))
    if not titles:
        return
    with panels(path, len(_PLOTTED), len(plotted)) as axes:
        for axis, (figure, part) in zip(axes, product(_PLOTTED, plotted), strict=True):
            for title, row in plotted[part].items():
                curves = [curve(seed["history"], figure) for seed in row.seeds]
                steps, values = list(curves[0]), np.array([list(c.values()) for c in curves])
                colour = f"C{titles.index(title)}"
                axis.plot(steps, values.mean(axis=0), color=colour, label=title)
                axis.fill_between(steps, values.min(0), values.max(0), color=colour, alpha=0.2)
            axis.set(title=part.replace("_", " "), xlabel="steps", ylabel=FIGURES[figure])
