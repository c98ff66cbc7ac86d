"""The head and the prototype branch, trained on labels: the source's, and a teacher's."""

import torch
from torch import Tensor

from training.data.batches import Batch
from training.losses.doubt import doubt_loss
from training.losses.spread import spread_loss
from training.losses.whole_batch import sum_over_ranks, world_size
from training.methods.method import Losses, Method
from training.networks.backbone import Encoded, resize
from training.networks.prototypes import class_sums, cosines, updated_prototypes
from training.networks.segmentation import channels_first
from training.recipes.stages import BranchStage


class Distillation(Method):
    """The teacher's crops arrive in the batch as labelled ones, each with its weight."""

    stage: BranchStage

    def loss_weight(self, name: str) -> float:
        return float(getattr(self.stage.weights, name, super().loss_weight(name)))

    def losses(self, batch: Batch) -> Losses:
        encoded = self.network.encode(channels_first(batch["source"]))
        return self.labelled_losses(encoded, self.network.branch.embed(encoded.features), batch)[0]

    def labelled_losses(
        self, encoded: Encoded, embeddings: Tensor, batch: Batch
    ) -> tuple[Losses, Tensor]:
        """Those of the labelled crops, and this step's prototypes."""
        weights, prototypes = self.stage.weights, self._prototypes(embeddings, batch["labels"])
        losses = {"supervised": self.head_loss(self.network.head(encoded), batch)}
        losses |= self.unknown_losses(encoded.features, batch)
        if weights.prototype_supervised or weights.doubt:
            losses |= self._branch_losses(embeddings, prototypes, batch)
        if weights.spread:
            losses["spread"] = spread_loss(prototypes)
        return losses, prototypes

    def _branch_losses(self, embeddings: Tensor, prototypes: Tensor, batch: Batch) -> Losses:
        """Not in the thesis, whose branch never meets a label."""
        weights, losses = self.stage.weights, {}
        prototypes = prototypes if self.network.branch.is_learnt else prototypes.detach()
        scores = cosines(embeddings, prototypes).float().contiguous()
        scores = resize(scores, (self.loss_size, self.loss_size))
        if weights.prototype_supervised:
            losses["prototype_supervised"] = self.supervised(scores / self.stage.temperature, batch)
        if weights.doubt:
            labels, emphasis = (self.at_loss_size(batch[key]) for key in ("labels", "emphasis"))
            losses["doubt"] = doubt_loss(scores, labels, emphasis)
        return losses

    def _prototypes(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        if self.network.branch.is_learnt:
            return self.network.branch.unit_prototypes()
        stage, kept = self.stage, self.network.branch.prototypes
        if stage.prototype_images:
            used = len(range(self.global_rank, stage.prototype_images, world_size()))
            labels = labels.clone()
            labels[used:] = len(kept)
        sums = sum_over_ranks(class_sums(embeddings, labels, len(kept)))
        previous = kept.clone() if stage.prototype_history else torch.zeros_like(kept)
        prototypes = updated_prototypes(sums, previous, stage.prototype_momentum)
        kept.copy_(prototypes.detach())
        return prototypes
