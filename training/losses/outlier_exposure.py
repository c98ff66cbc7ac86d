"""Flattening the softmax on outliers (5.1)."""

import math

from torch import Tensor

from training.losses.whole_batch import weighted_mean


def kl_uniform_loss(logits: Tensor, outlier: Tensor, among: Tensor | None = None) -> Tensor:
    """KL(uniform ‖ softmax) of N×K×H×W logits on the outlier pixels.

    It is averaged over those, or over the pixels of `among`, so that a speck weighs as a speck.
    """
    divergence = -logits.contiguous().log_softmax(dim=1).mean(dim=1) - math.log(logits.shape[1])
    return weighted_mean(divergence * outlier, (outlier if among is None else among).float())
