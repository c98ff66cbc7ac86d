"""The one-class contrastive loss with its label-noise mask (5.7 to 5.11)."""

import torch
from torch import Tensor


def one_class_loss(points: Tensor, outlier: Tensor, temperature: float, rejection: float) -> Tensor:
    """The mean over the in-distribution anchors among P×F unit vectors; zero with fewer than two.

    Masks stand in for indexing, whose result has a size that the host would have to wait for.
    """
    with torch.autocast(points.device.type, enabled=False):
        alike = points @ points.T / temperature
    inlier, lowest = ~outlier, torch.finfo(alike.dtype).min
    likeness = alike.detach().masked_fill(outlier[:, None], lowest).amax(dim=0)
    rank = likeness.masked_fill(inlier, torch.inf).argsort().argsort()
    kept = rank < outlier.sum() - (rejection * outlier.sum().double()).long()
    positive = inlier & ~torch.eye(len(points), dtype=torch.bool, device=points.device)
    denominator = alike.masked_fill(~(positive | kept), lowest).logsumexp(dim=1)
    terms = denominator - (alike * positive).sum(dim=1) / (inlier.sum() - 1).clamp_min(1)
    anchor = inlier & (inlier.sum() > 1)
    return terms.masked_fill(~anchor, 0).sum() / anchor.sum().clamp_min(1)
