"""OoDCon (chapter 5), and the two other objectives that it is compared with on the same mix."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.data.batches import Batch, DrawExample
from training.data.oodmix import mixed_example
from training.data.pool import ImagePool
from training.losses.one_class import one_class_loss
from training.losses.outlier_exposure import kl_uniform_loss
from training.methods.method import Losses, Method
from training.networks.backbone import resize
from training.networks.segmentation import SegmentationNetwork, channels_first
from training.recipes.schema import Recipe
from training.recipes.stages import OodConStage
from uncert_seg_ros.perception.classes import UNCERTAIN_ID


class OodCon(Method):
    stage: OodConStage

    def __init__(self, network: SegmentationNetwork, recipe: Recipe, stage: OodConStage) -> None:
        super().__init__(network, recipe, stage)
        self.projection = nn.Sequential(
            nn.Linear(recipe.network.width, 128), nn.ReLU(), nn.Dropout(0.5), nn.Linear(128, 128)
        )

    def batch_parts(
        self, source: ImagePool, target: ImagePool | None
    ) -> list[tuple[DrawExample, int]]:
        assert target is not None
        draw = partial(mixed_example, source, target, self.stage, self.recipe.data.jitter)
        return [(draw, self.stage.batch_size)]

    def loss_weight(self, name: str) -> float:
        is_objective = name in ("contrastive", "kl_uniform")
        return self.stage.weight if is_objective else super().loss_weight(name)

    def losses(self, batch: Batch) -> Losses:
        labels, network = batch["labels"], self.network
        encoded = network.encode(channels_first(batch["source"]))
        logits = network.head(encoded)
        losses = self.unknown_losses(encoded.features, batch)
        if self.stage.objective == "void_class":
            with_void = labels.masked_fill(labels >= UNCERTAIN_ID, network.classes)
            return losses | {"supervised": self.supervised(logits, batch | {"labels": with_void})}
        losses["supervised"] = self.supervised(logits, batch)
        if self.stage.objective == "kl_uniform":
            outlier = self.at_loss_size(labels) >= UNCERTAIN_ID
            losses["kl_uniform"] = kl_uniform_loss(
                resize(logits.float(), outlier.shape[1:]), outlier
            )
        else:
            losses["contrastive"] = self._contrastive(encoded.features, labels)
        return losses

    def _contrastive(self, features: Tensor, labels: Tensor) -> Tensor:
        labels = functional.interpolate(labels[:, None], features.shape[2:], mode="nearest-exact")
        sampled = torch.randperm(labels.numel(), device=labels.device)[: self.stage.sampled_pixels]
        pixels = features.permute(0, 2, 3, 1).flatten(0, 2)[sampled]
        points = functional.normalize(self.projection(pixels).float(), dim=1)
        outlier = labels.flatten()[sampled] >= UNCERTAIN_ID
        return one_class_loss(points, outlier, self.stage.temperature, self.stage.rejection)
