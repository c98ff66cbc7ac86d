"""The prototype branch: a per-pixel projection, compared with prototypes by cosine (§6.2.1)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.networks.backbone import conv_block


def class_sums(embeddings: Tensor, labels: Tensor, classes: int) -> Tensor:
    """K×F sums of N×F×h×w embeddings under N×H×W labels, which are downsampled to match."""
    labels = functional.interpolate(
        labels[:, None].float(), embeddings.shape[2:], mode="nearest-exact"
    )
    members = labels.reshape(1, -1) == torch.arange(classes, device=labels.device)[:, None]
    with torch.autocast(embeddings.device.type, enabled=False):  # the sums overflow in half
        return members.float() @ embeddings.float().permute(0, 2, 3, 1).flatten(0, 2)


def updated_prototypes(sums: Tensor, previous: Tensor, momentum: float = 0) -> Tensor:
    """Equation 6.1. A class that is absent keeps its previous prototype (§6.13.9)."""
    blended = momentum * previous + (1 - momentum) * functional.normalize(sums, dim=1)
    present = sums.detach().abs().sum(dim=1, keepdim=True) > 0
    return torch.where(present, functional.normalize(blended, dim=1), previous)


def cosines(embeddings: Tensor, prototypes: Tensor) -> Tensor:
    """Equation 6.2."""
    return functional.conv2d(embeddings, prototypes[:, :, None, None])


class PrototypeBranch(nn.Module):
    prototypes: Tensor
    gamma_offsets: Tensor
    summing: Tensor

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.projection = nn.Sequential(conv_block(width, width, 1), nn.Conv2d(width, width, 1))
        self.register_buffer("prototypes", torch.zeros(classes, width))
        # Each class's γ less the shared one: zero unless training keeps one γ per class.
        self.register_buffer("gamma_offsets", torch.zeros(classes))
        self.register_buffer("summing", torch.ones(1, width, 1, 1), persistent=False)

    def learn_prototypes(self) -> None:
        """In place of class means, which stay bunched. The weight keeps its name."""
        shape = self.prototypes.shape
        del self.prototypes
        self.prototypes = nn.Parameter(functional.normalize(torch.randn(shape), dim=1))

    @property
    def is_learnt(self) -> bool:
        return isinstance(self.prototypes, nn.Parameter)

    def unit_prototypes(self) -> Tensor:
        return functional.normalize(self.prototypes, dim=1) if self.is_learnt else self.prototypes

    def embed(self, features: Tensor) -> Tensor:
        return functional.normalize(self.projection(features).float(), dim=1)

    def forward(self, features: Tensor) -> Tensor:
        """The cosines, scaled after the comparison, where there are K channels and not F."""
        projected = self.projection(features).float()
        # Unlike a sum, a convolution runs in onnxruntime's own memory layout.
        squares = functional.conv2d(projected * projected, self.summing)
        return cosines(projected, self.unit_prototypes()) / squares.clamp_min(1e-12).sqrt()
