"""The old model as a teacher: what it says of each frame, in the view that it knows best."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from training.adaptation.trainable import COSINE_TO_LOGIT, logits_of
from training.networks.segmentation import SegmentationNetwork, channels_first

STRIDE = 4  # pixels in a cell of the teacher's maps
_ROLL_STEP, _ROLL_FRAMES = 10, 12
_CLEAR_GAIN = 0.015  # in the share of certain cells: less is noise


def turn(degrees: float) -> Tensor:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return torch.tensor([[cos, -sin], [sin, cos]])


def resampled(
    maps: Tensor, matrix: Tensor, size: Sequence[int], mode: str = "bilinear", fill: str = "border"
) -> Tensor:
    """1×C×h×w. The 2×3 `matrix` leads from the result's points to those of `maps`, in -1 to 1."""
    grid = functional.affine_grid(matrix[None].to(maps.device), [1, 1, *size], False)
    return functional.grid_sample(maps, grid, mode, fill, False)


class View:
    """One pass over a frame that is turned level. Its maps are at the frame's own cells."""

    @torch.no_grad()
    def __init__(self, network: SegmentationNetwork, rgb: np.ndarray, roll: float) -> None:
        multiple, sides = network.backbone.multiple, torch.tensor(rgb.shape[1::-1]).float()
        around = (turn(roll).abs() @ sides / multiple).round() * multiple
        linear = turn(roll) * around / sides[:, None]
        there, self._back = (functional.pad(x, (0, 1)) for x in (linear, linear.inverse()))
        image = channels_first(torch.tensor(rgb[None], device=network.gamma.device))
        if roll:
            image = resampled(image, there, around.int().tolist()[::-1], fill="reflection")
        self._encoded = network.encode(image.contiguous(memory_format=torch.channels_last))
        self._cells = [side // STRIDE for side in rgb.shape[:2]]
        self.logits = self._at_cells(logits_of(network, self._encoded))
        by_cosine, classes = network.scoring == "prototypes", self.logits[:-1]
        score = (classes / COSINE_TO_LOGIT if by_cosine else classes.softmax(dim=0)).amax(dim=0)
        self.certain_share = float((score >= float(network.gamma)).float().mean())

    def _at_cells(self, maps: Tensor) -> Tensor:
        return resampled(maps, self._back, self._cells)[0].cpu()

    def looks(self) -> Tensor:
        """F×h×w: how each cell looks to the encoder's middle levels, and to the decoder."""
        parts = (*self._encoded.levels[1:3], self._encoded.features)
        return torch.cat([self._at_cells(functional.normalize(part)) for part in parts])


def best_roll(teacher: SegmentationNetwork, pictures: Sequence[np.ndarray], most: float) -> float:
    """The turn of one camera's pictures at which the teacher is surest, if it clearly is."""
    some = pictures[:: -(-len(pictures) // _ROLL_FRAMES)]

    @cache
    def sureness(roll: float) -> float:
        return float(np.mean([View(teacher, x, roll).certain_share for x in some]))

    best = 0
    for step in (_ROLL_STEP, -_ROLL_STEP):
        while abs(best + step) <= most and sureness(best + step) > sureness(best):
            best += step
        if best:
            break
    return best if best and sureness(best) > sureness(0) + _CLEAR_GAIN else 0
