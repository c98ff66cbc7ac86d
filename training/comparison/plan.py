"""A plan of runs and rows: training the first, and scoring the second."""

import hashlib
import json
import shutil
from collections.abc import Hashable, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

import torch
from pydantic import Field

from training.comparison import table_report
from training.comparison.baselines import SCORERS, Trained
from training.comparison.row_scores import score_row
from training.engine.checkpoints import FINAL_CHECKPOINT, load_checkpoint
from training.engine.jobs import Job, run_jobs
from training.engine.run import CACHE_FOLDER, train
from training.networks.frames import best_device
from training.recipes.data_schema import Count, Section, SetSpec
from training.recipes.reading import load_recipe
from training.recipes.schema import Recipe
from uncert_seg_ros.perception.image_files import write_rgb
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import staged, to_json, write_text

_SCORES_VERSION = 2  # scores of another are made again


class RunSpec(Section):
    recipe: str
    overrides: tuple[str, ...] = ()
    init: str | None = None  # an earlier run, or a start
    seeds: Count | None = None  # only so many of the plan's


class RowSpec(Section):
    runs: list[str]
    scorer: str = "own"
    plot: bool = False
    against: tuple[str, ...] = ()  # rows, the best of which this one is compared with


class Plan(Section):
    format_version: Literal[1] = 1
    starts: dict[str, RunSpec] = Field(default_factory=dict)  # trained once, for all seeds
    runs: dict[str, RunSpec]
    rows: dict[str, RowSpec]
    tune_on: list[SetSpec]
    test_on: dict[str, list[SetSpec]]
    anomalies: dict[str, SetSpec] = Field(default_factory=dict)
    overrides: tuple[str, ...] = ()  # for every run
    seeds: tuple[int, ...] = ()  # the whole plan is repeated with each


def _check(plan: Plan) -> None:
    known: set[str] = set()
    for name, run in (*plan.starts.items(), *plan.runs.items()):
        if name in known or (run.init and run.init not in known):
            raise InputError(f"run '{name}' needs a name of its own, and an earlier run as init")
        known.add(name)
    for title, row in plan.rows.items():
        if row.scorer not in SCORERS or not row.runs or set(row.runs) - known:
            raise InputError(
                f"row '{title}' needs runs of the plan, and one of {', '.join(SCORERS)}"
            )
        if strange := set(row.against) - set(plan.rows):
            raise InputError(f"row '{title}' is against '{min(strange)}', which is not a row")


def _folders(plan: Plan, out: Path) -> dict[str, list[Path]]:
    """Of each run, for each seed that it has."""
    seeded = [out / f"seed_{seed}" for seed in plan.seeds] or [out]
    folders = {name: [out / name] for name in plan.starts}
    for name, run in plan.runs.items():
        most = len(folders[run.init]) if run.init in plan.runs and run.init else None
        folders[name] = [folder / name for folder in seeded[:most][: run.seeds]]
    return folders


def _repeats(plan: Plan, row: RowSpec, out: Path) -> list[list[Path]]:
    """The row's runs, for each seed that they all have."""
    folders = _folders(plan, out)
    count = min((len(folders[name]) for name in row.runs if name in plan.runs), default=1)
    return [[folders[n][i * (n in plan.runs)] for n in row.runs] for i in range(count)]


def _scores_path(plan: Plan, row: RowSpec, runs: Sequence[Path]) -> Path:
    written = [(run / FINAL_CHECKPOINT).stat().st_mtime_ns for run in runs]
    sets = plan.tune_on, plan.test_on, plan.anomalies
    key = hashlib.sha256(repr((_SCORES_VERSION, row.runs, row.scorer, sets, written)).encode())
    return runs[0].parent / "scores" / f"{row.runs[0]}-{row.scorer}-{key.hexdigest()[:12]}.json"


def _precision(recipe: Recipe) -> torch.autocast:
    """A transformer is scored as it was trained, since it takes most of the table's time."""
    mixed = recipe.trainer.precision == "bf16-mixed" and recipe.network.name == "dinov2"
    return torch.autocast(best_device().type, torch.bfloat16, enabled=mixed)


def _score(plan: Plan, title: str, runs: Sequence[Path], cache: Path) -> None:
    row = plan.rows[title]
    if (path := _scores_path(plan, row, runs)).exists():
        return
    print(f"scoring {title}", flush=True)
    checkpoints = list(map(load_checkpoint, runs))
    networks = [c.network().to(best_device()).requires_grad_(False) for c in checkpoints]
    trained = Trained(networks, checkpoints[0].recipe, cache)
    torch.manual_seed(0)
    with _precision(trained.recipe):
        scores, masks = score_row(trained, row.scorer, plan.tune_on, plan.test_on, plan.anomalies)
    with staged(path.with_suffix(".png")) as draft:
        write_rgb(draft, masks)
    write_text(path, to_json(scores | {"collapse": checkpoints[0].collapse}))


def plan_jobs(plan: Plan, out: Path, overrides: Sequence[str]) -> dict[Hashable, Job]:
    """Each row is scored as soon as its runs are trained, so a stopped plan has results."""
    _check(plan)
    folders, cache = _folders(plan, out), out / CACHE_FOLDER
    unscored = [(t, runs) for t, row in plan.rows.items() for runs in _repeats(plan, row, out)]
    jobs: dict[Hashable, Job] = {}
    for name, run in (plan.starts | plan.runs).items():
        for index, folder in enumerate(folders[name]):
            changes = [*plan.overrides, *run.overrides, *overrides]
            if plan.seeds and name in plan.runs:
                changes.append(f"seed={plan.seeds[index]}")
            inits = [folders[run.init][index * (run.init in plan.runs)]] if run.init else []
            changes += [f"init={json.dumps(str(init.resolve()))}" for init in inits]
            recipe = load_recipe(run.recipe, changes)
            jobs[folder] = Job(partial(train, recipe, folder, cache), inits)
            for title, runs in unscored:
                if folder in runs and all(x in jobs for x in runs):
                    jobs[title, folder] = Job(partial(_score, plan, title, runs, cache), runs)
    return jobs


def make_table(plan: Plan, out: Path, overrides: Sequence[str], at_once: int = 1) -> None:
    run_jobs(plan_jobs(plan, out, overrides), at_once)
    shutil.rmtree(out / CACHE_FOLDER, ignore_errors=True)
    rows = {}
    for title, row in plan.rows.items():
        paths = [_scores_path(plan, row, runs) for runs in _repeats(plan, row, out)]
        seeds = [json.loads(path.read_bytes()) for path in paths]
        rows[title] = table_report.Row(seeds, paths[0].with_suffix(".png"), row.plot, row.against)
    print(table_report.write(rows, out))
