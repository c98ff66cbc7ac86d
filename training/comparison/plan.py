"""A plan of runs and rows: training the first, and scoring the second."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field

from training.comparison import table_report
from training.comparison.anomalies import anomaly_figures
from training.comparison.baselines import SCORERS, Trained, tuned
from training.comparison.bootstrap import intervals
from training.comparison.threshold_studies import across_domains, few_labels
from training.data.catalogue import open_set
from training.deployment.predictor import image_tallies, total
from training.engine.checkpoints import FINAL_CHECKPOINT, load_checkpoint
from training.engine.run import CACHE_FOLDER, train
from training.networks.frames import best_device, milliseconds
from training.recipes.data_schema import Section, SetSpec
from training.recipes.reading import load_recipe
from training.recipes.schema import Recipe
from uncert_seg_ros.errors import InputError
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
    anomalies: dict[str, SetSpec] = Field(default_factory=dict)
    overrides: tuple[str, ...] = ()  # for every run
    seeds: tuple[int, ...] = ()  # the whole plan is repeated with each


def _recipes(plan: Plan, out: Path, overrides: Sequence[str]) -> dict[str, Recipe]:
    for title, row in plan.rows.items():
        if row.scorer not in SCORERS or not row.runs or set(row.runs) - set(plan.runs):
            raise InputError(
                f"row '{title}' needs runs of the plan, and one of {', '.join(SCORERS)}"
            )
    recipes = {}
    for name, run in plan.runs.items():
        init = [f"init={json.dumps(str(out.resolve() / run.init))}"] if run.init else []
        recipes[name] = load_recipe(
            run.recipe, [*plan.overrides, *run.overrides, *overrides, *init]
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
            "intervals": None if plan.seeds else intervals(tallies),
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
        "anomalies": {
            name: anomaly_figures(predictor, open_set(spec, recipe), recipe.class_names)
            for name, spec in plan.anomalies.items()
        },
        "across_domains": None if np.isnan(predictor.gamma) else across_domains(wholes),
    }


def _precision(recipe: Recipe) -> torch.autocast:
    """A transformer is scored as it was trained, since it takes most of the table's time."""
    mixed = recipe.trainer.precision == "bf16-mixed" and recipe.network.name == "dinov2"
    return torch.autocast(best_device().type, torch.bfloat16, enabled=mixed)


def _results(plan: Plan, out: Path, overrides: Sequence[str], cache: Path) -> dict[str, Any]:
    recipes, results = _recipes(plan, out, overrides), {}
    for name, recipe in recipes.items():
        train(recipe, out / name, cache)
    for title, row in plan.rows.items():
        written = [(out / name / FINAL_CHECKPOINT).stat().st_mtime_ns for name in row.runs]
        sets = plan.tune_on, plan.test_on, plan.anomalies
        key = hashlib.sha256(repr((row.runs, row.scorer, sets, written)).encode())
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
    return results


def make_table(plan: Plan, out: Path, overrides: Sequence[str]) -> None:
    cache = out / CACHE_FOLDER
    seeded = {out / f"seed_{seed}": [f"seed={seed}"] for seed in plan.seeds} or {out: []}
    repeats = [
        _results(plan, folder, [*overrides, *seed], cache) for folder, seed in seeded.items()
    ]
    shutil.rmtree(cache, ignore_errors=True)
    print(table_report.write(repeats, out))
