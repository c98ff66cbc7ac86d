"""Street segmentation under a change of domain: ensembles, MC dropout and one pass of γ-SSL."""

import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from training.comparison.plots import panels
from training.data.catalogue import open_set
from training.engine.checkpoints import load_checkpoint
from training.engine.run import train
from training.networks.backbone import resize
from training.networks.dropout import set_dropout
from training.networks.frames import best_device, frame_tensor, milliseconds
from training.networks.sampled import class_probabilities, entropy
from training.networks.segmentation import SegmentationNetwork
from training.recipes.data_schema import Section, SetSpec
from training.recipes.reading import load_recipe, recipe_content, validated
from training.recipes.schema import Recipe
from training.recipes.stages import GammaSslStage
from training.studies.common import (
    FULL,
    QUICK,
    Row,
    ensembles,
    powers_of_two,
    study_main,
    write_results,
)
from uncert_seg_ros.metrics.detection import ratio
from uncert_seg_ros.metrics.reliability import ece, reliability_sums
from uncert_seg_ros.metrics.sparsification import REMOVED_SHARES, Sparsification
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


class _TestPixels:
    """The same random labelled pixels for every network."""

    def __init__(self, spec: SetSpec, recipe: Recipe) -> None:
        image_set, rng = open_set(spec, recipe), np.random.default_rng(0)
        self.names, from_truth, from_model = image_set.common_classes(recipe.class_names)
        self._merge = torch.eye(len(self.names))[from_model[: len(recipe.classes)].tolist()].T
        self._samples, self._size, self._places, truths = (
            image_set.samples,
            recipe.data.size,
            [],
            [],
        )
        for sample in image_set.samples:
            truth = from_truth[sample.labels()]
            known = rng.permutation(np.argwhere(truth != VOID_ID))[
                : _TEST_PIXELS // len(self._samples)
            ]
            self._places.append((known + 0.5) / truth.shape)
            truths.append(truth[tuple(known.T)])
        self.truth = np.concatenate(truths)

    @torch.no_grad()
    def run(
        self, network: SegmentationNetwork, predict: Callable[..., Tensor]
    ) -> tuple[Tensor, float]:
        """The K×pixels outputs of `predict(network, images)`, and its milliseconds a frame."""
        columns = []
        for sample, places in zip(self._samples, self._places, strict=True):
            images = frame_tensor(sample.read_image(), network, self._size)
            rows, across = (places * images.shape[2:]).astype(int).T
            columns.append(predict(network, images)[0].cpu()[:, rows, across])
        return torch.cat(columns, dim=1), milliseconds(lambda: predict(network, images))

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
        validated(Plan, recipe_content(name, [], "config/sampling"), name),
        QUICK if args.quick else FULL,
    )
    folder = args.out / f"segmentation_{Path(name).stem}_seed{args.seed}"

    def trained(kind: str, index: int) -> tuple[SegmentationNetwork, Recipe]:
        recipe = load_recipe(
            getattr(plan, kind), [*args.overrides, f"seed={1000 * args.seed + index}"]
        )
        final = train(recipe, folder / f"{kind}_{index}")
        return load_checkpoint(final).network().to(best_device()), recipe

    pixels, rows = _TestPixels(plan.test, load_recipe(plan.plain, args.overrides)), []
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
    network, recipe = trained("gamma_ssl", 0)
    assert isinstance(recipe.last_stage, GammaSslStage)
    cosines, cost = pixels.run(network, _cosines)
    probabilities = (cosines / recipe.last_stage.temperature).softmax(dim=0)
    rows.append(
        {"method": "γ-SSL", "M": 1, **pixels.score(probabilities, cost, cosines.amax(dim=0) - 1)}
    )
    rows.sort(key=lambda row: row["method"])
    write_results(folder, "segmentation", rows, ("mIoU", "AUROC", "AUSE", "ECE", "ms"), ("M", "ms"))
    _plot_curves(rows, folder / "segmentation_curves.png")


def main(argv: Sequence[str] | None = None) -> int:
    return study_main("segmentation", __doc__, run, "rendered_to_camvid", argv)


if __name__ == "__main__":
    sys.exit(main())
