"""Changes that keep the labels true, so that doubt learns where they can no longer be told.

Images are N×3×H×W in 0 to 1. Each effect draws its own strength for every image.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional


def uniform(like: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return torch.rand(len(like), channels, 1, 1, device=like.device) * (high - low) + low


def coin(like: Tensor, chance: float) -> Tensor:
    return uniform(like, 0, 1) < chance


def clouds(like: Tensor, cells: int, channels: int = 1) -> Tensor:
    coarse = torch.rand(len(like), channels, cells, cells, device=like.device)
    return functional.interpolate(coarse, like.shape[2:], mode="bilinear")


def ramp(like: Tensor) -> Tensor:
    """From 0 at the top to 1 at the bottom."""
    return torch.linspace(0, 1, like.shape[2], device=like.device).view(1, 1, -1, 1)


def _tint(images: Tensor) -> Tensor:
    tinted = images * uniform(images, 0.86, 1.14, 3)
    return tinted.clamp(1e-4, 1) ** uniform(images, -0.3, 0.3).exp()


def grey(images: Tensor) -> Tensor:
    return images.mean(dim=1, keepdim=True).expand_as(images)


def _fog(images: Tensor) -> Tensor:
    nearness = (2 * (ramp(images) - uniform(images, 0.3, 0.6))).clamp(0, 1)
    depth = (1 - 0.8 * nearness) * (0.7 + 0.6 * clouds(images, 3))
    seen = (-depth * uniform(images, 0.3, 2.6)).exp()  # denser fog is unknown
    return images * seen + uniform(images, 0.55, 0.95) * (1 - seen)


def _night(images: Tensor) -> Tensor:
    return images ** uniform(images, 1, 2.2) * uniform(images, 0.05, 0.7)


def _glare(images: Tensor) -> Tensor:
    return images + uniform(images, 0.2, 1.6) * clouds(images, 2) ** 2


def _defocus(factor: int) -> Callable[[Tensor], Tensor]:
    def blurred(images: Tensor) -> Tensor:
        small = functional.avg_pool2d(images, factor)
        return functional.interpolate(small, images.shape[2:], mode="bilinear")

    return blurred


def _motion(images: Tensor) -> Tensor:
    return functional.avg_pool2d(images, (1, 9), 1, (0, 4), count_include_pad=False)


def noise(images: Tensor) -> Tensor:
    return images + torch.randn_like(images) * 0.16 * uniform(images, 0.2, 1) ** 3


# Each with the share of the images that get it, at `corruptions: 1`.
CORRUPTIONS: list[tuple[Callable[[Tensor], Tensor], float]] = [
    (_tint, 0.5),
    (grey, 0.05),
    (_fog, 0.09),
    (_night, 0.07),
    (_glare, 0.05),
    (_defocus(2), 0.08),
    (_defocus(4), 0.035),
    (_defocus(10), 0.015),
    (_motion, 0.03),
    (noise, 0.15),
]
