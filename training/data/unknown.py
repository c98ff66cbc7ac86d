"""What no class describes: outliers, blank regions and dense fog.

Images are N×3×H×W in 0 to 1, and cut-outs N×4×h×w with their alpha last.
"""

import torch
from torch import Tensor
from torch.nn import functional

from training.data.corruptions import clouds, coin, ramp, uniform

_LEAST_LIGHT = 0.03  # of a scene's own, through fog: with less, its contrast is a few grey levels


def varied(cutouts: Tensor, others: Tensor, dullness: float) -> Tensor:
    """In other colours, and some in the outline of `others`, as a few hundred are soon learnt."""
    colours, alpha = cutouts[:, :3], torch.where(coin(cutouts, 0.2), others[:, 3:], cutouts[:, 3:])
    colours = torch.where(coin(cutouts, 0.15), colours.roll(1, dims=1), colours)
    colours = torch.where(coin(cutouts, 0.15), colours.flip(1), colours)
    colours = colours.clamp_min(1e-4) ** uniform(cutouts, -0.5, 0.5).exp()
    grey = colours.mean(dim=1, keepdim=True)
    colours = torch.lerp(colours, grey, uniform(cutouts, 0.3, 1) * coin(cutouts, dullness))
    return torch.cat([colours, alpha], dim=1)


def dense_fog(images: Tensor) -> tuple[Tensor, Tensor]:
    """Fog over flat ground, and the N×H×W pixels that it hides."""
    distance = 0.06 / (ramp(images) - uniform(images, 0.2, 0.7)).clamp_min(0.06)
    seen = (-distance * (0.8 + 0.4 * clouds(images, 3)) * uniform(images, 2.5, 12)).exp()
    fog = uniform(images, 0.5, 0.95) + uniform(images, -0.02, 0.02, 3)
    grain = torch.randn_like(images) * uniform(images, -0.008, 0.008).clamp_min(0)
    return (images * seen + fog * (1 - seen) + grain).clamp(0, 1), seen[:, 0] < _LEAST_LIGHT


def blank(images: Tensor) -> tuple[Tensor, Tensor]:
    """A part of each image, or all of it, covered, saturated or garbled; and that part."""
    low, across = ramp(images) > uniform(images, 0.3, 0.9), ramp(images.mT).mT
    stripe = (across - uniform(images, 0, 1)).abs() < uniform(images, 0.1, 0.4)
    smear = clouds(images, 3) > uniform(images, 0.45, 0.7)
    part = torch.where(coin(images, 0.5), smear, torch.where(coin(images, 0.5), low, stripe))
    part = (part | coin(images, 0.3)).float()
    level = uniform(images, -0.4, 1.3).clamp(0, 1) + uniform(images, -0.3, 0.3, 3) * coin(
        images, 0.3
    )
    grain = torch.randn_like(images) * uniform(images, 0, 0.7) ** 2 * coin(images, 0.5)
    shade = 0.2 * (clouds(images, 4, 3) - 0.5) * coin(images, 0.3)
    return torch.lerp(images, (level + grain + shade).clamp(0, 1), part), part


def whole_image_outlier(images: Tensor, cutouts: Tensor) -> Tensor:
    """An outlier's photo in place of each image; half are seen through a coloured haze."""
    photos = functional.interpolate(cutouts[:, :3], images.shape[2:], mode="bilinear")
    haze = uniform(images, 0.2, 0.8) * coin(images, 0.5) * (0.6 + 0.4 * clouds(images, 2))
    return photos * (1 - haze) + uniform(images, 0, 0.8, 3) * haze
