"""Paint, tar, covers and shade. They lie flat, so they keep the ground's label and block no way.

Images are N×3×H×W in 0 to 1, and `ground` is their N×H×W mask.
"""

import torch
from torch import Tensor
from torch.nn import functional

from training.data.corruptions import clouds, coin, uniform
from training.data.pasting import horizon, log_uniform, placed, random_points


def paint(images: Tensor, ground: Tensor, marks: Tensor) -> Tensor:
    """Worn white, yellow or dark `marks`, foreshortened as the ground is."""
    width = log_uniform(images, 0.12, 0.9)
    sizes = torch.stack([width, width * log_uniform(images, 0.1, 0.5)], dim=1)
    turns = uniform(images, -0.15, 0.15).flatten()
    mark = placed(marks, sizes, random_points(ground), turns, images.shape[2:])
    worn = (0.6 + 0.4 * clouds(images, 40)) * uniform(images, 0.4, 1.1)
    yellow = (
        images.new_ones(1, 3, 1, 1)
        - 0.175 * torch.arange(3, device=images.device).view(1, 3, 1, 1) ** 2
    )
    brightness = (0.35 + 1.3 * images.mean(dim=(1, 2, 3), keepdim=True)).clamp_max(1)
    colour = torch.where(coin(images, 0.25), yellow, 1) * brightness
    colour = torch.where(coin(images, 0.25), brightness * uniform(images, 0.1, 0.35), colour)
    return torch.lerp(images, colour, (mark * worn * ground[:, None]).clamp_max(1))


def inlay(images: Tensor, ground: Tensor, marks: Tensor, widths: tuple[float, float]) -> Tensor:
    """`marks` darken the ground under one half, and brighten it over that.

    The nearer the horizon, the smaller and flatter each is, which tells it from an obstacle.
    """
    centres = random_points(ground)
    below = ((centres[:, 1] - horizon(ground)) / 2).clamp_min(0.06)
    width = below * log_uniform(images, *widths)
    flatness = (below * log_uniform(images, 0.5, 1.1)).clamp(0.1, 0.55)
    sizes, turns = torch.stack([width, width * flatness], dim=1), uniform(images, -0.06, 0.06)
    change = placed(2 * marks - 1, sizes, centres, turns.flatten(), images.shape[2:])
    tint = uniform(images, 0.92, 1.08, 3) * uniform(images, 0.6, 1.1)
    return (images * (1 + change * tint * ground[:, None])).clamp(0, 1)


def _shaded(images: Tensor, ground: Tensor, field: Tensor) -> Tensor:
    """Where `field` is high, with a hard or soft edge, and lit by the blue sky."""
    shade = ((field - uniform(images, 0.4, 0.65)) * uniform(images, 8, 60)).clamp(0, 1)
    bluish = 1 - uniform(images, 0, 0.08) * torch.arange(3, device=images.device).view(1, 3, 1, 1)
    return images * (1 - shade * ground[:, None] * uniform(images, 0.3, 0.85) * bluish)


def dappled_shade(images: Tensor, ground: Tensor) -> Tensor:
    """That of leaves, in perspective. With the exposure set for the shade, the spots glare."""
    leaves = images.new_empty(len(images), 1, 128, 128)
    canopy = 0.4 * clouds(leaves, 9) + 0.3 * clouds(leaves, 40) + 0.3 * clouds(leaves, 128)
    steps = torch.linspace(-1, 1, images.shape[-1], device=images.device)
    below = (steps[:, None] - horizon(ground).view(-1, 1, 1)).clamp_min(0) + 0.25
    distance = log_uniform(images, 0.15, 0.6).view(-1, 1, 1) / below
    aside = (steps + uniform(images, -0.6, 0.6)[:, 0]) * distance
    grid = torch.stack([aside, 3 * distance.expand_as(aside)], dim=3)
    field = functional.grid_sample(canopy, grid, "bilinear", "reflection", False)
    sunlit = images * (1 + ground[:, None] * uniform(images, -0.3, 0.9).clamp_min(0))
    return _shaded(sunlit, ground, 0.27 + 0.55 * field).clamp_max(1)


def shadows(images: Tensor, ground: Tensor) -> Tensor:
    """The broad ones of trees and houses."""

    def bands(rows: int, columns: int) -> Tensor:
        coarse = torch.rand(len(images), 1, rows, columns, device=images.device)
        return functional.interpolate(coarse, images.shape[2:], mode="bilinear")

    leaves = uniform(images, -0.2, 0.6).clamp_min(0)
    return _shaded(images, ground, torch.lerp(bands(9, 3), bands(images.shape[2] // 4, 14), leaves))
