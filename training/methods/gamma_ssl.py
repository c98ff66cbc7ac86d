"""γ-SSL (chapter 6). Without the consistency loss it is also the pretraining of §6.6.1."""

import torch
from torch import Tensor
from torch.func import functional_call

from training.data.batches import Batch
from training.data.views import zoom
from training.losses.consistency import consistency_loss
from training.losses.doubt import doubt_loss
from training.losses.spread import spread_loss
from training.losses.uniformity import uniformity_loss
from training.losses.whole_batch import sum_over_ranks, world_size
from training.methods.gamma import agreement_gamma, class_gammas, follow_gamma
from training.methods.method import Losses, Method, as_deployed
from training.networks.backbone import Encoded, resize
from training.networks.prototypes import class_sums, cosines, updated_prototypes
from training.networks.segmentation import channels_first
from training.recipes.schema import GammaSslStage


def soft_mask(confidence: Tensor) -> Tensor:
    """Equation 6.14: each image's confidences stretched from 0 to 1."""
    low, high = confidence.amin((1, 2), keepdim=True), confidence.amax((1, 2), keepdim=True)
    return (confidence - low) / (high - low).clamp_min(1e-6)


class GammaSsl(Method):
    """The head teaches the prototype branch, on the target pixels that the branch is certain of."""

    stage: GammaSslStage

    def loss_weight(self, name: str) -> float:
        if name == "unknown":
            return super().loss_weight(name)
        weight: float = getattr(self.stage.weights, name)
        if name in ("consistency", "uniformity"):
            return weight * self.warmed_up(self.stage.warm_up_steps)
        return weight

    def losses(self, batch: Batch) -> Losses:
        """One step of Algorithm 1."""
        stage, network, weights = self.stage, self.network, self.stage.weights
        encoded, source, student = self._encode(batch)
        embeddings = network.branch.embed(encoded.features[: student.stop])
        prototypes = self._prototypes(embeddings[source], batch["labels"])

        losses = {"supervised": self.head_loss(network.head(encoded[source]), batch)}
        losses |= self.unknown_losses(encoded.features[source], batch)
        if weights.prototype_supervised or weights.doubt:
            losses |= self._labelled_branch_losses(embeddings[source], prototypes, batch)
        if weights.spread:
            losses["spread"] = spread_loss(prototypes)
        if weights.uniformity:
            losses["uniformity"] = uniformity_loss(embeddings[student], stage.uniformity_form)
        if weights.consistency:
            taught = self._head_view(encoded[student.stop :], batch)
            if stage.branches == "heads":
                scores = self._fixed_head(encoded[student])
            else:
                scores = cosines(embeddings[student], prototypes.detach())
            losses["consistency"] = self._consistency(
                self._through(taught, batch["student_box"], self.loss_size),
                self._through(scores, batch["teacher_box"], self.loss_size),
            )
        return losses

    def _encode(self, batch: Batch) -> tuple[Encoded, slice, slice]:
        """The source, the branch's view and the head's, and where the first two are."""
        stage, images = self.stage, [channels_first(batch["source"])]
        source = student = slice(0, len(images[0]))
        if stage.target and (stage.weights.consistency or stage.weights.uniformity):
            images.append(self._view(batch, "student"))
            student = slice(source.stop, source.stop + len(images[1]))
        if stage.weights.consistency and not stage.detach_head_view:
            images.append(self._view(batch, "teacher"))
        # One pass, so that batch norm learns the statistics that it will be deployed with.
        return self.network.encode(torch.cat(images)), source, student

    def _labelled_branch_losses(
        self, embeddings: Tensor, prototypes: Tensor, batch: Batch
    ) -> Losses:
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

    def _head_view(self, encoded: Encoded, batch: Batch) -> Tensor:
        if not self.stage.detach_head_view:
            return self._teacher_logits(encoded)
        with as_deployed(self.network):
            return self._teacher_logits(self.network.encode(self._view(batch, "teacher")))

    def _through(self, maps: Tensor, boxes: Tensor, size: int) -> Tensor:
        if self.stage.perturbation == "dropout":
            boxes = boxes.new_tensor([1, 0, 0]).expand_as(boxes)
        return zoom(maps, boxes, size)

    def _view(self, batch: Batch, branch: str) -> Tensor:
        colours = "teacher" if self.stage.perturbation == "dropout" else branch
        images = channels_first(batch[f"{colours}_view"])
        view = self._through(images, batch[f"{branch}_box"], images.shape[-1])
        return view.contiguous(memory_format=torch.channels_last)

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

    def _fixed_head(self, encoded: Encoded) -> Tensor:
        """The head's logits, with a gradient for the encoder but none for the head."""
        weights = {name: value.detach() for name, value in self.network.head.named_parameters()}
        return functional_call(self.network.head, weights, (encoded,))

    def _teacher_logits(self, encoded: Encoded) -> Tensor:
        if self.stage.branches == "prototypes":
            return self.network.branch(encoded.features) / self.stage.temperature
        return self._fixed_head(encoded)

    def _consistency(self, teacher_logits: Tensor, scores: Tensor) -> Tensor:
        stage, network = self.stage, self.network
        heads = stage.branches == "heads"
        logits = scores if heads else scores / stage.temperature
        with torch.no_grad():
            best, labels = (scores.softmax(dim=1) if heads else scores).max(dim=1)
            agree = labels == teacher_logits.max(dim=1).indices
            gamma = agreement_gamma(best, agree)
            follow_gamma(network.gamma, gamma, self.global_step)
            certain = best >= gamma
            if stage.certainty_mask == "per_class":
                offsets = network.branch.gamma_offsets
                gammas = class_gammas(best, agree, labels, gamma + offsets)
                follow_gamma(offsets, gammas - gamma, self.global_step)
                certain = best >= gammas[labels]
            self.collapse.observe(labels, certain)
            self.figures = {"gamma": gamma, "certain_share": certain.float().mean()}
            if stage.certainty_mask == "soft":
                certain = soft_mask(logits.softmax(dim=1).amax(dim=1))
            elif stage.certainty_mask == "none":
                certain = torch.ones_like(certain)
        return consistency_loss(teacher_logits.softmax(dim=1), logits, certain)
