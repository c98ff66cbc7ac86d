"""What `training.adapt` gains on four sites, and what it keeps, beside batch norm alone.

python -m benchmarks.adapt [india tilted pavement on_foot] [--seeds 0 1 2] [--minutes 10]
"""

import argparse
import json
import resource
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
from torch.optim.swa_utils import update_bn

from benchmarks.adapt_cases import CASES, Case, Figures, accuracy, what_it_knew
from training.adaptation.footage import read_footage
from training.adaptation.lessons import evenly
from training.adaptation.recipe import AdaptationRecipe
from training.adaptation.run import adapt
from training.adaptation.trainable import network_of, with_weights
from training.deployment.graphs import on_cpu
from training.engine.console import configure_logging
from training.networks.frames import frames_tensor
from uncert_seg_ros.comparison.text import release_text
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.support.files import write_json

_NORM_FRAMES, _NORM_BATCH = 64, 8


def _recorded(record: Path, measure: Callable[[], Figures]) -> Figures:
    if not record.exists():
        write_json(record, {name: float(value) for name, value in measure().items()})
    return dict(json.loads(record.read_bytes()))


def _batch_norm_alone(paths: Sequence[Path]) -> tuple[ModelFile, Figures]:
    """The backbone's batch norms take the statistics of the footage, and no weight is trained."""
    old = ModelFile.read()
    network, frames = network_of(old), read_footage(paths, ReplayOptions(), old.info).frames
    some, count = [x.rgb for x in evenly(frames, _NORM_FRAMES)], _NORM_FRAMES // _NORM_BATCH
    batches = (frames_tensor(some[i::count], network, old.info.input_size) for i in range(count))
    update_bn(map(network.normalised, batches), network.backbone)
    return with_weights(old, network), {}


def _adapted(
    paths: Sequence[Path], labels: str | None, out: Path, recipe: AdaptationRecipe
) -> tuple[ModelFile, Figures]:
    def run() -> Figures:
        options = ReplayOptions({"threads": torch.get_num_threads()}, labels=labels)
        started, check = time.process_time(), adapt(paths, out, options, recipe).check
        print(release_text(check), file=sys.stderr)
        return {
            "passed": check.passed,
            "core seconds": time.process_time() - started,
            "most MB so far": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000,
        }

    cost = _recorded(out.with_suffix(".json"), run)
    model = ModelFile.read(out.with_suffix(".adapt") / "new.onnx")
    return model, cost | {"steps": model.info.training["adapted"][-1]["steps"]}


def _scores(
    case: Case, make: Callable[[], tuple[ModelFile, Figures]], split: str, out: Path
) -> Figures:
    model, cost = make()
    segmenter, record = on_cpu(model), out / f"knew_{model.weights_sha256[:8]}_{split}.json"
    knew = _recorded(record, partial(what_it_knew, segmenter, split))
    return case.score(segmenter, split) | knew | cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help="default: all four")
    parser.add_argument("--seeds", nargs="*", type=int, default=[0, 1, 2])
    parser.add_argument("--minutes", type=float, help="default: the recipe's steps")
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--out", type=Path, default=Path("runs/adapt"), help="it resumes there")
    args = parser.parse_args()
    configure_logging()
    for name in args.cases:
        paths, labels = CASES[name].inputs(args.out / "sites" / name)
        rows: dict[str, Callable[[], tuple[ModelFile, Figures]]] = {}
        for seed in args.seeds:
            title = f"{name}_seed_{seed}" + (f"_{args.minutes:g}_minutes" if args.minutes else "")
            recipe = AdaptationRecipe(seed=seed, minutes=args.minutes)
            rows[title] = partial(_adapted, paths, labels, args.out / f"{title}.onnx", recipe)
        rows[f"{name}_shipped"] = lambda: (ModelFile.read(), {})
        if not labels:
            rows[f"{name}_batch_norm"] = partial(_batch_norm_alone, paths)
        for title, make in rows.items():
            measure = partial(_scores, CASES[name], make, args.split, args.out)
            figures = _recorded(args.out / f"{title}_{args.split}.json", measure)
            print(title, *(f"{k} {v:.4g}" for k, v in figures.items()), sep=" | ", flush=True)
    if "tilted" in args.cases:
        print("CamVid without the tilt", accuracy(on_cpu(ModelFile.read()), f"camvid/{args.split}"))


if __name__ == "__main__":
    main()
