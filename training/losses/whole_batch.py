"""Statistics of the whole batch when it is split across processes."""

import torch
import torch.distributed as dist
from torch import Tensor


def world_size() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def sum_over_ranks(values: Tensor) -> Tensor:
    """For a term that every rank then computes alike; DDP's mean gives the right gradient."""
    if world_size() == 1:
        return values
    total = values.detach().clone()
    dist.all_reduce(total)
    return total + world_size() * (values - values.detach())


def gather_ranks(values: Tensor) -> Tensor:
    """Every rank's values, which must be equally many, without gradient."""
    values = values.detach().contiguous()
    if world_size() == 1:
        return values
    pieces = [torch.empty_like(values) for _ in range(world_size())]
    dist.all_gather(pieces, values)
    return torch.cat(pieces)


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Over the whole batch; zero when no weight is left."""
    total, count = sum_over_ranks(torch.stack([(values * weights).sum(), weights.sum().float()]))
    return total / count.clamp_min(1e-6)
