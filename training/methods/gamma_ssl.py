"""γ-SSL (chapter 6). Without the consistency loss it is also the pretraining of §6.6.1."""

import torch
from torch import Tensor
from torch.func import functional_call

from training.data.batches import Batch
from training.data.views import zoom
from training.losses.consistency import consistency_loss
from training.losses.spread import spread_loss
from training.losses.uniformity import uniformity_loss
from training.losses.whole_batch import sum_over_ranks, world_size
from training.methods.gamma import agreement_gamma, class_gammas, follow_gamma
from training.methods.method import Losses, Method, as_deployed
from training.networks.backbone import Encoded
from training.networks.prototypes import class_sums, cosines, updated_prototypes
from training.networks.segmentation import channels_first
from training.recipes.schema import GammaSslStage


def soft_mask(confidence: Tensor) -> Tensor:
    """Equation 6.14: each image's confidences stretched from 0 to 1."""
    low, high = confidence.amin((1, 2), keepdim=True), confidence.amax((1, 2), keepdim=True)
    return (confidence - low) / (high - low).clamp_min(1e-6)


class GammaSsl(Method):
    """The head teaches the prototype branch; `stage.teacher`, if given, teaches both."""

    stage: GammaSslStage

    def loss_weight(self, name: str) -> float:
        weight: float = getattr(self.stage.weights, name)
        if name in ("consistency", "uniformity"):
            return weight * self.warmed_up(self.stage.warm_up_steps)
        return weight

    def losses(self, batch: Batch) -> Losses:
        stage, network, labels = self.stage, self.network, batch["labels"]
        images = [channels_first(batch["source"])]
        if stage.target:
            images.append(self._view(batch, "student"))
        if stage.weights.consistency and not stage.detach_head_view:
            images.append(self._view(batch, "teacher"))
        # One pass, so that batch norm learns the statistics that it will be deployed with.
        encoded = network.encode(torch.cat(images))
        source = slice(0, len(labels))
        student = slice(source.stop, source.stop + len(images[-1])) if stage.target else source
        embeddings = network.branch.embed(encoded.features[: student.stop])
        prototypes = self._update_prototypes(embeddings[source], labels)

        losses = {"supervised": self.supervised(network.head(encoded[source]), labels)}
        if stage.weights.prototype_supervised:
            logits = cosines(embeddings[source], prototypes.detach()) / stage.temperature
            losses["prototype_supervised"] = self.supervised(logits, labels)
        if stage.weights.spread:
            losses["spread"] = spread_loss(prototypes)
        if stage.weights.uniformity:
            losses["uniformity"] = uniformity_loss(embeddings[student], stage.uniformity_form)
        if stage.teacher:
            by_prototypes = cosines(embeddings[student], prototypes.detach()) / stage.temperature
            both = (network.head(encoded[student]), by_prototypes)
            losses["distillation"] = self._distillation(batch, both)
        if stage.weights.consistency:
            if stage.detach_head_view:
                with as_deployed(network):
                    teacher = self._teacher_logits(network.encode(self._view(batch, "teacher")))
            else:
                teacher = self._teacher_logits(encoded[student.stop :])
            if stage.branches == "heads":
                scores = self._fixed_head(encoded[student])
            else:
                scores = cosines(embeddings[student], prototypes.detach())
            losses["consistency"] = self._consistency(
                self._through(teacher, batch["student_box"], self.loss_size),
                self._through(scores, batch["teacher_box"], self.loss_size),
            )
        return losses

    def _distillation(self, batch: Batch, branches: tuple[Tensor, ...]) -> Tensor:
        """Cross-entropy from another network's stored soft labels, on the student's view."""
        taught = channels_first(batch["soft_labels"])
        taught = self._through(taught, batch["student_box"], branches[0].shape[-1])
        taught = taught / taught.sum(dim=1, keepdim=True).clamp_min(1)
        weights = (taught * self.class_weights[:, None, None]).sum(dim=1)
        return torch.stack([consistency_loss(taught, x.float(), weights) for x in branches]).sum()

    def _through(self, maps: Tensor, boxes: Tensor, size: int) -> Tensor:
        if self.stage.perturbation == "dropout":
            boxes = boxes.new_tensor([1, 0, 0]).expand_as(boxes)
        return zoom(maps, boxes, size)

    def _view(self, batch: Batch, branch: str) -> Tensor:
        colours = "teacher" if self.stage.perturbation == "dropout" else branch
        images = channels_first(batch[f"{colours}_view"])
        view = self._through(images, batch[f"{branch}_box"], images.shape[-1])
        return view.contiguous(memory_format=torch.channels_last)

    def _update_prototypes(self, embeddings: Tensor, labels: Tensor) -> Tensor:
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
            follow_gamma(network.gamma, gamma)
            certain = best >= gamma
            if stage.certainty_mask == "per_class":
                offsets = network.branch.gamma_offsets
                gammas = class_gammas(best, agree, labels, gamma + offsets)
                follow_gamma(offsets, gammas - gamma)
                certain = best >= gammas[labels]
            self.collapse.observe(labels, certain)
            self.figures = {"gamma": gamma, "certain_share": certain.float().mean()}
            if stage.certainty_mask == "soft":
                certain = soft_mask(logits.softmax(dim=1).amax(dim=1))
            elif stage.certainty_mask == "none":
                certain = torch.ones_like(certain)
        return consistency_loss(teacher_logits.softmax(dim=1), logits, certain)
