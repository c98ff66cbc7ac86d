"""What no class describes: pasted things, blank regions and strange pictures.

Images are N×3×H×W in 0 to 1, and cut-outs N×4×h×w with their alpha last.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from training.data.hardships import clouds, ramp, uniform


def _coin(like: Tensor, chance: float) -> Tensor:
    return uniform(like, 0, 1) < chance


def _warped(maps: Tensor, scales: Tensor, centres: Tensor, size: torch.Size) -> Tensor:
    """`maps` at N×2 shares of the picture's sides, round N×2 points in -1 to 1; x comes first."""
    matrix = torch.cat([torch.diag_embed(1 / scales), (-centres / scales)[..., None]], dim=2)
    grid = functional.affine_grid(matrix, [len(maps), 1, *size], align_corners=False)
    return functional.grid_sample(maps, grid, align_corners=False)


def random_points(allowed: Tensor) -> Tensor:
    """One of each N×H×W mask's pixels as (x, y) in -1 to 1; any, where the mask is empty."""
    coarse = allowed[:, ::4, ::4].float()
    rows, columns = coarse.shape[1:]
    best = (coarse + torch.rand_like(coarse)).flatten(1).argmax(dim=1)
    return (
        torch.stack([(best % columns + 0.5) / columns, (best // columns + 0.5) / rows], 1) * 2 - 1
    )


def paste(
    images: Tensor, cutouts: Tensor, centres: Tensor, sides: tuple[float, float], dullness: float
) -> tuple[Tensor, Tensor]:
    """The images with one cut-out each, lit like them, and its N×1×H×W alpha."""
    side = uniform(images, math.log(sides[0]), math.log(sides[1])).exp()
    stretch = uniform(images, 0.7, 1.6) * (1 - 2 * _coin(images, 0.5))
    shrink = max(1, round(cutouts.shape[-1] / (images.shape[-1] * sides[1])))
    cutouts = functional.avg_pool2d(cutouts, shrink)
    alpha = cutouts[:, 3:]
    colours = torch.where(_coin(images, 0.3), cutouts[:, :3].roll(1, dims=1), cutouts[:, :3])
    grey = colours.mean(dim=1, keepdim=True)
    colours = colours + (grey - colours) * uniform(images, 0.3, 1) * _coin(images, dullness)
    daylight = (images.mean(dim=(1, 2, 3), keepdim=True) / 0.45).clamp(0.2, 1.2)
    colours = (colours * daylight * uniform(images, 0.5, 1.2)).clamp(0, 1)
    scales = torch.cat([side * stretch, side], dim=1).flatten(1)
    placed = _warped(torch.cat([colours * alpha, alpha], 1), scales, centres, images.shape[2:])
    return images * (1 - placed[:, 3:]) + placed[:, :3], placed[:, 3:]


def blank(images: Tensor) -> tuple[Tensor, Tensor]:
    """A part of each image, or all of it, covered, saturated or garbled; and that part."""
    down = ramp(images)
    low = down > uniform(images, 0.3, 0.9)
    stripe = (down.transpose(2, 3) - uniform(images, 0, 1)).abs() < uniform(images, 0.1, 0.4)
    smear = clouds(images, 3) > uniform(images, 0.45, 0.7)
    part = torch.where(_coin(images, 0.5), smear, torch.where(_coin(images, 0.5), low, stripe))
    part = (part | _coin(images, 0.3)).float()
    level = uniform(images, -0.4, 1.3).clamp(0, 1) + uniform(images, -0.3, 0.3, 3) * _coin(
        images, 0.3
    )
    grain = torch.randn_like(images) * uniform(images, 0, 0.7) ** 2 * _coin(images, 0.5)
    shade = 0.2 * (clouds(images, 4, 3) - 0.5) * _coin(images, 0.3)
    return torch.lerp(images, (level + grain + shade).clamp(0, 1), part), part


def stranger(images: Tensor, cutouts: Tensor) -> Tensor:
    """An outlier's photo in place of each image; half are seen through a coloured haze."""
    photos = functional.interpolate(cutouts[:, :3], images.shape[2:], mode="bilinear")
    haze = uniform(images, 0.2, 0.8) * _coin(images, 0.5) * (0.6 + 0.4 * clouds(images, 2))
    return photos * (1 - haze) + uniform(images, 0, 0.8, 3) * haze
