"""Teaching a branch's confidence to predict whether the other branch agrees with its label.

It is not in the thesis, whose consistency loss only raises the confidence of certain pixels.
This one also lowers it where the branches disagree.
"""

import torch
from torch import Tensor
from torch.nn import functional

from training.losses.whole_batch import weighted_mean


def agreement_loss(log_odds: Tensor, labels: Tensor, teacher: Tensor) -> Tensor:
    """N×H×W confidence and labels, against the N×K×H×W probabilities of the other branch."""
    agreed = teacher.detach().gather(1, labels[:, None])[:, 0]
    errors = functional.binary_cross_entropy_with_logits(log_odds, agreed, reduction="none")
    return weighted_mean(errors, torch.ones_like(errors))
