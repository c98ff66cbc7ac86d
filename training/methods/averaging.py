"""Running means of a network's weights: an averaged teacher, and the weights that a stage keeps."""

import torch
from torch import Tensor

from training.networks.segmentation import SegmentationNetwork


def averaged_tensors(network: SegmentationNetwork) -> list[Tensor]:
    """The weights and batch statistics. γ is a running mean already."""
    tensors = (*network.parameters(), *network.buffers())
    return [x for x in tensors if x.is_floating_point() and x is not network.gamma]


@torch.no_grad()
def move_towards(mean: list[Tensor], newest: list[Tensor], rate: float) -> None:
    torch._foreach_lerp_(mean, newest, rate)
