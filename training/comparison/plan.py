"""Training a plan's runs, and scoring its rows."""

import hashlib
import json
import shutil
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from pathlib import Path

import torch

from training.comparison import table_report
from training.comparison.baselines import Trained
from training.comparison.plan_schema import Plan, RowSpec
from training.comparison.row_scores import score_row
from training.comparison.step_curves import plot_steps
from training.engine.checkpoints import FINAL_CHECKPOINT, load_checkpoint
from training.engine.jobs import Job, run_jobs
from training.engine.run import CACHE_FOLDER, train
from training.networks.frames import best_device
from training.recipes.reading import load_recipe
from training.recipes.schema import Recipe
from training.recipes.stages import TargetStage
from uncert_seg_ros.perception.image_files import write_rgb
from uncert_seg_ros.support.files import staged, to_json, write_text

_SCORES_VERSION = 3  # scores of another are made again


def _folders(plan: Plan, out: Path, part: str) -> dict[str, list[Path]]:
    """Of each run, for each seed that it has. All parts share the starts."""
    seeded = [out / part / f"seed_{seed}" for seed in plan.seeds] or [out / part]
    folders = {name: [out / name] for name in plan.starts}
    for name, run in plan.runs.items():
        most = len(folders[run.init]) if run.init in plan.runs and run.init else None
        folders[name] = [folder / name for folder in seeded[:most][: run.seeds]]
    return folders


def _repeats(plan: Plan, row: RowSpec, folders: dict[str, list[Path]]) -> list[list[Path]]:
    """The row's runs, for each seed that they all have."""
    count = min((len(folders[name]) for name in row.runs if name in plan.runs), default=1)
    return [[folders[n][i * (n in plan.runs)] for n in row.runs] for i in range(count)]


def _scores_path(plan: Plan, row: RowSpec, runs: Sequence[Path]) -> Path:
    finals = [run / FINAL_CHECKPOINT for run in runs]
    written = [path.stat().st_mtime_ns for path in finals if path.exists()]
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
    first = checkpoints[0]
    trained = Trained(networks, first.recipe, cache)
    torch.manual_seed(0)
    with _precision(trained.recipe):
        scores, masks = score_row(trained, row.scorer, plan.tune_on, plan.test_on, plan.anomalies)
    with staged(path.with_suffix(".png")) as draft:
        write_rgb(draft, masks)
    scoring = "softmax" if row.scorer == "softmax" else networks[0].scoring
    history = [check._asdict() for check in first.history if check.scoring == scoring]
    write_text(path, to_json(scores | {"collapse": first.collapse, "history": history}))


def _jobs(plan: Plan, out: Path, part: str, overrides: Sequence[str]) -> dict[Hashable, Job]:
    """Each row is scored as soon as its runs are trained, so a stopped plan has results."""
    folders, cache = _folders(plan, out, part), out / CACHE_FOLDER
    unscored = [(t, runs) for t, row in plan.rows.items() for runs in _repeats(plan, row, folders)]
    jobs: dict[Hashable, Job] = {}
    for place, (name, run) in enumerate((plan.starts | plan.runs).items()):
        for index, folder in enumerate(folders[name]):
            changes = [*plan.overrides, *run.overrides, *overrides]
            if plan.seeds and name in plan.runs:
                changes.append(f"seed={plan.seeds[index]}")
            inits = [folders[run.init][index * (run.init in plan.runs)]] if run.init else []
            changes += [f"init={json.dumps(str(init.resolve()))}" for init in inits]
            recipe = load_recipe(run.recipe, changes)
            for stage in recipe.stages.values():
                if plan.target and isinstance(stage, TargetStage) and stage.unlabelled_domain:
                    stage.target = plan.target
            jobs[folder] = Job(partial(train, recipe, folder, cache), inits, (index, place))
            for title, runs in unscored:
                if folder in runs and all(x in jobs for x in runs):
                    action = partial(_score, plan, title, runs, cache)
                    jobs[title, part, folder] = Job(action, runs, (index, place))
    return jobs


def plan_jobs(
    plans: Mapping[str, Plan], out: Path, overrides: Sequence[str]
) -> dict[Hashable, Job]:
    """Every part's first seed comes before any second seed."""
    return {
        name: job
        for part, plan in plans.items()
        for name, job in _jobs(plan, out, part, overrides).items()
    }


def _scored_rows(plan: Plan, out: Path, part: str) -> dict[str, table_report.Row]:
    folders, rows = _folders(plan, out, part), {}
    for title, row in plan.rows.items():
        paths = (_scores_path(plan, row, runs) for runs in _repeats(plan, row, folders))
        if scored := [path for path in paths if path.exists()]:
            seeds = [json.loads(path.read_bytes()) for path in scored]
            examples = scored[0].with_suffix(".png")
            rows[title] = table_report.Row(seeds, examples, row.plot, row.against)
    return rows


def make_table(
    plans: Mapping[str, Plan],
    out: Path,
    overrides: Sequence[str],
    at_once: int = 1,
    minutes: float | None = None,
) -> None:
    left = run_jobs(plan_jobs(plans, out, overrides), at_once, minutes)
    if not left:
        shutil.rmtree(out / CACHE_FOLDER, ignore_errors=True)
    scored = {part: rows for part in plans if (rows := _scored_rows(plans[part], out, part))}
    for part, rows in scored.items():
        print(f"## {part}\n\n" * bool(part) + table_report.write(rows, out / part))
    plot_steps(scored, out / "steps.png")
    if left:
        print(f"the time is up, and {left} jobs are left: run the same command again")
