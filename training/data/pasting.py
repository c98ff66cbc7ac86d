"""Placing cut-outs in crops so that neither their edge nor their light gives them away.

Images are N×3×H×W in 0 to 1, and cut-outs N×4×h×w with their alpha last. Points and sizes are
N×2 with x first: points run from -1 to 1, and sizes are shares of the crop's height.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from training.data.corruptions import coin, uniform


def log_uniform(like: Tensor, low: Tensor | float, high: Tensor | float) -> Tensor:
    """One number for each image."""
    return low * (high / low) ** uniform(like, 0, 1).flatten()


def random_points(preference: Tensor) -> Tensor:
    """For each N×H×W map, one of the pixels with the highest whole number."""
    coarse = preference[:, ::4, ::4].float()
    rows, columns = coarse.shape[1:]
    best = (coarse + torch.rand_like(coarse)).flatten(1).argmax(dim=1)
    return (
        torch.stack([(best % columns + 0.5) / columns, (best // columns + 0.5) / rows], 1) * 2 - 1
    )


def horizon(ground: Tensor) -> Tensor:
    """The highest row of each N×H×W mask, from -1 to 1; 1 where the mask is empty."""
    return 1 - 2 * ground.any(dim=2).cumsum(dim=1).clamp_max(1).float().mean(dim=1)


def placed(
    maps: Tensor, sizes: Tensor, centres: Tensor, turns: Tensor, shape: Sequence[int]
) -> Tensor:
    """`maps` on empty crops, turned by N angles. A negative width mirrors."""
    cos, sin = turns.cos(), turns.sin()
    linear = torch.stack([cos, sin, -sin, cos], dim=1).view(-1, 2, 2) / sizes[..., None]
    linear[..., 0] *= shape[1] / shape[0]
    matrix = torch.cat([linear, -linear @ centres[..., None]], dim=2)
    grid = functional.affine_grid(matrix, [len(maps), 1, *shape], align_corners=False)
    # Each takes the copy nearest to its size, or a small one would stand out by its aliasing.
    shrink = (maps.shape[2] / (sizes[:, 1] * shape[0])).view(-1, 1, 1, 1) * uniform(maps, 0.7, 1.6)
    found = functional.grid_sample(maps, grid, align_corners=False)
    for factor in (2, 4, 8, 16):
        maps = functional.avg_pool2d(maps, 2)
        smaller = functional.grid_sample(maps, grid, align_corners=False)
        found = torch.where(shrink > 0.8 * factor, smaller, found)
    return found


def paste(
    images: Tensor, cutouts: Tensor, sizes: Tensor, centres: Tensor, most_turn: float
) -> tuple[Tensor, Tensor]:
    """The images with one cut-out each, lit like them and with a shadow; and its N×H×W alpha."""
    daylight = (images.mean(dim=(1, 2, 3), keepdim=True) / 0.4).clamp(0.2, 1.2)
    colours, alpha = cutouts[:, :3] * daylight * uniform(images, 0.5, 1.15), cutouts[:, 3:]
    mirror = 1 - 2 * coin(images, 0.5).flatten()
    thing = placed(
        torch.cat([colours.clamp(0, 1) * alpha, alpha], dim=1),
        torch.stack([sizes[:, 0] * mirror, sizes[:, 1]], dim=1),
        centres,
        uniform(images, -most_turn, most_turn).flatten(),
        images.shape[2:],
    )
    alpha = thing[:, 3:]
    shadow = functional.avg_pool2d(functional.pad(alpha, (0, 0, 2, -2)), (3, 5), 1, (1, 2))
    shaded = images * (1 - shadow * uniform(images, -0.3, 0.6).clamp_min(0))
    return shaded * (1 - alpha) + thing[:, :3], alpha[:, 0]
