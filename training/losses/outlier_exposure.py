"""Flattening the softmax on outliers (5.1)."""

import math

from torch import Tensor

from training.losses.whole_batch import weighted_mean


def kl_uniform_loss(logits: Tensor, outlier: Tensor) -> Tensor:
    """KL(uniform ‖ softmax) of N×K×H×W logits, averaged over the outlier pixels."""
    divergence = -logits.log_softmax(dim=1).mean(dim=1) - math.log(logits.shape[1])
    return weighted_mean(divergence, outlier.float())
