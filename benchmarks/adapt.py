"""What `training.adapt` gains on four sites, and what it keeps, beside two controls.

python -m benchmarks.adapt [india tilted pavement on_foot] [--seeds 0 1 2] [--minutes 10]
"""

import argparse
import json
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
from torch.optim.swa_utils import update_bn

from benchmarks.adapt_cases import CASES, Case, Figures, what_it_knew
from training.adaptation.footage import read_footage
from training.adaptation.lessons import evenly
from training.adaptation.recipe import AdaptationRecipe
from training.adaptation.run import adapt
from training.adaptation.trainable import network_of, with_weights
from training.deployment.graphs import on_cpu
from training.engine.console import configure_logging
from training.networks.frames import frames_tensor
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.support.files import write_json

_NORM_FRAMES, _NORM_BATCH = 64, 8


def _scores(case: Case, model: ModelFile, split: str) -> Figures:
    segmenter = on_cpu(model)
    return case.score(segmenter, split) | what_it_knew(segmenter, split)


def _batch_norm_alone(case: Case, paths: Sequence[Path], split: str) -> Figures:
    """Every batch norm takes the statistics of the footage, and no weight is trained."""
    old = ModelFile.read()
    network, frames = network_of(old), read_footage(paths, ReplayOptions(), old.info).frames
    some, count = [x.rgb for x in evenly(frames, _NORM_FRAMES)], _NORM_FRAMES // _NORM_BATCH
    batches = (frames_tensor(some[i::count], network, old.info.input_size) for i in range(count))
    network.unknown, unknown = None, network.unknown  # `forward` leaves this head out
    update_bn(batches, network)
    network.unknown = unknown
    return _scores(case, with_weights(old, network), split)


def _adapted(case: Case, site: Path, out: Path, recipe: AdaptationRecipe, split: str) -> Figures:
    (paths, labels), started = case.inputs(site), time.process_time()
    options = ReplayOptions({"threads": torch.get_num_threads()}, labels=labels)
    result = adapt(paths, out, options, recipe)
    model, seconds = ModelFile.read(result.model), time.process_time() - started
    steps = model.info.training["adapted"][-1]["steps"]
    cost = {"passed": result.check.passed, "steps": steps, "core seconds": seconds}
    return _scores(case, model, split) | cost


def _print_row(record: Path, measure: Callable[[], Figures]) -> None:
    if not record.exists():
        write_json(record, {name: float(value) for name, value in measure().items()})
    figures = (f"{name} {value:.4g}" for name, value in json.loads(record.read_bytes()).items())
    print(f"| {record.stem} | {' | '.join(figures)} |", flush=True)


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
        case, site = CASES[name], args.out / "sites" / name
        paths, labels = case.inputs(site)
        rows = {"shipped": partial(_scores, case, ModelFile.read())}
        if not labels:
            rows["batch_norm"] = partial(_batch_norm_alone, case, paths)
        for seed in args.seeds:
            title = f"seed_{seed}" + (f"_{args.minutes:g}_minutes" if args.minutes else "")
            recipe = AdaptationRecipe(seed=seed, minutes=args.minutes)
            rows[title] = partial(_adapted, case, site, args.out / f"{name}_{title}.onnx", recipe)
        for title, measure in rows.items():
            _print_row(args.out / f"{name}_{title}_{args.split}.json", partial(measure, args.split))


if __name__ == "__main__":
    main()
