"""Augmenting the labelled crops by the batch, on the device.

The host chooses which crops get an effect, so each is computed for those alone and no step waits.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.data import flat_marks, road_marks, unknown
from training.data.batches import Batch
from training.data.corruptions import CORRUPTIONS, coin, ramp, uniform
from training.data.instances import Instances
from training.data.pasting import horizon, log_uniform, paste, random_points
from training.data.strong_colours import strongly_coloured
from training.recipes.data_schema import AugmentSpec
from uncert_seg_ros.perception.classes import UNCERTAIN_ID, VOID_ID

_LARGE_SIDES, _SMALL_SIDES = (0.15, 0.9), (0.025, 0.2)  # as shares of the crop's
_TAR_WIDTHS, _COVER_WIDTHS = (1, 3), (0.3, 1.1)  # in heights of the camera
_CAMERA_HEIGHTS = 0.12, 0.9  # as shares of a near instance's
_NEAR_EMPHASIS = 0.4  # or one near person would outweigh a hundred far ones
_TILTED = 0.15
_FULL_WEIGHT_AREA, _MAX_EMPHASIS = 0.04, 5


def _table(chosen: Sequence[str], classes: Sequence[str]) -> Tensor:
    return torch.tensor([i < len(classes) and classes[i] in chosen for i in range(256)])


class Augmentation(nn.Module):
    """Unknown pixels are labelled 254. If the spec pastes them, set `cutouts` and the instances."""

    cutouts: Tensor
    instances: Instances
    near_instances: Instances
    marks: Tensor
    tar: Tensor
    covers: Tensor
    is_rare: Tensor
    is_ground: Tensor

    def __init__(self, spec: AugmentSpec, classes: Sequence[str]) -> None:
        super().__init__()
        self.spec = spec
        self.register_buffer("cutouts", torch.empty(0), persistent=False)
        for name, draw, share in (
            ("marks", road_marks.painted_mark, spec.paint),
            ("tar", road_marks.tar, spec.tar),
            ("covers", road_marks.manhole_cover, spec.manhole_covers),
        ):
            bank = road_marks.bank_of(draw) if share else torch.empty(0)
            self.register_buffer(name, bank, persistent=False)
        self.register_buffer("is_rare", _table(spec.rare_classes, classes), persistent=False)
        self.register_buffer("is_ground", _table(spec.ground or classes, classes), persistent=False)

    def forward(self, batch: Batch, rng: np.random.Generator) -> Batch:
        if self.spec == AugmentSpec():
            return batch
        crops = _Crops(self, batch, rng)
        with torch.no_grad(), torch.autocast(crops.images.device.type, enabled=False):
            crops.tilt()
            crops.sidestep()
            crops.mark_the_ground()
            crops.paste_rare_classes()
            crops.paste_instances()
            crops.paste_near_instances()
            crops.paste_outliers()
            crops.replace_with_outliers()
            crops.recolour()
            crops.add_dense_fog()
            crops.corrupt()
            crops.blank()
            crops.turn()
            views = self._recoloured_views(batch, rng)
        images = (crops.images * 255).round_().permute(0, 2, 3, 1)
        labelled = {"source": images, "labels": crops.labels, "emphasis": crops.emphasis}
        return batch | labelled | views

    def _recoloured_views(self, batch: Batch, rng: np.random.Generator) -> Batch:
        views = {}
        for key, share in (
            ("student_view", self.spec.strong_student_colours),
            ("teacher_view", self.spec.strong_teacher_colours),
        ):
            if share and key in batch:
                images = strongly_coloured(batch[key].permute(0, 3, 1, 2) / 255, share, rng)
                views[key] = (images * 255).permute(0, 2, 3, 1)
        return views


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

    def _picks(self, bank: Tensor, rows: Tensor) -> Tensor:
        return self._on_device(self.rng.integers(len(bank), size=len(rows)))

    def _drawn(self, bank: Tensor, rows: Tensor) -> Tensor:
        return bank[self._picks(bank, rows)] / 255

    def _instances(self, bank: Instances, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """One for each row: the cut-outs, their sizes, and their N×1×1 labels."""
        picks = self._picks(bank.labels, rows)
        aspect, least, most = bank.shapes[picks].unbind(1)
        height = log_uniform(rows, least, most)
        sizes = torch.stack([height * aspect * log_uniform(rows, 0.9, 1.2), height], dim=1)
        return bank.cutouts[picks] / 255, sizes, bank.labels[picks].view(-1, 1, 1)

    def _ground(self, rows: Tensor) -> Tensor:
        return self.owner.is_ground[self.labels[rows].long()]

    def _mark_unknown(self, rows: Tensor, covered: Tensor) -> None:
        """A small thing weighs more by the pixel: a loss by area would never learn it."""
        area = covered.float().mean(dim=(1, 2), keepdim=True).clamp_min(1e-6)
        weight = (_FULL_WEIGHT_AREA / area).sqrt().clamp(1, _MAX_EMPHASIS)
        self.labels[rows] = self.labels[rows].masked_fill(covered, UNCERTAIN_ID)
        self.emphasis[rows] = torch.where(covered, weight, self.emphasis[rows])

    def _all_unknown(self, rows: Tensor) -> None:
        self._mark_unknown(rows, torch.ones_like(self.labels[rows], dtype=torch.bool))

    def _resample(self, rows: Tensor, grid: Tensor) -> None:
        images = self.images[rows]
        self.images[rows] = functional.grid_sample(images, grid, "bilinear", "reflection", False)
        from_void = VOID_ID - self.labels[rows, None].float()  # so that the corners are void
        moved = functional.grid_sample(from_void, grid, "nearest", "zeros", False)
        self.labels[rows] = (VOID_ID - moved[:, 0]).byte()

    def _turned_grid(self, angle: Tensor) -> Tensor:
        cos, sin, zero = angle.cos(), angle.sin(), torch.zeros_like(angle)
        matrix = torch.stack([cos, -sin, zero, sin, cos, zero], dim=1).view(-1, 2, 3)
        return functional.affine_grid(matrix, [len(angle), *self.images.shape[1:]], False)

    def tilt(self) -> None:
        for rows in self._chosen(_TILTED * self.spec.corruptions):
            self._resample(rows, self._turned_grid(uniform(rows, -0.17, 0.17).flatten()))

    def sidestep(self) -> None:
        """Flat ground shears when the camera steps aside, as from the road on to the pavement."""
        for rows in self._chosen(self.spec.sidesteps):
            grid = self._turned_grid(torch.zeros_like(rows, dtype=torch.float32))
            below = (grid[..., 1] - horizon(self._ground(rows)).view(-1, 1, 1)).clamp_min(0)
            grid[..., 0] += below * uniform(rows, -1.5, 1.5)[:, 0]
            self._resample(rows, grid)

    def mark_the_ground(self) -> None:
        for share, bank, widths in (
            (self.spec.tar, self.owner.tar, _TAR_WIDTHS),
            (self.spec.manhole_covers, self.owner.covers, _COVER_WIDTHS),
        ):
            for rows in self._chosen(share):
                images, ground = self.images[rows], self._ground(rows)
                self.images[rows] = flat_marks.inlay(
                    images, ground, self._drawn(bank, rows), widths
                )
        for rows in self._chosen(self.spec.paint):
            marks = self._drawn(self.owner.marks, rows)
            self.images[rows] = flat_marks.paint(self.images[rows], self._ground(rows), marks)
        for rows in self._chosen(self.spec.shadows):
            self.images[rows] = flat_marks.shadows(self.images[rows], self._ground(rows))
        for rows in self._chosen(self.spec.dappled_shade):
            self.images[rows] = flat_marks.dappled_shade(self.images[rows], self._ground(rows))

    def paste_rare_classes(self) -> None:
        """From another crop, which also teaches that a pasted edge does not mean unknown."""
        for rows in self._chosen(self.spec.rare_share * bool(self.spec.rare_classes)):
            donors = (rows + int(self.rng.integers(1, max(2, len(self.images))))) % len(self.images)
            rare = self.owner.is_rare[self.labels[donors].long()].float()[:, None]
            alpha = (3 * functional.avg_pool2d(rare, 3, 1, 1) - 1).clamp(0, 1)
            self.images[rows] = torch.lerp(self.images[rows], self.images[donors], alpha)
            covered = alpha[:, 0] > 0.5
            self.labels[rows] = torch.where(covered, self.labels[donors], self.labels[rows])

    def paste_instances(self) -> None:
        """Each stands on the ground, as far under the horizon as suits its height."""
        for share in (self.spec.instances, self.spec.instances / 2):
            for rows in self._chosen(share):
                images, ground = self.images[rows], self._ground(rows)
                cutouts, sizes, labels = self._instances(self.owner.instances, rows)
                height = sizes[:, 1]
                suited = (horizon(ground) + height * log_uniform(images, 1, 2.2)).clamp_max(1)
                near = (2 * ramp(images)[0] - 1 - suited.view(-1, 1, 1)).abs() < 0.15
                centres = random_points(ground * (1 + near))
                centres[:, 1] -= height * torch.where(height > 0.6, 0.6, 0.95)
                self.images[rows], alpha = paste(images, cutouts, sizes, centres, 0.08)
                covered = alpha > 0.5
                self.labels[rows] = torch.where(covered, labels, self.labels[rows])
                self._mark_unknown(rows, covered & (labels == UNCERTAIN_ID))

    def paste_near_instances(self) -> None:
        """The horizon crosses each at the camera's height, so a low camera sees only legs."""
        for rows in self._chosen(self.spec.near_instances):
            cutouts, sizes, labels = self._instances(self.owner.near_instances, rows)
            level = horizon(self._ground(rows)).clamp(-0.8, 0.6)
            below = sizes[:, 1] * (2 * uniform(rows, *_CAMERA_HEIGHTS).flatten() - 1)
            centres = torch.stack([uniform(rows, -1.05, 1.05).flatten(), level + below], dim=1)
            images, alpha = paste(self.images[rows], cutouts, sizes, centres, 0.08)
            # A real person this near is sharp, so the blur of enlarging must not be the cue.
            grain = torch.randn_like(alpha) * uniform(rows, -0.02, 0.04)[:, 0].clamp_min(0)
            self.images[rows] = (images + (alpha * grain)[:, None]).clamp(0, 1)
            self.labels[rows] = torch.where(alpha > 0.5, labels, self.labels[rows])
            self.emphasis[rows] = self.emphasis[rows] * (1 - (1 - _NEAR_EMPHASIS) * alpha)

    def paste_outliers(self) -> None:
        spec, bank = self.spec, self.owner.cutouts
        for share, sides, dullness in (
            (spec.large_outliers, _LARGE_SIDES, 0.25),
            (spec.small_outliers, _SMALL_SIDES, 0.5),
            (spec.small_outliers / 2, _SMALL_SIDES, 0.5),
        ):
            for rows in self._chosen(share):
                images, ground = self.images[rows], self._ground(rows)
                height = log_uniform(images, *sides)
                # A small thing is often a far one, where few pixels of ground would draw it.
                far = 2 * ramp(images)[0] - 1 < horizon(ground).view(-1, 1, 1) + 0.3
                is_far = coin(images, 0.5)[:, 0] & (height < 0.07).view(-1, 1, 1)
                centres = random_points(ground * (1 + (far & is_far)))
                centres[:, 1] -= height * torch.rand_like(height)  # it rises from the ground
                sizes = torch.stack([height * log_uniform(images, 0.6, 1.9), height], dim=1)
                cutouts = unknown.varied(self._drawn(bank, rows), self._drawn(bank, rows), dullness)
                self.images[rows], alpha = paste(images, cutouts, sizes, centres, 0.3)
                self._mark_unknown(rows, alpha > 0.4)

    def replace_with_outliers(self) -> None:
        for rows in self._chosen(self.spec.whole_image_outliers):
            cutouts = self._drawn(self.owner.cutouts, rows)
            self.images[rows] = unknown.whole_image_outlier(self.images[rows], cutouts)
            self._all_unknown(rows)

    def recolour(self) -> None:
        if self.spec.strong_colours:
            self.images = strongly_coloured(self.images, self.spec.strong_colours, self.rng)

    def add_dense_fog(self) -> None:
        for rows in self._chosen(self.spec.dense_fog):
            self.images[rows], hidden = unknown.dense_fog(self.images[rows])
            self._mark_unknown(rows, hidden)

    def corrupt(self) -> None:
        for effect, share in CORRUPTIONS:
            for rows in self._chosen(share * self.spec.corruptions):
                self.images[rows] = effect(self.images[rows]).clamp(0, 1)

    def blank(self) -> None:
        for rows in self._chosen(self.spec.blanks):
            self.images[rows], part = unknown.blank(self.images[rows])
            self._mark_unknown(rows, part[:, 0] > 0.5)

    def turn(self) -> None:
        for rows in self._chosen(self.spec.turned):
            turned = self.images[rows].rot90(int(self.rng.choice([1, 2, 2, 3])), (2, 3))
            self.images[rows] = functional.interpolate(turned, self.images.shape[2:])
            self._all_unknown(rows)
