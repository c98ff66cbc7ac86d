"""Self-training: a teacher's confident labels of the target train both branches."""

import torch
from torch import Tensor

from training.data.batches import Batch
from training.data.views import zoom
from training.losses.supervised import supervised_loss
from training.methods.method import Losses, as_deployed
from training.methods.target_teaching import TargetTeaching
from training.networks.prototypes import cosines
from training.networks.segmentation import channels_first
from training.recipes.stages import SelfTrainingStage
from uncert_seg_ros.perception.classes import VOID_ID


class SelfTraining(TargetTeaching):
    """It has γ-SSL's two views. At weight 0, the target reaches only batch norm."""

    stage: SelfTrainingStage

    def loss_weight(self, name: str) -> float:
        ramp = self.warmed_up(self.stage.warm_up_steps) if name == "self_training" else 1
        return ramp * super().loss_weight(name)

    def losses(self, batch: Batch) -> Losses:
        network, count = self.network, len(batch["source"])
        view = self.target_view(batch["student_view"], batch["student_box"])
        student, pasted = self.class_mixed(view, batch)
        encoded = network.encode(torch.cat([channels_first(batch["source"]), student]))
        embeddings = network.branch.embed(encoded.features)
        losses, prototypes = self.labelled_losses(encoded[:count], embeddings[:count], batch)
        if self.stage.weights.self_training:
            branch = cosines(embeddings[count:], prototypes.detach()) / self.stage.temperature
            labels = self._teachers_labels(batch, pasted)
            head_loss, branch_loss = (
                supervised_loss(
                    zoom(logits, batch["teacher_box"], self.loss_size), labels, self.class_weights
                )
                for logits in (network.head(encoded[count:]), branch)
            )
            losses["self_training"] = (head_loss + branch_loss) / 2
        return losses

    def _teachers_labels(self, batch: Batch, pasted: Tensor) -> Tensor:
        with as_deployed(self.teacher):
            view = self.target_view(batch["teacher_view"], batch["teacher_box"])
            logits = zoom(self.teacher.logits(view), batch["student_box"], self.loss_size)
        chances = self.with_pasted(logits.softmax(dim=1), pasted, batch["teacher_box"])
        chance, labels = chances.max(dim=1)
        certain, plain = chance >= self.stage.threshold, slice(self.mixed_rows(batch), None)
        self.collapse.observe(labels[plain], certain[plain])
        self.figures = {"certain_share": certain[plain].float().mean()}
        return labels.masked_fill(~certain, VOID_ID)
