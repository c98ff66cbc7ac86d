"""What all methods share: the optimiser, seeding, logging and the supervised loss."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import lightning
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.data.batches import Batch, DrawExample, source_example, target_example
from training.data.pool import ImagePool
from training.losses.overlap import overlap_loss
from training.losses.supervised import supervised_loss
from training.methods.collapse import CollapseWatch
from training.networks.backbone import resize
from training.networks.segmentation import SegmentationNetwork, channels_first
from training.recipes.schema import Recipe, StageSpec, TargetStage
from uncert_seg_ros.errors import InputError

Losses = dict[str, Tensor]


def one_cycle(step: int, steps: int) -> float:
    """A linear rise over the first tenth, then half a cosine."""
    rise = max(1, steps // 10)
    if step < rise:
        return (step + 1) / rise
    return 0.5 + 0.5 * math.cos(math.pi * (step - rise) / max(1, steps - rise))


@contextmanager
def as_deployed(network: nn.Module) -> Iterator[None]:
    """No gradient, no dropout, and running batch statistics."""
    was_training = network.training
    network.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        network.train(was_training)


class Method(lightning.LightningModule):
    """Plain supervised training; other methods override `losses` and what a batch holds."""

    class_weights: Tensor

    def __init__(self, network: SegmentationNetwork, recipe: Recipe, stage: StageSpec) -> None:
        super().__init__()
        self.network, self.recipe, self.stage = network, recipe, stage
        self.seed = recipe.seed
        self.collapse = CollapseWatch(network.classes)
        self.figures: dict[str, Tensor] = {}
        self.register_buffer("class_weights", torch.ones(network.classes))

    def batch_parts(
        self, source: ImagePool, target: ImagePool | None
    ) -> list[tuple[DrawExample, int]]:
        stage, jitter = self.stage, self.recipe.data.jitter
        parts: list[tuple[DrawExample, int]] = [
            (partial(source_example, source, jitter), stage.batch_size)
        ]
        if target and isinstance(stage, TargetStage):
            draw = partial(target_example, target, jitter, stage.zoom)
            parts.append((draw, stage.target_batch_size or stage.batch_size))
        return parts

    @property
    def loss_size(self) -> int:
        return max(1, self.recipe.data.crop // self.stage.loss_stride)

    def at_loss_size(self, labels: Tensor) -> Tensor:
        size = (self.loss_size, self.loss_size)
        return functional.interpolate(labels[:, None], size, mode="nearest-exact")[:, 0]

    def supervised(self, logits: Tensor, labels: Tensor) -> Tensor:
        weights = functional.pad(self.class_weights, (0, 1), value=1)  # for a void class
        labels = self.at_loss_size(labels)
        logits = resize(logits.float(), labels.shape[1:])
        loss = supervised_loss(logits, labels, weights)
        if self.stage.overlap_weight:
            loss = loss + self.stage.overlap_weight * overlap_loss(logits, labels)
        return loss

    def losses(self, batch: Batch) -> Losses:
        logits = self.network.logits(channels_first(batch["source"]))
        return {"supervised": self.supervised(logits, batch["labels"])}

    def warmed_up(self, steps: int) -> float:
        return min(1, self.global_step / steps) if steps else 1

    def loss_weight(self, name: str) -> float:
        return 1

    def training_step(self, batch: Batch, batch_index: int) -> Tensor:
        # Seeding each step makes dropout and masking the same in a resumed run.
        torch.manual_seed(hash((self.seed, self.global_step, self.global_rank)))
        losses = self.losses(batch)
        total = torch.stack([self.loss_weight(name) * x for name, x in losses.items()]).sum()
        if not total.isfinite():
            raise InputError(
                f"training diverged at step {self.global_step}: the loss is {total.item()}. "
                "Lower learning_rate or the unsupervised weights"
            )
        self.log_dict({f"loss/{name}": value for name, value in losses.items()})
        self.log_dict({"loss": total, **self.figures}, prog_bar=True)
        return total

    def configure_optimizers(self) -> Any:
        stage = self.stage
        encoder = set(self.network.backbone.encoder.parameters())
        trained = [p for p in self.parameters() if p.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [p for p in trained if p not in encoder]},
            {
                "params": [p for p in trained if p in encoder],
                "lr": stage.learning_rate * stage.encoder_rate_scale,
            },
        ]
        optimiser = torch.optim.AdamW(groups, stage.learning_rate, weight_decay=stage.weight_decay)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser,
            lambda step: one_cycle(step, stage.steps) if stage.schedule == "one_cycle" else 1,
        )
        return [optimiser], [{"scheduler": schedule, "interval": "step"}]
