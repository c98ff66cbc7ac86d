"""Augmenting the labelled crops by the batch, on the device.

The host chooses which crops get an effect, so each is computed for those alone and no step waits.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.data import unknown
from training.data.batches import Batch
from training.data.hardships import HARDSHIPS, uniform
from training.recipes.schema import AugmentSpec
from uncert_seg_ros.perception.classes import UNCERTAIN_ID, VOID_ID

_THING_SIDES, _OBSTACLE_SIDES = (0.15, 0.9), (0.035, 0.2)  # as shares of the crop's
_TILTED = 0.15
_FULL_WEIGHT_AREA, _MAX_EMPHASIS = 0.04, 5


def _table(chosen: Sequence[str], classes: Sequence[str]) -> Tensor:
    return torch.tensor([i < len(classes) and classes[i] in chosen for i in range(256)])


class Augmentation(nn.Module):
    """Unknown pixels are labelled 254. `cutouts` must be set if the spec pastes any."""

    cutouts: Tensor
    is_rare: Tensor
    is_ground: Tensor

    def __init__(self, spec: AugmentSpec, classes: Sequence[str]) -> None:
        super().__init__()
        self.spec = spec
        self.register_buffer("cutouts", torch.empty(0, dtype=torch.uint8), persistent=False)
        self.register_buffer("is_rare", _table(spec.rare_classes, classes), persistent=False)
        self.register_buffer("is_ground", _table(spec.ground or classes, classes), persistent=False)

    def forward(self, batch: Batch, rng: np.random.Generator) -> Batch:
        if self.spec == AugmentSpec():
            return batch
        crops = _Crops(self, batch, rng)
        with torch.no_grad(), torch.autocast(crops.images.device.type, enabled=False):
            crops.tilt()
            crops.paste_rare_classes()
            crops.paste_unknown_things()
            crops.replace_with_strangers()
            crops.add_hardships()
            crops.blank()
            crops.turn()
        images = (crops.images * 255).round_().permute(0, 2, 3, 1)
        return batch | {"source": images, "labels": crops.labels, "emphasis": crops.emphasis}


class _Crops:
    def __init__(self, owner: Augmentation, batch: Batch, rng: np.random.Generator) -> None:
        self.owner, self.spec, self.rng = owner, owner.spec, rng
        self.images = batch["source"].permute(0, 3, 1, 2) / 255
        self.labels, self.emphasis = batch["labels"].clone(), batch["emphasis"].clone()

    def _on_device(self, indices: np.ndarray) -> Tensor:
        return torch.from_numpy(indices).to(self.images.device, non_blocking=True)

    def _chosen(self, share: float) -> Iterator[Tensor]:
        """The rows that get an effect, once; or not at all, if there are none."""
        rows = np.flatnonzero(self.rng.random(len(self.images)) < share)
        if rows.size:
            yield self._on_device(rows)

    def _cutouts(self, count: int) -> Tensor:
        bank = self.owner.cutouts
        return bank[self._on_device(self.rng.integers(len(bank), size=count))] / 255

    def _mark_unknown(self, rows: Tensor, covered: Tensor) -> None:
        """A small thing weighs more by the pixel: a loss by area would never learn it."""
        area = covered.float().mean(dim=(1, 2), keepdim=True).clamp_min(1e-6)
        weight = (_FULL_WEIGHT_AREA / area).sqrt().clamp(1, _MAX_EMPHASIS)
        self.labels[rows] = self.labels[rows].masked_fill(covered, UNCERTAIN_ID)
        self.emphasis[rows] = torch.where(covered, weight, self.emphasis[rows])

    def _all_unknown(self, rows: Tensor) -> None:
        self._mark_unknown(rows, torch.ones_like(self.labels[rows], dtype=torch.bool))

    def tilt(self) -> None:
        for rows in self._chosen(_TILTED * self.spec.hardships):
            images = self.images[rows]
            angle = uniform(images, -0.17, 0.17).flatten()
            cos, sin, zero = angle.cos(), angle.sin(), torch.zeros_like(angle)
            matrix = torch.stack([cos, -sin, zero, sin, cos, zero], dim=1).view(-1, 2, 3)
            grid = functional.affine_grid(matrix, list(images.shape), align_corners=False)
            self.images[rows] = functional.grid_sample(
                images, grid, "bilinear", "reflection", False
            )
            from_void = VOID_ID - self.labels[rows, None].float()  # so that the corners are void
            turned = functional.grid_sample(from_void, grid, "nearest", "zeros", False)
            self.labels[rows] = (VOID_ID - turned[:, 0]).byte()

    def paste_rare_classes(self) -> None:
        """From another crop, which also teaches that a pasted edge does not mean unknown."""
        for rows in self._chosen(self.spec.rare_share * bool(self.spec.rare_classes)):
            donors = (rows + int(self.rng.integers(1, max(2, len(self.images))))) % len(self.images)
            rare = self.owner.is_rare[self.labels[donors].long()].float()[:, None]
            alpha = (3 * functional.avg_pool2d(rare, 3, 1, 1) - 1).clamp(0, 1)
            self.images[rows] = torch.lerp(self.images[rows], self.images[donors], alpha)
            covered = alpha[:, 0] > 0.5
            self.labels[rows] = torch.where(covered, self.labels[donors], self.labels[rows])

    def paste_unknown_things(self) -> None:
        spec = self.spec
        for share, sides, dullness in (
            (spec.things, _THING_SIDES, 0.2),
            (spec.obstacles, _OBSTACLE_SIDES, 0.5),
            (spec.obstacles / 2, _OBSTACLE_SIDES, 0.5),
        ):
            for rows in self._chosen(share):
                centres = unknown.random_points(self.owner.is_ground[self.labels[rows].long()])
                if sides is _THING_SIDES:  # a large thing stands on the ground, and rises from it
                    centres[:, 1] -= 0.6 * torch.rand_like(centres[:, 1])
                self.images[rows], alpha = unknown.paste(
                    self.images[rows], self._cutouts(len(rows)), centres, sides, dullness
                )
                self._mark_unknown(rows, alpha[:, 0] > 0.4)

    def replace_with_strangers(self) -> None:
        for rows in self._chosen(self.spec.strangers):
            self.images[rows] = unknown.stranger(self.images[rows], self._cutouts(len(rows)))
            self._all_unknown(rows)

    def add_hardships(self) -> None:
        for effect, share in HARDSHIPS:
            for rows in self._chosen(share * self.spec.hardships):
                self.images[rows] = effect(self.images[rows]).clamp(0, 1)

    def blank(self) -> None:
        for rows in self._chosen(self.spec.blanks):
            self.images[rows], part = unknown.blank(self.images[rows])
            self._mark_unknown(rows, part[:, 0] > 0.5)

    def turn(self) -> None:
        for rows in self._chosen(self.spec.turned):
            self.images[rows] = self.images[rows].rot90(int(self.rng.choice([1, 2, 2, 3])), (2, 3))
            self._all_unknown(rows)
