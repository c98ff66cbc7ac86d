"""`few_labels` on SUIM's underwater scenes, against its teacher and `own_robot` for as long."""

import argparse
import json
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from tabulate import tabulate

from benchmarks.odd_footage import pictures, share_inside
from training.comparison.scoring import evaluate
from training.deployment.exporting import ExportOptions, export
from training.engine.console import configure_logging
from training.engine.run import train
from training.recipes.reading import load_recipe
from training.recipes.schema import Recipe
from uncert_seg_ros import Segmenter
from uncert_seg_ros.support.files import write_json

_UNLABELLED = "[suim/unlabelled]"
_FIGURES = ("miou", "accuracy", "auroc", "certain_accuracy")


def _recipe(name: str, labels: int, changes: Sequence[str]) -> Recipe:
    data = f"source: [{{name: suim, limit: {labels}}}], held_out: [suim/val]"
    return load_recipe(
        name, ["classes=suim", f"data={{{data}}}", f"stages.adapt.target={_UNLABELLED}", *changes]
    )


def _timed_run(recipe: Recipe, out: Path) -> float:
    """Seconds of processor time, which other jobs do not stretch. A finished run keeps its own."""
    record = out.with_suffix(".json")
    if not record.exists():
        started = time.process_time()
        train(recipe, out)
        write_json(record, time.process_time() - started)
    return float(json.loads(record.read_bytes()))


def _baseline(labels: int, seconds: float) -> Recipe:
    def scaled(share: float) -> Recipe:
        stages = _recipe("own_robot", labels, []).stages.items()
        steps = [f"stages.{name}.steps={round(stage.steps * share)}" for name, stage in stages]
        return _recipe("own_robot", labels, steps)

    with tempfile.TemporaryDirectory() as folder:
        _, short, longer = (
            _timed_run(scaled(share), Path(folder, str(index)))
            for index, share in enumerate((0.0025, 0.0025, 0.0275))
        )
    return scaled(0.025 * seconds / (longer - short))


def _row(run: Path, seconds: float, split: str) -> list[object]:
    path = run.with_suffix(".onnx")
    export([run], path, ExportOptions(with_program=False))
    (figures,) = evaluate(path, [f"suim/{split}"])["results"]
    streets = share_inside(Segmenter.load(path), pictures(f"camvid/{split}"))
    return [run.name, seconds / 60, *(figures[key] for key in _FIGURES), streets]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="for few_labels")
    parser.add_argument("--labels", type=int, default=20)
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--out", type=Path, default=Path("runs/suim"))
    args = parser.parse_intermixed_args()
    configure_logging()
    ours, theirs = (args.out / f"{name}_{args.labels}" for name in ("few_labels", "own_robot"))
    unlabelled = [f"stages.{name}.pseudo_labelled={_UNLABELLED}" for name in ("distil", "adapt")]
    changes = [f"data.calibration={_UNLABELLED}", *unlabelled, *args.overrides]
    seconds = _timed_run(_recipe("few_labels", args.labels, changes), ours)
    teacher = evaluate(ours / "teacher", [f"suim/{args.split}"])["results"][0]
    rows = [_row(ours, seconds, args.split), ["its teacher", None, *map(teacher.get, _FIGURES[:3])]]
    saved = theirs / "recipe.yaml"
    baseline = load_recipe(saved) if saved.exists() else _baseline(args.labels, seconds)
    rows.append(_row(theirs, _timed_run(baseline, theirs), args.split))
    print(tabulate(rows, ["", "core minutes", *_FIGURES, "streets inside"], "github", ".3f"))


if __name__ == "__main__":
    main()
