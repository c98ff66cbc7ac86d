"""Street segmentation under a change of domain: ensembles, MC dropout and one pass of γ-SSL."""

import shutil
import sys
from argparse import Namespace
from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from training.comparison.plots import panels
from training.data.catalogue import open_set
from training.engine.checkpoints import load_checkpoint
from training.engine.jobs import Job, run_jobs
from training.engine.run import CACHE_FOLDER, train
from training.engine.scored_frames import ScoredFrames
from training.networks.backbone import resize
from training.networks.dropout import set_dropout
from training.networks.frames import best_device, frame_tensor, milliseconds
from training.networks.sampled import class_probabilities, entropy
from training.networks.segmentation import SegmentationNetwork
from training.recipes.data_schema import Section, SetSpec
from training.recipes.reading import load_recipe, recipe_content, validated
from training.recipes.schema import Recipe
from training.recipes.stages import BranchStage
from training.studies.common import (
    FULL,
    QUICK,
    Row,
    ensembles,
    powers_of_two,
    study_main,
    write_results,
)
from training.studies.error_metrics import Sparsification
from uncert_seg_ros.metrics.detection import ratio
from uncert_seg_ros.metrics.reliability import ece, reliability_sums
from uncert_seg_ros.metrics.sparsification import REMOVED_SHARES
from uncert_seg_ros.metrics.tally import PixelCounter
from uncert_seg_ros.perception.classes import VOID_ID

_TEST_PIXELS = 250_000


class Plan(Section):
    """The training recipe of each method, and the set that they are tested on."""

    format_version: Literal[1] = 1
    plain: str
    dropout: str
    gamma_ssl: str
    test: SetSpec


