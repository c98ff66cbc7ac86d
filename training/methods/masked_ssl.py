"""Masked γ-SSL's third step (chapter 7). The network that the stage is handed becomes f_θ."""

from copy import deepcopy

import torch
from torch import Tensor

from training.data.batches import Batch
from training.data.views import zoom
from training.losses.consistency import consistency_loss, sharpened
from training.methods.gamma import agreement_gamma, follow_gamma
from training.methods.method import Losses, Method, as_deployed, statistics_kept
from training.networks.build import build_network
from training.networks.segmentation import SegmentationNetwork, channels_first
from training.recipes.schema import Recipe
from training.recipes.stages import MaskedSslStage


class MaskedSsl(Method):
    stage: MaskedSslStage

    def __init__(self, network: SegmentationNetwork, recipe: Recipe, stage: MaskedSslStage) -> None:
        super().__init__(network, recipe, stage)
        self.teacher = deepcopy(network)
        if not stage.train_teacher:
            self.teacher.freeze([self.teacher.backbone, self.teacher.head, self.teacher.branch])
        if stage.restart:
            network.load_state_dict(build_network(recipe).state_dict())

    def loss_weight(self, name: str) -> float:
        if name == "consistency":
            return self.stage.weight * self.warmed_up(self.stage.warm_up_steps)
        return super().loss_weight(name)

    def kept_patches(self, images: Tensor) -> Tensor:
        side = images.shape[-1] // self.network.backbone.patch_size
        return torch.rand(len(images), 1, side, side, device=images.device) >= self.stage.mask_share

    def _views(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Aligned logits of f_θ, of f_φ on the perturbed image, and of f_φ on the plain one."""
        network, size = self.network, self.loss_size
        images = channels_first(batch["student_view"])
        whole = batch["student_box"].new_tensor([1, 0, 0]).expand(len(images), 3)
        teacher_box = student_box = whole
        kept = None
        if self.stage.perturbation == "zoom":
            teacher_box, student_box = batch["teacher_box"], batch["student_box"]
        else:
            kept = self.kept_patches(images)
        teacher = self.teacher.logits(zoom(images, teacher_box, images.shape[-1]))
        with statistics_kept(network):
            perturbed = network.encode(zoom(images, student_box, images.shape[-1]), kept)
        with as_deployed(network):
            plain = zoom(zoom(network.logits(images), teacher_box, size), student_box, size)
        student = zoom(network.head(perturbed), teacher_box, size)
        return zoom(teacher, student_box, size), student, plain

    def losses(self, batch: Batch) -> Losses:
        teacher, perturbed, plain = self._views(batch)
        with torch.no_grad():
            score, labels = plain.softmax(dim=1).max(dim=1)
            gamma = agreement_gamma(score, teacher.argmax(dim=1) == perturbed.argmax(dim=1))
            follow_gamma(self.network.gamma, gamma, self.global_step)
            certain = score >= gamma
            self.collapse.observe(labels, certain)
            self.figures = {"gamma": gamma, "certain_share": certain.float().mean()}
        losses = super().losses(batch)
        target = sharpened(teacher, self.stage.sharpening)
        losses["consistency"] = consistency_loss(target, perturbed, certain)
        if self.stage.train_teacher:
            logits = self.teacher.logits(channels_first(batch["source"]))
            losses["teacher_supervised"] = self.head_loss(logits, batch)
        return losses
