"""Colour jitter: drawn with each example, and applied to the whole batch on the device."""

import numpy as np
import torch
from torch import Tensor

_TO_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])
_FROM_YIQ = np.linalg.inv(_TO_YIQ)


def colour_mix(turn: float, saturation: float = 1) -> np.ndarray:
    """The 3×3 matrix that turns an RGB colour's hue by `turn` degrees, and keeps its brightness."""
    cos, sin = saturation * np.cos(np.radians(turn)), saturation * np.sin(np.radians(turn))
    return _FROM_YIQ @ np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]]) @ _TO_YIQ


def draw_colour_change(strength: float, rng: np.random.Generator) -> np.ndarray:
    """Brightness, contrast and saturation within 1 ± strength; hue within ± strength × 36°.

    As two 3×3 matrices: one for each pixel, and one for the image's mean colour.
    """
    brightness, contrast, saturation = rng.uniform(1 - strength, 1 + strength, 3)
    mix = brightness * colour_mix(36 * rng.uniform(-strength, strength), saturation)
    towards_grey = np.full((3, 3), (1 - contrast) / 3) @ mix
    return np.array([(contrast * mix).T, towards_grey.T], np.float32)


def change_colours(images: Tensor, changes: Tensor) -> Tensor:
    """N×H×W×3 in 0 to 255, as floats."""
    with torch.autocast(images.device.type, enabled=False):
        pixels = images.flatten(1, 2).float()
        offset = images[:, ::4, ::4].flatten(1, 2).float().mean(dim=1, keepdim=True) @ changes[:, 1]
        return torch.baddbmm(offset, pixels, changes[:, 0]).clamp(0, 255).view(images.shape)
