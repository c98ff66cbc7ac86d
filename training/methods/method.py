"""What all methods share: the batch, the supervised loss, the optimiser, seeding and logging."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import lightning
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.data.augmentation import Augmentation
from training.data.batches import Batch, DrawExample, source_example, target_example
from training.data.colour import change_colours
from training.data.pool import ImagePool
from training.data.views import zoom
from training.losses.outlier_exposure import kl_uniform_loss
from training.losses.overlap import overlap_loss
from training.losses.supervised import supervised_loss
from training.losses.unknown import unknown_loss
from training.methods.averaging import RunningMean
from training.methods.collapse import CollapseWatch
from training.networks.backbone import resize
from training.networks.segmentation import SegmentationNetwork, channels_first
from training.recipes.schema import Recipe
from training.recipes.stages import StageSpec, TargetStage
from uncert_seg_ros.perception.classes import UNCERTAIN_ID, VOID_ID
from uncert_seg_ros.support.errors import InputError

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
    if was_training := network.training:  # else there is no need to visit every layer
        network.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        if was_training:
            network.train()


@contextmanager
def statistics_kept(network: nn.Module) -> Iterator[None]:
    """Batch norm learns nothing from these images, which are unlike any that it is deployed on."""
    norms = [
        m for m in network.modules() if getattr(m, "track_running_stats", False) and m.training
    ]
    for norm in norms:
        norm.track_running_stats = False  # type: ignore[assignment]
    try:
        yield
    finally:
        for norm in norms:
            norm.track_running_stats = True  # type: ignore[assignment]


class Method(lightning.LightningModule):
    """Plain supervised training; other methods override `losses` and what a batch holds."""

    class_weights: Tensor
    total_loss: Tensor

    def __init__(self, network: SegmentationNetwork, recipe: Recipe, stage: StageSpec) -> None:
        super().__init__()
        self.network, self.recipe, self.stage = network, recipe, stage
        self.seed = recipe.seed
        self.collapse = CollapseWatch(network.classes)
        self.figures: dict[str, Tensor] = {}
        self.register_buffer("class_weights", torch.ones(network.classes))
        self.register_buffer("total_loss", torch.zeros(()), persistent=False)
        self.augmentation = Augmentation(stage.augment, recipe.class_names)
        self.mean = RunningMean(network) if stage.average_last else None

    def batch_parts(
        self, source: ImagePool, target: ImagePool | None
    ) -> list[tuple[DrawExample, int]]:
        stage, jitter = self.stage, self.recipe.data.jitter
        parts: list[tuple[DrawExample, int]] = [
            (partial(source_example, source, jitter, 1), stage.batch_size)
        ]
        if target and isinstance(stage, TargetStage):
            draw = partial(target_example, target, jitter, stage.zoom)
            parts.append((draw, stage.target_batch_size or stage.batch_size))
        return parts

    def prepared(self, batch: Batch, rng: np.random.Generator) -> Batch:
        """The drawn crops, coloured and augmented where they now are: on the device."""
        batch = batch | {
            "source": change_colours(batch["source"], batch["source_colours"]),
            "emphasis": batch["emphasis"].view(-1, 1, 1).expand(batch["labels"].shape),
        }
        for branch in ("teacher", "student") if "target" in batch else ():
            batch[f"{branch}_view"] = change_colours(batch["target"], batch[f"{branch}_colours"])
        return self.augmentation(batch, rng)

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        # Seeding each step makes augmentation, dropout and masking the same in a resumed run.
        seed = [self.seed, self.global_step, self.global_rank]
        torch.manual_seed(hash(tuple(seed)))
        return self.prepared(batch, np.random.default_rng(seed))

    @staticmethod
    def target_view(crops: Tensor, boxes: Tensor) -> Tensor:
        """Target crops, each seen through its box, as the network's input."""
        view = zoom(channels_first(crops), boxes, crops.shape[1])
        return view.contiguous(memory_format=torch.channels_last)

    @property
    def loss_size(self) -> int:
        return max(1, self.recipe.data.crop // self.stage.loss_stride)

    def at_loss_size(self, labels: Tensor) -> Tensor:
        size = (self.loss_size, self.loss_size)
        return functional.interpolate(labels[:, None], size, mode="nearest-exact")[:, 0]

    def supervised(self, logits: Tensor, batch: Batch) -> Tensor:
        weights = functional.pad(self.class_weights, (0, 1), value=1)  # for a void class
        labels, emphasis = self.at_loss_size(batch["labels"]), self.at_loss_size(batch["emphasis"])
        logits = resize(logits.float().contiguous(), labels.shape[1:])
        loss = supervised_loss(logits, labels, weights, emphasis)
        if self.stage.overlap_weight:
            loss = loss + self.stage.overlap_weight * overlap_loss(logits, labels)
        return loss

    def head_loss(self, logits: Tensor, batch: Batch) -> Tensor:
        """The supervised loss, and a flat softmax wherever augmentation made a pixel unknown."""
        logits = resize(logits.float().contiguous(), (self.loss_size, self.loss_size))
        loss = self.supervised(logits, batch)
        if not self.stage.augment.has_unknown:
            return loss
        labels = self.at_loss_size(batch["labels"])
        unknown = (labels == UNCERTAIN_ID) * self.at_loss_size(batch["emphasis"])
        exposure = kl_uniform_loss(logits, unknown, among=labels != VOID_ID)
        return loss + self.stage.exposure_weight * exposure

    def unknown_losses(self, features: Tensor, batch: Batch) -> Losses:
        """That of the unknown head, if there is one, on the labelled crops' features."""
        if self.network.unknown is None:
            return {}
        labels, emphasis = self.at_loss_size(batch["labels"]), self.at_loss_size(batch["emphasis"])
        return {"unknown": unknown_loss(self.network.unknown(features), labels, emphasis)}

    def losses(self, batch: Batch) -> Losses:
        encoded = self.network.encode(channels_first(batch["source"]))
        supervised = self.head_loss(self.network.head(encoded), batch)
        return {"supervised": supervised} | self.unknown_losses(encoded.features, batch)

    def warmed_up(self, steps: int) -> float:
        return min(1, self.global_step / steps) if steps else 1

    def loss_weight(self, name: str) -> float:
        return self.stage.unknown_weight if name == "unknown" else 1

    def training_step(self, batch: Batch, batch_index: int) -> Tensor:
        losses = self.losses(batch)
        total = torch.stack([self.loss_weight(name) * x for name, x in losses.items()]).sum()
        self.total_loss += total.detach()
        self.figures["loss"] = total.detach()
        self.log_dict({f"loss/{name}": value for name, value in losses.items()} | self.figures)
        return total

    def optimizer_step(self, *arguments: Any, **named: Any) -> None:
        left = self.stage.steps - self.global_step - 1
        super().optimizer_step(*arguments, **named)
        averaged = math.ceil(self.stage.average_last * self.stage.steps) - left
        if self.mean and averaged > 0:
            self.mean.follow(1 / averaged)
            if not left:
                self.mean.copy_back()

    def refuse_divergence(self) -> None:
        """This waits for the device, so it is asked now and then, and before each checkpoint."""
        if not self.total_loss.isfinite():
            raise InputError(
                f"training diverged by step {self.global_step}: the loss is not a number. "
                "Lower learning_rate or the unsupervised weights"
            )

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
        fused = self.recipe.trainer.precision == "32-true"  # else Lightning cannot clip gradients
        optimiser = torch.optim.AdamW(
            groups, stage.learning_rate, weight_decay=stage.weight_decay, fused=fused
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser,
            lambda step: one_cycle(step, stage.steps) if stage.schedule == "one_cycle" else 1,
        )
        return [optimiser], [{"scheduler": schedule, "interval": "step"}]
