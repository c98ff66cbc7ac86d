"""Confidence from where a pixel's features lie among the source's. Features are …×F."""

from dataclasses import dataclass

import torch
from torch import Tensor


def _class_groups(features: Tensor, labels: Tensor) -> list[Tensor]:
    return [features[labels == label].double() for label in labels.unique()]


def _whitening(centred: Tensor) -> Tensor:
    covariance = centred.T @ centred / len(centred)
    # ReLU features have dead directions, which a ridge keeps from deciding everything.
    ridge = 1e-4 * covariance.diagonal().mean() + 1e-9
    variances, directions = torch.linalg.eigh(covariance)
    return directions / (variances.clamp_min(0) + ridge).sqrt()


@dataclass(frozen=True)
class Mahalanobis:
    """Less the squared distance to the nearest class mean, under one shared covariance."""

    whitening: Tensor
    centres: Tensor

    @classmethod
    def fit(cls, features: Tensor, labels: Tensor) -> "Mahalanobis":
        groups = _class_groups(features, labels)
        whitening = _whitening(torch.cat([group - group.mean(dim=0) for group in groups]))
        centres = torch.stack([group.mean(dim=0) for group in groups]) @ whitening
        return cls(whitening.float(), centres.float())

    def __call__(self, features: Tensor) -> Tensor:
        return -((features @ self.whitening)[..., None, :] - self.centres).square().sum(-1).amin(-1)


@dataclass(frozen=True)
class GaussianMixture:
    """The log-density, less a constant, under one Gaussian a class, weighted by its share."""

    parts: list[tuple[Tensor, Tensor, float]]

    @classmethod
    def fit(cls, features: Tensor, labels: Tensor) -> "GaussianMixture":
        parts = []
        for group in _class_groups(features, labels):
            if len(group) > 1:
                mean = group.mean(dim=0)
                whitening = _whitening(group - mean)
                offset = (
                    whitening.slogdet().logabsdet + torch.tensor(len(group) / len(labels)).log()
                )
                parts.append((mean.float(), whitening.float(), float(offset)))
        return cls(parts)

    def __call__(self, features: Tensor) -> Tensor:
        terms = [c - ((features - mean) @ w).square().sum(-1) / 2 for mean, w, c in self.parts]
        return torch.stack(terms).logsumexp(dim=0)


@dataclass(frozen=True)
class Vim:
    """The logits' energy less a virtual logit: the feature's length off the principal space."""

    weight: Tensor
    bias: Tensor
    origin: Tensor
    residual_space: Tensor

    @classmethod
    def fit(cls, features: Tensor, weight: Tensor, bias: Tensor, dimensions: int) -> "Vim":
        origin = -torch.linalg.pinv(weight) @ bias
        shifted = (features - origin).double()
        space = torch.linalg.eigh(shifted.T @ shifted).eigenvectors[:, :-dimensions]
        scale = (features @ weight.T + bias).amax(dim=1).mean() / (shifted @ space).norm(
            dim=1
        ).mean()
        return cls(weight, bias, origin, (scale * space).float())

    def __call__(self, features: Tensor) -> Tensor:
        energy = (features @ self.weight.T + self.bias).logsumexp(dim=-1)
        return energy - ((features - self.origin) @ self.residual_space).norm(dim=-1)
