"""Self-training under a frozen teacher, whose doubt is learnt as well as its labels.

The teacher's own scores are the target, and the unknown head and batch norm's statistics stay as
they are, so that the model's calibrated chances keep their meaning.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from training.adaptation.crops import Crops, CropSource
from training.adaptation.recipe import AdaptationRecipe
from training.adaptation.trainable import COSINE_TO_LOGIT, logits_of
from training.losses.doubt import cosine_log_odds
from training.methods.method import one_cycle
from training.networks.backbone import resize
from training.networks.segmentation import SegmentationNetwork, channels_first
from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.support.errors import InputError

log = logging.getLogger(__name__)
_SAVE_EVERY = 20.0  # seconds
_SCHEDULE_POINTS = 1000
_SOFTNESS, _QUIET_RATE = 2.0, 0.2


@dataclass
class Progress:
    steps: int = 0
    seconds: float = 0.0

    def share(self, recipe: AdaptationRecipe) -> float:
        return self.seconds / (60 * recipe.minutes) if recipe.minutes else self.steps / recipe.steps


def _teacher_errors(logits: Tensor, taught: Tensor) -> Tensor:
    """The same chances, the same score, and the same chance of an unknown thing."""
    own, wanted = ((x[:, :-1] / _SOFTNESS).log_softmax(dim=1) for x in (logits, taught))
    classes = _SOFTNESS**2 * (wanted.exp() * (wanted - own)).sum(dim=1)
    # The teacher's score for the class that is chosen, so a wrong choice is not taught to be sure.
    score, chosen = logits[:, :-1].max(dim=1, keepdim=True)
    best = functional.smooth_l1_loss(score, taught.gather(1, chosen), reduction="none")[:, 0]
    unknown = functional.binary_cross_entropy_with_logits(
        logits[:, -1], taught[:, -1].sigmoid(), reduction="none"
    )
    return classes + best + 4 * unknown


def adaptation_loss(
    logits: Tensor, crops: Crops, recipe: AdaptationRecipe, by_cosine: bool
) -> Tensor:
    classes, is_labelled = logits[:, :-1], crops.labels != VOID_ID
    labels = crops.labels.long() * is_labelled
    best, chosen = classes.max(dim=1)
    wrong_label = functional.cross_entropy(classes, labels, reduction="none")
    wrong_label = wrong_label + functional.softplus(logits[:, -1])
    if by_cosine:
        odds = cosine_log_odds(best / COSINE_TO_LOGIT)
        wrong_label = wrong_label + functional.softplus(torch.where(chosen == labels, -odds, odds))
        too_sure = functional.softplus(odds)
    else:
        too_sure = -classes.log_softmax(dim=1).mean(dim=1)
    missed = too_sure + functional.softplus(-logits[:, -1])
    return (
        crops.teacher_weights * _teacher_errors(logits, crops.logits)
        + recipe.label_weight * crops.label_weights * wrong_label
        + recipe.unknown_weight * crops.unknown * missed
    ).mean()


class Fitting:
    """It trains `network` in place. `state` is all that a killed run needs to go on."""

    def __init__(self, network: SegmentationNetwork, recipe: AdaptationRecipe) -> None:
        self._network, self._recipe, self.progress = network, recipe, Progress()
        backbone = network.requires_grad_(False).backbone.requires_grad_(True)
        for part in backbone.stem() if recipe.encoder_rate_scale else [backbone.encoder]:
            part.requires_grad_(False)
        classifier = network.head if network.scoring == "softmax" else network.branch
        scales = dict.fromkeys(backbone.parameters(), 1.0)
        scales |= dict.fromkeys(backbone.encoder.parameters(), recipe.encoder_rate_scale)
        scales |= dict.fromkeys(
            classifier.requires_grad_().parameters(), recipe.classifier_rate_scale
        )
        self._old = {p: p.detach().clone() for p in scales if p.requires_grad}
        groups: list[dict[str, Any]] = [
            {"params": [p for p in self._old if scales[p] == scale], "scale": scale}
            for scale in dict.fromkeys(scales[p] for p in self._old)
        ]
        self._optimiser = torch.optim.Adam(groups, fused=True)

    def state(self) -> dict[str, Any]:
        return {
            "weights": self._network.state_dict(),
            "optimiser": self._optimiser.state_dict(),
            "progress": asdict(self.progress),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._network.load_state_dict(state["weights"])
        self._optimiser.load_state_dict(state["optimiser"])
        self.progress = Progress(**state["progress"])

    def _step(self, batch: list[Crops], share: float, highest_rate: float) -> None:
        network, recipe = self._network, self._recipe
        rate = highest_rate * one_cycle(int(share * _SCHEDULE_POINTS), _SCHEDULE_POINTS)
        for group in self._optimiser.param_groups:
            group["lr"] = rate * group["scale"]
        self._optimiser.zero_grad()
        for crops in batch:  # batch norm is fixed, so they need not pass together
            logits = logits_of(network, network.encode(channels_first(crops.images)))
            logits = resize(logits, crops.labels.shape[1:]).contiguous()
            loss = adaptation_loss(logits, crops, recipe, network.scoring == "prototypes")
            if not loss.isfinite():
                raise InputError("training diverged: lower the recipe's learning_rate")
            (loss / len(batch)).backward()
        torch.nn.utils.clip_grad_norm_(self._old, 2)
        self._optimiser.step()
        with torch.no_grad():
            for weight, old in self._old.items():
                weight.lerp_(old, min(1, rate * recipe.pull))

    def run(self, crops: CropSource, save: Callable[[], None]) -> None:
        progress, saved = self.progress, self.progress.seconds
        # If no lesson corrects the teacher, a high rate would only add noise to its answers.
        rate = self._recipe.learning_rate * (1 if crops.corrects_teacher else _QUIET_RATE)
        while (share := progress.share(self._recipe)) < 1:
            started = time.monotonic()
            self._step(crops(progress.steps), share, rate)
            progress.steps += 1
            progress.seconds += time.monotonic() - started
            done = min(1, progress.share(self._recipe))
            if int(10 * done) > int(10 * share):
                left = progress.seconds * (1 - done) / done
                log.info("training: %.0f%%, step %d, %.0f s left", 100 * done, progress.steps, left)
            if done == 1 or progress.seconds > saved + _SAVE_EVERY:
                saved = progress.seconds
                save()
