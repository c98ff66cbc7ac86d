"""The colour changes of γ-SSL's authors: one of seven effects, and then a wide turn of the hue.

Images are N×3×H×W in 0 to 1. Brightness, contrast and saturation are left to `data.jitter`.
"""

from itertools import permutations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from training.data.colour import colour_mix
from training.data.corruptions import grey, noise, uniform

_MOST_TURN = 108  # degrees
_CHANNEL_ORDERS = torch.tensor(list(permutations(range(3))))


def _shuffled(images: Tensor) -> Tensor:
    orders = _CHANNEL_ORDERS[torch.randint(len(_CHANNEL_ORDERS), (len(images),))]
    orders = orders.to(images.device, non_blocking=True)
    return images.gather(1, orders[:, :, None, None].expand_as(images))


def equalised(images: Tensor) -> Tensor:
    """Each value becomes the share of its channel's pixels that are no brighter."""
    levels = (images * 255).round().long().flatten(2)
    counts = levels.new_zeros(*levels.shape[:2], 256).scatter_add_(
        2, levels, torch.ones_like(levels)
    )
    return (counts.cumsum(dim=2) / levels.shape[2]).gather(2, levels).view(images.shape)


def _posterised(images: Tensor) -> Tensor:
    steps = 2 ** uniform(images, 3, 6).floor()
    return (images * steps).floor() / steps


def _blurred(images: Tensor) -> Tensor:
    return functional.avg_pool2d(images, 3, 1, 1, count_include_pad=False)


def _sharpened(images: Tensor) -> Tensor:
    return images + (images - _blurred(images)) * uniform(images, 0.5, 2)


_EFFECTS = grey, _shuffled, equalised, _posterised, _sharpened, _blurred, noise


def strongly_coloured(images: Tensor, share: float, rng: np.random.Generator) -> Tensor:
    """A copy of `images`, in which each is changed with a chance of `share`."""
    images, chosen = images.clone(), rng.random(len(images)) < share
    effects = rng.integers(len(_EFFECTS), size=len(images))
    for index, effect in enumerate(_EFFECTS):
        if (rows := np.flatnonzero(chosen & (effects == index))).size:
            turns = rng.uniform(-_MOST_TURN, _MOST_TURN, rows.size)
            mixes = torch.from_numpy(np.array([colour_mix(turn) for turn in turns], np.float32))
            at, mixes = (
                x.to(images.device, non_blocking=True) for x in (torch.tensor(rows), mixes)
            )
            changed = effect(images[at]).clamp(0, 1)
            images[at] = (mixes @ changed.flatten(2)).view(changed.shape).clamp(0, 1)
    return images
