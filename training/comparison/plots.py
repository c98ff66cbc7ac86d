"""Figures, written whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from uncert_seg_ros.support.files import staged


@contextmanager
def panels(path: Path, rows: int, columns: int) -> Iterator[list[Axes]]:
    """Yields the axes row by row. All labelled lines share one legend."""
    figure = Figure(figsize=(3.4 * columns + 2.2, 2.9 * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False).ravel())
    yield axes
    lines = {
        label: line
        for a in axes
        for line, label in zip(*a.get_legend_handles_labels(), strict=True)
    }
    if lines:
        figure.legend(
            list(lines.values()), list(lines), loc="outside right upper", fontsize="small"
        )
    with staged(path) as draft:
        figure.savefig(draft, dpi=90)
