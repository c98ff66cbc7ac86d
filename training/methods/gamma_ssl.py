"""γ-SSL (chapter 6). Without the consistency loss it is also the pretraining of §6.6.1."""

import torch
from torch import Tensor
from torch.func import functional_call

from training.data.batches import Batch
from training.data.views import zoom
from training.losses.agreement import agreement_loss
from training.losses.consistency import consistency_loss, sharpened
from training.losses.doubt import cosine_log_odds
from training.losses.uniformity import uniformity_loss
from training.methods.gamma import agreement_gamma, class_gammas, follow_gamma
from training.methods.method import Losses, as_deployed
from training.methods.target_teaching import TargetTeaching
from training.networks.backbone import Encoded
from training.networks.prototypes import cosines
from training.networks.segmentation import SegmentationNetwork, channels_first
from training.recipes.stages import GammaSslStage

_ON_THE_TARGET = ("consistency", "agreement", "uniformity")


def soft_mask(confidence: Tensor) -> Tensor:
    """Equation 6.14: each image's confidences stretched from 0 to 1."""
    low, high = confidence.amin((1, 2), keepdim=True), confidence.amax((1, 2), keepdim=True)
    return (confidence - low) / (high - low).clamp_min(1e-6)


class GammaSsl(TargetTeaching):
    """The head teaches the prototype branch, on the target pixels that the branch is certain of."""

    stage: GammaSslStage

    def loss_weight(self, name: str) -> float:
        ramp = self.warmed_up(self.stage.warm_up_steps) if name in _ON_THE_TARGET else 1
        return ramp * super().loss_weight(name)

    def losses(self, batch: Batch) -> Losses:
        """One step of Algorithm 1."""
        stage, network, weights = self.stage, self.network, self.stage.weights
        encoded, source, student, pasted = self._encode(batch)
        embeddings = network.branch.embed(encoded.features[: student.stop])
        losses, prototypes = self.labelled_losses(encoded[source], embeddings[source], batch)
        if weights.uniformity:
            losses["uniformity"] = uniformity_loss(embeddings[student], stage.uniformity_form)
        if stage.learns_gamma:
            teacher = self._head_view(encoded[student.stop :], batch)
            if stage.branches == "heads":
                scores = self._fixed_head(network, encoded[student])
            else:
                scores = cosines(embeddings[student], prototypes.detach())
            teacher = zoom(teacher, self._boxes(batch, "student"), self.loss_size)
            boxes = self._boxes(batch, "teacher")
            losses |= self._between_branches(
                self.with_pasted(sharpened(teacher, stage.sharpening), pasted, boxes),
                zoom(scores, boxes, self.loss_size),
                slice(self.mixed_rows(batch), None),
            )
        return losses

    def _encode(self, batch: Batch) -> tuple[Encoded, slice, slice, Tensor]:
        """The source, the branch's view and the head's; where the first two are; pasted labels."""
        stage, images = self.stage, [channels_first(batch["source"])]
        source = student = slice(0, len(images[0]))
        pasted = torch.empty(0)
        if stage.target and (stage.learns_gamma or stage.weights.uniformity):
            view, pasted = self.class_mixed(self._view(batch, "student"), batch)
            images.append(view)
            student = slice(source.stop, source.stop + len(images[1]))
        if stage.learns_gamma and not stage.detach_head_view:
            images.append(self._view(batch, "teacher"))
        # One pass, so that batch norm learns the statistics that it will be deployed with.
        return self.network.encode(torch.cat(images)), source, student, pasted

    def _head_view(self, encoded: Encoded, batch: Batch) -> Tensor:
        if not self.stage.detach_head_view:
            return self._teacher_logits(encoded)
        with as_deployed(self.teacher):
            return self._teacher_logits(self.teacher.encode(self._view(batch, "teacher")))

    def _boxes(self, batch: Batch, branch: str) -> Tensor:
        boxes = batch[f"{branch}_box"]
        if self.stage.perturbation == "dropout":
            return boxes.new_tensor([1, 0, 0]).expand_as(boxes)
        return boxes

    def _view(self, batch: Batch, branch: str) -> Tensor:
        colours = "teacher" if self.stage.perturbation == "dropout" else branch
        return self.target_view(batch[f"{colours}_view"], self._boxes(batch, branch))

    def _fixed_head(self, network: SegmentationNetwork, encoded: Encoded) -> Tensor:
        """The head's logits, with a gradient for the encoder but none for the head."""
        weights = {name: value.detach() for name, value in network.head.named_parameters()}
        return functional_call(network.head, weights, (encoded,))

    def _teacher_logits(self, encoded: Encoded) -> Tensor:
        if self.stage.branches == "prototypes":
            return self.teacher.branch(encoded.features) / self.stage.temperature
        return self._fixed_head(self.teacher, encoded)

    def _between_branches(self, teacher: Tensor, scores: Tensor, plain: slice) -> Losses:
        """`plain` are the rows that show nothing but the target."""
        stage, losses = self.stage, {}
        heads = stage.branches == "heads"
        logits = scores if heads else scores / stage.temperature
        best, labels = (scores.softmax(dim=1) if heads else scores).max(dim=1)
        certain = self._certain(best, labels, labels == teacher.max(dim=1).indices, plain)
        if stage.certainty_mask == "soft":
            certain = soft_mask(logits.detach().softmax(dim=1).amax(dim=1))
        elif stage.certainty_mask == "none":
            certain = torch.ones_like(certain)
        if stage.weights.consistency:
            losses["consistency"] = consistency_loss(teacher, logits, certain)
        if stage.weights.agreement:
            log_odds = best.logit(1e-6) if heads else cosine_log_odds(best)
            losses["agreement"] = agreement_loss(log_odds, labels, teacher)
        return losses

    @torch.no_grad()
    def _certain(self, best: Tensor, labels: Tensor, agree: Tensor, plain: slice) -> Tensor:
        """The pixels at or above this step's γ, which the deployed γ then follows."""
        gamma = agreement_gamma(best[plain], agree[plain])
        follow_gamma(self.network.gamma, gamma, self.global_step)
        certain = best >= gamma
        if self.stage.has_class_gammas:
            offsets = self.network.branch.gamma_offsets
            gammas = class_gammas(best[plain], agree[plain], labels[plain], gamma + offsets)
            follow_gamma(offsets, gammas - gamma, self.global_step)
            certain = best >= gammas[labels]
        self.collapse.observe(labels[plain], certain[plain])
        self.figures = {"gamma": gamma, "certain_share": certain[plain].float().mean()}
        return certain
