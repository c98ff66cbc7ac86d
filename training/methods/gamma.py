"""The threshold γ, from how often two segmentations agree (Algorithm 1)."""

import torch
from torch import Tensor

from training.losses.whole_batch import gather_ranks


def _rejecting(scores: Tensor, agree: Tensor) -> Tensor:
    rejected = int((~agree).sum())
    if rejected == len(scores):
        return torch.nextafter(scores.max(), scores.new_tensor(torch.inf))
    return scores.kthvalue(rejected + 1).values


def agreement_gamma(scores: Tensor, agree: Tensor) -> Tensor:
    """The score below which lie as many pixels as disagree, over the whole batch."""
    return _rejecting(gather_ranks(scores.float().flatten()), gather_ranks(agree.flatten()))


def class_gammas(scores: Tensor, agree: Tensor, labels: Tensor, absent: Tensor) -> Tensor:
    """One γ for the pixels of each predicted class (6.15 to 6.17), or its value in `absent`."""
    scores, agree, labels = (gather_ranks(x.flatten()) for x in (scores.float(), agree, labels))
    gammas = absent.clone()
    for label in labels.unique():
        gammas[label] = _rejecting(scores[labels == label], agree[labels == label])
    return gammas


def follow_gamma(kept: Tensor, step_gamma: Tensor, rate: float = 0.02) -> None:
    """Move the γ that will be deployed towards this step's, which is one noisy batch's."""
    kept.copy_(torch.where(kept.isnan(), step_gamma, torch.lerp(kept, step_gamma, rate)))
