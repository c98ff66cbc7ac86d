"""Running means of a network's weights: an averaged teacher, and the weights that a stage keeps."""

from copy import deepcopy
from functools import cached_property

import torch
from torch import Tensor, nn

from training.networks.segmentation import SegmentationNetwork


def _averaged(network: SegmentationNetwork) -> list[Tensor]:
    """The weights and batch statistics. γ is a running mean already."""
    tensors = (*network.parameters(), *network.buffers())
    return [x for x in tensors if x.is_floating_point() and x is not network.gamma]


class RunningMean(nn.Module):
    """Its `network` is a copy of the one that it follows, and always runs as deployed."""

    def __init__(self, followed: SegmentationNetwork) -> None:
        super().__init__()
        self.network = deepcopy(followed).requires_grad_(False).eval()
        self._followed = (followed,)  # not a child, or a checkpoint would hold it twice

    def train(self, mode: bool = True) -> "RunningMean":
        return self

    @cached_property
    def _tensors(self) -> tuple[list[Tensor], list[Tensor]]:
        """Listed at the first step, when both networks are on their device."""
        return _averaged(self.network), _averaged(*self._followed)

    @torch.no_grad()
    def follow(self, rate: float) -> None:
        torch._foreach_lerp_(*self._tensors, rate)

    @torch.no_grad()
    def copy_back(self) -> None:
        mean, followed = self._tensors
        torch._foreach_copy_(followed, mean)
