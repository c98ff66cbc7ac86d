"""What the studies share: their command line, repeats, tables and plots."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from training.comparison.plots import panels
from training.engine.console import configure_logging
from uncert_seg_ros.support.errors import exit_status
from uncert_seg_ros.support.files import write_json, write_text

Row = dict[str, Any]  # "method", "M" and figures, of one repeat


@dataclass(frozen=True)
class Budget:
    pool: int  # networks that ensembles are drawn from
    most: int  # the largest M
    repeats: int


FULL, QUICK = Budget(pool=10, most=8, repeats=3), Budget(pool=3, most=2, repeats=2)


def powers_of_two(most: int) -> list[int]:
    return [2**power for power in range(most.bit_length())]


def ensembles(pool: int, size: int, repeats: int) -> Iterator[np.ndarray]:
    """Members for each repeat. They are disjoint while the pool lasts, and overlap after."""
    rng = np.random.default_rng(size)
    per_round = pool // size
    for repeat in range(repeats):
        if repeat % per_round == 0:
            order = rng.permutation(pool)
        yield order[repeat % per_round * size :][:size]


def summarise(rows: Sequence[Row], figures: Sequence[str]) -> list[Row]:
    """One row for each method and M, where each figure is (mean, standard deviation)."""
    groups = defaultdict(list)
    for row in rows:
        groups[row["method"], row["M"]].append(row)
    summary = []
    for (method, size), repeats in groups.items():
        values = {name: np.array([row[name] for row in repeats], float) for name in figures}
        spreads = {n: (v.mean(), v.std(ddof=1) if len(v) > 1 else 0.0) for n, v in values.items()}
        summary.append({"method": method, "M": size, "repeats": len(repeats), **spreads})
    return summary


def write_results(
    out: Path,
    name: str,
    rows: Sequence[Row],
    figures: Sequence[str],
    across: Sequence[str] = ("M",),
) -> list[Row]:
    """`name`.json, .md and .png: each figure against each of `across`."""
    summary = summarise(rows, figures)
    cells = [
        [
            row["method"],
            row["M"],
            row["repeats"],
            *("{:.4g} ± {:.2g}".format(*row[f]) for f in figures),
        ]
        for row in summary
    ]
    table = tabulate(cells, ["method", "M", "repeats", *figures], "github")
    print(f"\n{name}\n{table}")
    write_json(out / f"{name}.json", summary)
    write_text(out / f"{name}.md", table + "\n")
    plotted = [figure for figure in figures if figure not in across]
    with panels(out / f"{name}.png", len(across), len(plotted)) as axes:
        for axis, (x, y) in zip(axes, ((x, y) for x in across for y in plotted), strict=True):
            for method in dict.fromkeys(row["method"] for row in summary):
                own = [row for row in summary if row["method"] == method]
                places = [row["M"] if x == "M" else row[x][0] for row in own]
                axis.errorbar(
                    places, *np.transpose([row[y] for row in own]), marker="o", label=method
                )
            axis.set(xlabel=x, ylabel=y, xscale="log", yscale="log" if y == "KL" else "linear")
    return summary


def study_main(
    name: str,
    purpose: str | None,
    study: Callable[[argparse.Namespace], object],
    recipe: str | None,
    argv: Sequence[str] | None,
) -> int:
    parser = argparse.ArgumentParser(f"python -m training.studies.{name}", description=purpose)
    parser.add_argument(
        "--out", type=Path, default=Path("runs/studies"), help="resumes what is there"
    )
    parser.add_argument("--quick", action="store_true", help="a minute's version")
    parser.add_argument("--seed", type=int, default=0, help="of every random choice")
    if recipe:
        parser.add_argument("--jobs", type=int, default=1, help="runs at once, on a core each")
        parser.add_argument("--recipe", default=recipe, help="a YAML file or a shipped name")
        parser.add_argument("overrides", nargs="*", metavar="key=value", help="for the recipe")
    args = parser.parse_intermixed_args(argv)

    def command() -> None:
        configure_logging()
        study(args)

    return exit_status(command)
