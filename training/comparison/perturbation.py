"""Input perturbation, as in ODIN: a small step that makes the network more confident."""

import math
from collections.abc import Callable

import torch
from torch import Tensor


def perturbed(images: Tensor, confidence: Callable[[Tensor], Tensor], step: float) -> Tensor:
    with torch.enable_grad():
        images = images.detach().requires_grad_()
        (gradient,) = torch.autograd.grad(confidence(images).sum(), images)
    return images.detach() + step * gradient.sign()


def odin_confidence(
    logits: Callable[[Tensor], Tensor], images: Tensor, temperature: float, step: float
) -> Tensor:
    """The log of the largest tempered softmax, over that of a uniform one so that it stays fine."""

    def confidence(inputs: Tensor) -> Tensor:
        scaled = logits(inputs).double() / temperature
        return scaled.log_softmax(dim=1).amax(dim=1) + math.log(scaled.shape[1])

    return confidence(perturbed(images, confidence, step))
