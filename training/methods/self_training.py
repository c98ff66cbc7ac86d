"""Plain self-training, the control for γ-SSL: the head's confident labels train both branches."""

import torch
from torch import Tensor

from training.data.batches import Batch
from training.data.views import zoom
from training.losses.supervised import supervised_loss
from training.methods.distillation import Distillation
from training.methods.method import Losses, as_deployed
from training.networks.prototypes import cosines
from training.networks.segmentation import channels_first
from training.recipes.stages import SelfTrainingStage
from uncert_seg_ros.perception.classes import VOID_ID


class SelfTraining(Distillation):
    """It has γ-SSL's two views. At weight 0, the target reaches only batch norm."""

    stage: SelfTrainingStage

    def loss_weight(self, name: str) -> float:
        ramp = self.warmed_up(self.stage.warm_up_steps) if name == "self_training" else 1
        return ramp * super().loss_weight(name)

    def losses(self, batch: Batch) -> Losses:
        network, count = self.network, len(batch["source"])
        student = self.target_view(batch["student_view"], batch["student_box"])
        encoded = network.encode(torch.cat([channels_first(batch["source"]), student]))
        embeddings = network.branch.embed(encoded.features)
        losses, prototypes = self.labelled_losses(encoded[:count], embeddings[:count], batch)
        if self.stage.weights.self_training:
            branch = cosines(embeddings[count:], prototypes.detach()) / self.stage.temperature
            labels = self._own_labels(batch)
            head_loss, branch_loss = (
                supervised_loss(
                    zoom(logits, batch["teacher_box"], self.loss_size), labels, self.class_weights
                )
                for logits in (network.head(encoded[count:]), branch)
            )
            losses["self_training"] = (head_loss + branch_loss) / 2
        return losses

    def _own_labels(self, batch: Batch) -> Tensor:
        with as_deployed(self.network):
            view = self.target_view(batch["teacher_view"], batch["teacher_box"])
            logits = zoom(self.network.logits(view), batch["student_box"], self.loss_size)
        chance, labels = logits.softmax(dim=1).max(dim=1)
        certain = chance >= self.stage.threshold
        self.collapse.observe(labels, certain)
        self.figures = {"certain_share": certain.float().mean()}
        return labels.masked_fill(~certain, VOID_ID)
