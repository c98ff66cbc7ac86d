"""Train and score every method and baseline of a plan. Running it again resumes it."""

import argparse
import hashlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

from training import table_report
from training.baselines.registry import SCORERS, Trained, tuned
from training.bootstrap import intervals
from training.checkpoints import FINAL_CHECKPOINT, load_checkpoint
from training.console import configure_logging
from training.data.catalogue import open_set
from training.frames import best_device, milliseconds
from training.recipe import Recipe, Section, SetSpec
from training.recipe_file import load_recipe, recipe_content, validated
from training.run import train
from training.scoring import image_tallies, total
from training.threshold_studies import across_domains, few_labels
from uncert_seg_ros.errors import InputError, exit_status
from uncert_seg_ros.files import write_json
from uncert_seg_ros.metrics.detection import Detection


class RunSpec(Section):
    recipe: str
    overrides: tuple[str, ...] = ()
    init: str | None = None  # an earlier run


class RowSpec(Section):
    runs: list[str]
    scorer: str = "own"
    plot: bool = False


class Plan(Section):
    format_version: Literal[1] = 1
    runs: dict[str, RunSpec]
    rows: dict[str, RowSpec]
    tune_on: list[SetSpec]
    test_on: dict[str, list[SetSpec]]


def _recipes(plan: Plan, out: Path, overrides: Sequence[str]) -> dict[str, Recipe]:
    for title, row in plan.rows.items():
        if row.scorer not in SCORERS or not row.runs or set(row.runs) - set(plan.runs):
            raise InputError(
                f"row '{title}' needs runs of the plan, and one of {', '.join(SCORERS)}"
            )
    recipes = {}
    for name, run in plan.runs.items():
        recipe = load_recipe(run.recipe, [*run.overrides, *overrides])
        recipes[name] = (
            recipe.model_copy(update={"init": out.resolve() / run.init}) if run.init else recipe
        )
    return recipes


def _score_row(
    row: RowSpec, plan: Plan, recipe: Recipe, out: Path, examples: Path
) -> dict[str, Any]:
    checkpoints = [load_checkpoint(out / name) for name in row.runs]
    networks = [c.network().to(best_device()).requires_grad_(False) for c in checkpoints]
    torch.manual_seed(0)
    validation = [open_set(spec, recipe) for spec in plan.tune_on]
    settings, predictor = tuned(row.scorer, Trained(networks, recipe), validation)
    domains, wholes, masks = {}, {}, []
    for domain, specs in plan.test_on.items():
        sets = [open_set(spec, recipe) for spec in specs]
        tallies = [t for s in sets for t in image_tallies(predictor, s, recipe.class_names)]
        wholes[domain] = whole = total(tallies)
        domains[domain] = {
            "figures": whole.figures(),
            "intervals": intervals(tallies),
            "curves": Detection.sweep(whole.histogram).curves(),
            "few_labels": None if np.isnan(predictor.gamma) else few_labels(tallies),
        }
        masks.append(
            table_report.example(predictor, sets[0].samples[0].read_image(), whole, recipe)
        )
    table_report.save_examples(masks, examples)
    frame = np.zeros((360, 640, 3), np.uint8)
    return {
        "settings": settings,
        "passes": predictor.passes,
        "ms": milliseconds(lambda: predictor.predict(frame)),
        "collapse": checkpoints[0].collapse,
        "domains": domains,
        "across_domains": None if np.isnan(predictor.gamma) else across_domains(wholes),
    }


def _precision(recipe: Recipe) -> torch.autocast:
    """A transformer is scored as it was trained, since it takes most of the table's time."""
    mixed = recipe.trainer.precision == "bf16-mixed" and recipe.network.name == "dinov2"
    return torch.autocast(best_device().type, torch.bfloat16, enabled=mixed)


def make_table(plan: Plan, out: Path, overrides: Sequence[str]) -> None:
    recipes, results = _recipes(plan, out, overrides), {}
    for name, recipe in recipes.items():
        train(recipe, out / name)
    for title, row in plan.rows.items():
        written = [(out / name / FINAL_CHECKPOINT).stat().st_mtime_ns for name in row.runs]
        key = hashlib.sha256(
            repr((row.runs, row.scorer, plan.tune_on, plan.test_on, written)).encode()
        )
        path = out / "scores" / f"{key.hexdigest()[:16]}.json"
        if not path.exists():
            print(f"scoring {title}", flush=True)
            recipe = recipes[row.runs[0]]
            with _precision(recipe):
                write_json(path, _score_row(row, plan, recipe, out, path.with_suffix(".png")))
        results[title] = json.loads(path.read_bytes()) | {
            "examples": path.with_suffix(".png"),
            "plot": row.plot,
        }
    print(table_report.write(results, out))


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m training.table", description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="for every recipe")
    parser.add_argument("--plan", default="light", help="a YAML file, or a name in config/tables")
    parser.add_argument("--out", type=Path, default=Path("runs/table"))
    args = parser.parse_intermixed_args(argv)

    def command() -> None:
        configure_logging()
        plan = validated(Plan, recipe_content(args.plan, [], "config/tables"), args.plan)
        make_table(plan, args.out, args.overrides)

    return exit_status(command)


if __name__ == "__main__":
    sys.exit(main())