@cache
def _places(pixels: int, frames: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(pixels)[: _TEST_PIXELS // frames]


class _TestPixels:
    """The same random labelled pixels for every network."""

    def __init__(
        self, spec: SetSpec, recipe: Recipe, network: SegmentationNetwork, folder: Path
    ) -> None:
        image_set = open_set(spec, recipe)
        self.names, from_truth, from_model = image_set.common_classes(recipe.class_names)
        self._merge = torch.eye(len(self.names))[from_model[: len(recipe.classes)].tolist()].T
        self._frames = ScoredFrames(image_set, network, recipe.data.size, folder)
        self._count, self._size = len(image_set.samples), recipe.data.size
        rows = self._frames.outputs(lambda _: ())
        truth = np.concatenate(
            [from_truth[x.ravel()[_places(x.size, self._count)]] for (x,) in rows]
        )
        self._known = truth != VOID_ID
        self.truth = truth[self._known]

    @torch.no_grad()
    def run(
        self, network: SegmentationNetwork, predict: Callable[..., Tensor]
    ) -> tuple[Tensor, float]:
        """The K×pixels outputs of `predict(network, images)`, and its milliseconds a frame."""

        def sampled(images: Tensor) -> tuple[Tensor]:
            maps = predict(network, images).flatten(2)
            return (maps[..., _places(maps.shape[2], self._count)],)

        columns = np.hstack([x for _, x in self._frames.outputs(sampled)])[:, self._known]
        frame = frame_tensor(self._frames.image_set.samples[0].read_image(), network, self._size)
        return torch.from_numpy(columns), milliseconds(lambda: predict(network, frame))

    def score(self, probabilities: Tensor, cost: float, confidence: Tensor | None = None) -> Row:
        """Errors are Brier scores, ranked by `confidence` or else by entropy."""
        merged = self._merge @ probabilities
        ranking = (-entropy(merged[..., None])[:, 0] if confidence is None else confidence).numpy()
        best, labels = (x.numpy() for x in merged.max(dim=0))
        brier = ((merged.numpy().T - np.eye(len(self.names))[self.truth]) ** 2).sum(axis=1)
        sparsification = Sparsification("unbounded")
        sparsification.add(ranking, brier)
        figures = PixelCounter(len(self.names), "unbounded", 0)(
            self.truth, labels, ranking
        ).figures()
        sums = reliability_sums(best, labels == self.truth)
        return {
            "mIoU": figures["miou"],
            "AUROC": figures["auroc"],
            "AUSE": sparsification.ause(),
            "ECE": ece(sums),
            "ms": cost,
            "curves": sparsification.curves(),
            "reliability": ratio(sums[1:], sums[0]),
        }


def _cosines(network: SegmentationNetwork, images: Tensor) -> Tensor:
    return resize(network.branch(network.encode(images).features), images.shape[2:])


def _plot_curves(rows: Sequence[Row], path: Path) -> None:
    with panels(path, 1, 2) as (sparse, reliability):
        for method, row in {row["method"]: row for row in rows}.items():
            (line,) = sparse.plot(
                REMOVED_SHARES, row["curves"][0], label=f"{method}, M = {row['M']}"
            )
            sparse.plot(REMOVED_SHARES, row["curves"][1], ":", color=line.get_color())
            reliability.plot(*row["reliability"], "o-")
        sparse.set(xlabel="share removed", ylabel="relative Brier score (dotted: oracle)")
        reliability.plot([0, 1], [0, 1], "k:")
        reliability.set(xlabel="confidence", ylabel="accuracy")


def run(args: Namespace) -> None:
    name = "quick" if args.quick else args.recipe
    plan, setting = (
        validated(Plan, recipe_content(name, "config/sampling"), name),
        QUICK if args.quick else FULL,
    )
    folder = args.out / f"segmentation_{Path(name).stem}_seed{args.seed}"

    decoded, counts = folder / CACHE_FOLDER, {"plain": setting.pool}
    jobs: dict[Hashable, Job] = {}
    for kind in ("gamma_ssl", "dropout", "plain"):
        for index in range(counts.get(kind, setting.repeats)):
            changes = [*args.overrides, f"seed={1000 * args.seed + index}"]
            recipe, out = load_recipe(getattr(plan, kind), changes), folder / f"{kind}_{index}"
            jobs[out] = Job(partial(train, recipe, out, decoded))
    run_jobs(jobs, args.jobs)

    def trained(kind: str, index: int) -> tuple[SegmentationNetwork, Recipe]:
        checkpoint = load_checkpoint(folder / f"{kind}_{index}")
        return checkpoint.network().to(best_device()), checkpoint.recipe

    network, recipe = trained("plain", 0)
    pixels, rows = _TestPixels(plan.test, recipe, network, decoded), []
    members = [pixels.run(trained("plain", i)[0], class_probabilities) for i in range(setting.pool)]
    masked = []
    for repeat in range(setting.repeats):
        network = trained("dropout", repeat)[0]
        set_dropout(network, active=True)
        torch.manual_seed(repeat)
        masked.append([pixels.run(network, class_probabilities) for _ in range(setting.most)])
    for size in powers_of_two(setting.most):
        for chosen, samples in zip(
            ensembles(setting.pool, size, setting.repeats), masked, strict=True
        ):
            for method, passes in (
                ("ensemble", [members[i] for i in chosen]),
                ("MC dropout", samples[:size]),
            ):
                mean = torch.stack([probabilities for probabilities, _ in passes]).mean(dim=0)
                rows.append(
                    {"method": method, "M": size, **pixels.score(mean, sum(ms for _, ms in passes))}
                )
    for repeat in range(setting.repeats):
        network, recipe = trained("gamma_ssl", repeat)
        assert isinstance(recipe.last_stage, BranchStage)
        cosines, cost = pixels.run(network, _cosines)
        chances = (cosines / recipe.last_stage.temperature).softmax(dim=0)
        rows.append({"method": "γ-SSL", "M": 1, **pixels.score(chances, cost, cosines.amax(0) - 1)})
    shutil.rmtree(decoded)
    rows.sort(key=lambda row: row["method"])
    write_results(folder, "segmentation", rows, ("mIoU", "AUROC", "AUSE", "ECE", "ms"), ("M", "ms"))
    _plot_curves(rows, folder / "segmentation_curves.png")


def main(argv: Sequence[str] | None = None) -> int:
    return study_main("segmentation", __doc__, run, "carla_to_cityscapes", argv)


if __name__ == "__main__":
    sys.exit(main())
