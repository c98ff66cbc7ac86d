"""Paint and shadows. They lie flat on the ground, so they keep its label and block no way.

Images are N×3×H×W in 0 to 1, and `ground` is their N×H×W mask.
"""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from training.data.corruptions import clouds, coin, uniform
from training.data.pasting import log_uniform, placed, random_points

_SIDE, _MARKS = 128, 240
_SIGNS = "ABCDEKLOPSTUWX0358<>^/=o"


def _mark(rng: np.random.Generator) -> np.ndarray:
    """Letters, an arrow, stripes, a manhole cover or a bicycle's wheels, as seen from above."""
    mark, kind = np.zeros((_SIDE, _SIDE), np.uint8), rng.integers(8)
    thickness, white = int(rng.integers(3, 12)), (255,)
    if kind < 3:
        text, font = "".join(rng.choice(list(_SIGNS), rng.integers(1, 5))), int(rng.integers(4))
        (width, height), _ = cv2.getTextSize(text, font, 3, thickness)
        mark = np.zeros((height + 16, width + 16), np.uint8)
        cv2.putText(mark, text, (8, height + 8), font, 3, white, thickness)
        return cv2.resize(mark, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    if kind == 3:
        tip = int(rng.integers(20, _SIDE - 20)), 10
        cv2.arrowedLine(mark, (_SIDE // 2, _SIDE - 4), tip, white, 2 * thickness, tipLength=0.35)
    elif kind == 4:
        period = rng.integers(14, 64)
        mark[:, np.arange(_SIDE) % period < period * rng.uniform(0.2, 0.6)] = 255
    elif kind < 7:
        middle = _SIDE // 2, _SIDE // 2
        cv2.circle(mark, middle, _SIDE // 3, white, cv2.FILLED)
        cv2.circle(mark, middle, _SIDE // 3 - thickness, (int(rng.integers(150, 256)),), cv2.FILLED)
    else:
        for x in (32, 96):
            cv2.circle(mark, (x, 88), 25, white, thickness)
        cv2.polylines(mark, [rng.integers(24, 104, (5, 2), np.int32)], True, white, thickness)
    return mark


def painted_marks() -> Tensor:
    """N×1×h×w uint8."""
    rng = np.random.default_rng(0)
    return torch.from_numpy(np.stack([_mark(rng) for _ in range(_MARKS)]))[:, None]


def paint(images: Tensor, ground: Tensor, marks: Tensor) -> Tensor:
    """Worn white, yellow or dark `marks`, foreshortened as the ground is."""
    width = log_uniform(images, 0.12, 0.9)
    sizes = torch.stack([width, width * log_uniform(images, 0.1, 0.5)], dim=1)
    turns = uniform(images, -0.15, 0.15).flatten()
    mark = placed(marks, sizes, random_points(ground), turns, images.shape[-1])
    worn = (0.6 + 0.4 * clouds(images, 40)) * uniform(images, 0.4, 1.1)
    yellow = (
        images.new_ones(1, 3, 1, 1)
        - 0.175 * torch.arange(3, device=images.device).view(1, 3, 1, 1) ** 2
    )
    brightness = (0.35 + 1.3 * images.mean(dim=(1, 2, 3), keepdim=True)).clamp_max(1)
    colour = torch.where(coin(images, 0.25), yellow, 1) * brightness
    colour = torch.where(coin(images, 0.25), brightness * uniform(images, 0.1, 0.35), colour)
    return torch.lerp(images, colour, (mark * worn * ground[:, None]).clamp_max(1))


def shadows(images: Tensor, ground: Tensor) -> Tensor:
    """Those of trees and houses: broad, with a hard or soft edge, and lit by the blue sky."""

    def bands(rows: int, columns: int) -> Tensor:
        coarse = torch.rand(len(images), 1, rows, columns, device=images.device)
        return functional.interpolate(coarse, images.shape[2:], mode="bilinear")

    leaves = uniform(images, -0.2, 0.6).clamp_min(0)
    field = torch.lerp(bands(9, 3), bands(images.shape[2] // 4, 14), leaves)
    shade = ((field - uniform(images, 0.4, 0.65)) * uniform(images, 8, 60)).clamp(0, 1)
    bluish = 1 - uniform(images, 0, 0.08) * torch.arange(3, device=images.device).view(1, 3, 1, 1)
    return images * (1 - shade * ground[:, None] * uniform(images, 0.3, 0.85) * bluish)
