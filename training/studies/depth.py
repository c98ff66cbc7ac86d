"""Depth completion, trained on synthetic depth and tested on real: ensembles and MC dropout."""

import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from training.comparison.plots import panels
from training.engine.jobs import Job, run_jobs
from training.networks.dropout import set_dropout
from training.networks.frames import best_device
from training.recipes.reading import overridden, recipe_content, validated
from training.studies.common import (
    FULL,
    QUICK,
    Row,
    ensembles,
    powers_of_two,
    study_main,
    write_results,
)
from training.studies.depth_data import DepthSet
from training.studies.depth_network import filled
from training.studies.depth_training import DepthRecipe, as_tensors, train_depth
from training.studies.error_metrics import (
    NOMINAL_COVERAGES,
    Sparsification,
    auce,
    observed_coverages,
)
from uncert_seg_ros.metrics.sparsification import REMOVED_SHARES

_TEST_PIXELS = 500_000
_QUICK = ["steps=60", "crop=64", "rendered_frames=12", "test_on=rendered"]
_FIGURES = ("RMSE", "AUSE", "AUCE", "aleatoric", "epistemic")


@torch.no_grad()
def _at_test_pixels(
    predict: Callable[[Tensor, Tensor], Sequence[Tensor]], frames: DepthSet
) -> np.ndarray:
    """Rows of mean, variance and truth, at the same random measured pixels for every caller."""
    columns = []
    for index, load in enumerate(frames):
        rng = np.random.default_rng(index)
        grey, sparse, depth = as_tensors(load(), rng).to(best_device())[:, None, None]
        mean, log_variance = predict(grey, sparse)
        values = (
            torch.stack([x[depth > 0] for x in (mean, log_variance.exp(), depth)]).cpu().numpy()
        )
        columns.append(values[:, rng.permutation(values.shape[1])[: _TEST_PIXELS // len(frames)]])
    return np.hstack(columns)


def score(samples: np.ndarray) -> Row:
    """`samples` is M × (mean, variance, truth) × pixels. The two parts are deviations in metres."""
    error = samples[:, 0].mean(axis=0) - samples[0, 2]
    aleatoric, epistemic = samples[:, 1].mean(axis=0), samples[:, 0].var(axis=0)
    sparsification = Sparsification("unbounded", root=True)
    sparsification.add(-(aleatoric + epistemic), error**2)
    coverages = observed_coverages(error, aleatoric + epistemic)
    return {
        "RMSE": np.sqrt(np.mean(error**2)),
        "AUSE": sparsification.ause(),
        "AUCE": auce(coverages),
        "aleatoric": np.sqrt(aleatoric).mean(),
        "epistemic": np.sqrt(epistemic).mean(),
        "curves": sparsification.curves(),
        "coverages": coverages,
    }


def _plot_curves(rows: Sequence[Row], path: Path) -> None:
    with panels(path, 1, 2) as (sparse, calibration):
        for method, row in {row["method"]: row for row in rows}.items():
            (line,) = sparse.plot(
                REMOVED_SHARES, row["curves"][0], label=f"{method}, M = {row['M']}"
            )
            sparse.plot(REMOVED_SHARES, row["curves"][1], ":", color=line.get_color())
            calibration.plot(NOMINAL_COVERAGES, row["coverages"])
        sparse.set(xlabel="share removed", ylabel="relative RMSE (dotted: oracle)")
        calibration.plot([0, 1], [0, 1], "k:")
        calibration.set(xlabel="nominal coverage", ylabel="observed coverage")


def _train_only(training: Callable[[], object]) -> None:
    training()  # the network stays in its checkpoint, as it cannot leave another process's GPU


def run(args: Namespace) -> None:
    content = overridden(
        recipe_content(args.recipe, "config/depth"), _QUICK * args.quick + args.overrides
    )
    recipe, setting = validated(DepthRecipe, content, args.recipe), QUICK if args.quick else FULL
    folder = args.out / f"depth_{Path(args.recipe).stem}{'_quick' * args.quick}_seed{args.seed}"
    frames, first_seed = recipe.open(training=False), 1000 * args.seed
    plain = [
        partial(train_depth, recipe, False, first_seed + i, folder / f"member{i}.ckpt")
        for i in range(setting.pool)
    ]
    with_dropout = [
        partial(train_depth, recipe, True, first_seed + 500 + i, folder / f"dropout{i}.ckpt")
        for i in range(setting.repeats)
    ]
    trainings = enumerate([*plain, *with_dropout])
    run_jobs({i: Job(partial(_train_only, training)) for i, training in trainings}, args.jobs)
    members = np.stack([_at_test_pixels(trained(), frames) for trained in plain])
    masked = []
    for repeat, trained in enumerate(with_dropout):
        network = trained()
        set_dropout(network, active=True)
        torch.manual_seed(repeat)
        masked.append(np.stack([_at_test_pixels(network, frames) for _ in range(setting.most)]))
    rows = []
    for size in powers_of_two(setting.most):
        for chosen, samples in zip(
            ensembles(setting.pool, size, setting.repeats), masked, strict=True
        ):
            rows.append({"method": "ensemble", "M": size, **score(members[chosen])})
            rows.append({"method": "MC dropout", "M": size, **score(samples[:size])})
    interpolated = _at_test_pixels(
        lambda _, sparse: (rough := filled(sparse), 2 * (rough / 20).log()), frames
    )
    rows.append({"method": "interpolation, σ = 5%", "M": 1, **score(interpolated[None])})
    write_results(folder, "depth", sorted(rows, key=lambda row: row["method"]), _FIGURES)
    _plot_curves(rows, folder / "depth_curves.png")


def main(argv: Sequence[str] | None = None) -> int:
    return study_main("depth", __doc__, run, "light", argv)


if __name__ == "__main__":
    sys.exit(main())
