"""The threshold γ, from how often two segmentations agree (Algorithm 1)."""

import torch
from torch import Tensor

from training.losses.whole_batch import gather_ranks


def _rejecting(scores: Tensor, rejected: Tensor) -> Tensor:
    """The score with `rejected` others below it; just over the greatest, if that is all of them."""
    ordered = scores.sort().values
    beyond = torch.nextafter(ordered[-1:], torch.full_like(ordered[-1:], torch.inf))
    return torch.cat([ordered, beyond]).gather(0, rejected.view(1))[0]


def agreement_gamma(scores: Tensor, agree: Tensor) -> Tensor:
    """The score below which lie as many pixels as disagree, over the whole batch."""
    return _rejecting(gather_ranks(scores.float().flatten()), gather_ranks(~agree.flatten()).sum())


def class_gammas(scores: Tensor, agree: Tensor, labels: Tensor, absent: Tensor) -> Tensor:
    """One γ for the pixels of each predicted class (6.15 to 6.17), or its value in `absent`."""
    scores, agree, labels = (gather_ranks(x.flatten()) for x in (scores.float(), agree, labels))
    gammas = []
    for label, otherwise in enumerate(absent):
        own = labels == label
        above_its_own = torch.nextafter(
            scores.masked_fill(~own, -torch.inf).max(), scores.max() + 1
        )
        gamma = _rejecting(torch.where(own, scores, above_its_own), (own & ~agree).sum())
        gammas.append(torch.where(own.any(), gamma, otherwise))
    return torch.stack(gammas)


def follow_gamma(kept: Tensor, step_gamma: Tensor, step: int) -> None:
    """Move the γ that will be deployed towards this step's, which is one noisy batch's."""
    rate = max(0.02, 1 / (step + 1))
    kept.copy_(torch.where(kept.isnan(), step_gamma, torch.lerp(kept, step_gamma, rate)))
