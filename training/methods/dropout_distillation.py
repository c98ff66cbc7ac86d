"""MC dropout distilled into one pass: the network learns its own mean over dropout samples."""

from copy import deepcopy

import torch

from training.data.batches import Batch
from training.losses.consistency import consistency_loss
from training.methods.method import Losses, Method
from training.networks.dropout import set_dropout
from training.networks.segmentation import SegmentationNetwork, channels_first
from training.recipes.schema import Recipe
from training.recipes.stages import DropoutDistillationStage


class DropoutDistillation(Method):
    stage: DropoutDistillationStage

    def __init__(
        self, network: SegmentationNetwork, recipe: Recipe, stage: DropoutDistillationStage
    ) -> None:
        super().__init__(network, recipe, stage)
        self.sampler = deepcopy(network).requires_grad_(False)

    def losses(self, batch: Batch) -> Losses:
        images = channels_first(batch["source"])
        set_dropout(self.sampler.eval(), active=True)
        set_dropout(self.network, active=False)
        samples = [self.sampler.logits(images).float() for _ in range(self.stage.samples)]
        mean = torch.stack(samples).softmax(dim=2).mean(dim=0)
        encoded = self.network.encode(images)
        logits = self.network.head(encoded).float()
        return self.unknown_losses(encoded.features, batch) | {
            "supervised": self.head_loss(logits, batch),
            "distillation": consistency_loss(mean, logits, torch.ones_like(mean[:, 0])),
        }
