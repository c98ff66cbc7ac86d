"""Held-out figures against the steps, and noticing a run that ends clearly worse than it began."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

import lightning
import numpy as np
from torch import Tensor

from training.data.catalogue import open_set
from training.engine.checkpoints import Check
from training.engine.scored_frames import ScoredFrames
from training.methods.method import as_deployed
from training.networks.segmentation import Scoring, SegmentationNetwork
from training.recipes.schema import Recipe
from training.recipes.vocabularies import ANOMALY_CLASSES
from uncert_seg_ros.metrics.tally import PixelCounter

_FRAMES = 24  # of a set that has no `limit` of its own
_CLEARLY = 0.06
_CLEAR_SHARE = 0.15  # of a low mIoU, which has less room to fall


def check_network(
    network: SegmentationNetwork, recipe: Recipe, cache: Path, stage: str, step: int
) -> list[Check]:
    """On each held-out set, or else on the source, by the softmax and by its own score."""
    scorings: list[Scoring] = list(dict.fromkeys(("softmax", network.scoring)))

    def predict(images: Tensor) -> tuple[Tensor, ...]:
        encoded = network.encode(images)
        decided = [network.decide(encoded, images.shape[2:], scoring) for scoring in scorings]
        return tuple(x for labels, score in decided for x in (labels.byte(), score.float()))

    checks = []
    for spec in recipe.data.held_out or recipe.data.source[:1]:
        image_set = open_set(spec.model_copy(update={"limit": spec.limit or _FRAMES}), recipe)
        if image_set.class_names == ANOMALY_CLASSES:
            continue
        names, from_truth, from_model = image_set.common_classes(recipe.class_names)
        with as_deployed(network):
            frames = list(
                ScoredFrames(image_set, network, recipe.data.size, cache).outputs(predict)
            )
        for index, scoring in enumerate(scorings):
            scale = "cosine" if scoring == "prototypes" else "probability"
            count = PixelCounter(len(names), scale, np.nan)  # type: ignore[arg-type]
            tallies = (
                count(from_truth[truth], from_model[found[2 * index]], found[2 * index + 1])
                for truth, *found in frames
            )
            figures = reduce(add, tallies).figures()
            kept = (figures[name] for name in ("accuracy", "miou", "auroc"))
            checks.append(Check(stage, step, spec.title, scoring, *kept))
    return checks


def clearly_worse(history: Sequence[Check], ended: Sequence[Check]) -> str | None:
    """Against the best that a stage began with, by either score."""
    for end in ended:
        starts = [check for check in history if check.step == 0 and check.set == end.set]
        if not starts:
            continue
        began = max(starts, key=lambda check: check.miou)
        if began.miou - end.miou > np.clip(_CLEAR_SHARE * began.miou, _CLEARLY / 2, _CLEARLY):
            return f"mIoU on {end.set} fell from {began.miou:.2f} to {end.miou:.2f}"
        # The errors of a far better model may well be harder to tell.
        if end.auroc < began.auroc - _CLEARLY and end.miou < began.miou + _CLEARLY:
            return f"AUROC on {end.set} fell from {began.auroc:.2f} to {end.auroc:.2f}"
    return None


class Validation(lightning.Callback):
    """It adds to `history`, which the stage's checkpoints hold."""

    def __init__(self, stage: str, history: list[Check], cache: Path, is_trained: bool) -> None:
        self.stage, self.history, self.cache, self.is_trained = stage, history, cache, is_trained

    def _check(self, trainer: lightning.Trainer, method: Any) -> None:
        step = trainer.global_step
        checks = check_network(method.network, method.recipe, self.cache, self.stage, step)
        self.history += checks
        for x in checks if trainer.logger else ():
            figures = {"miou": x.miou, "auroc": x.auroc}
            method.logger.log_metrics(
                {f"{x.set}/{k}/{x.scoring}": v for k, v in figures.items()}, step
            )

    def on_train_start(self, trainer: lightning.Trainer, method: Any) -> None:
        if trainer.global_step == 0 and self.is_trained:
            self._check(trainer, method)

    def on_train_batch_end(self, trainer: lightning.Trainer, method: Any, *_: Any) -> None:
        every = method.recipe.trainer.validate_every
        if every and (trainer.global_step % every == 0 or trainer.global_step == trainer.max_steps):
            self._check(trainer, method)
