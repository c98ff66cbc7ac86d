"""Frames with unknown things pasted in. Each batch depends on the seed and its step alone.

They are as whole as they can be. The network reads the whole scene, so it answers otherwise on a
part of it, and would unlearn that difference in place of the site.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from training.adaptation.lessons import Lesson
from training.adaptation.recipe import AdaptationRecipe
from training.adaptation.teacher import STRIDE, resampled, turn
from training.data.augmentation import Augmentation
from training.data.colour import change_colours, draw_colour_change
from training.data.made_up_things import CUTOUT_SIDE, made_up_thing
from training.losses.supervised import rare_class_weights
from training.recipes.data_schema import AugmentSpec
from uncert_seg_ros.perception.classes import UNCERTAIN_ID, VOID_ID

_THINGS = 300
_MOST_ZOOM = 3  # the robot will come nearer to what was labelled
_MOST_LABEL_WEIGHT, _MOST_TEACHER_WEIGHT = 12, 3
_PASTED = {
    "large_outliers": 0.05,
    "small_outliers": 0.9,
    "blanks": 0.02,
    "dense_fog": 0.02,
    "turned": 0.02,
}


@dataclass(frozen=True)
class Crops:
    images: Tensor  # N×H×W×3
    logits: Tensor  # N×(K+1)×h×w
    labels: Tensor  # N×h×w
    label_weights: Tensor  # 0 where there is no label
    teacher_weights: Tensor  # 0 where the teacher is not followed
    unknown: Tensor  # each cell's weight as a part of an unknown thing, or 0


def _things(lessons: Sequence[Lesson], people: list[int], rng: np.random.Generator) -> Tensor:
    """Up to half are filled with a piece of the footage, since real things are seldom plain.

    No piece shows a person, or the model would learn to doubt their clothes.
    """
    things = [made_up_thing(rng) for _ in range(_THINGS)]
    for thing in things[::2]:
        rgb = (lesson := lessons[int(rng.integers(len(lessons)))]).image.numpy()
        side = rng.integers(min(rgb.shape[:2]) // 8, min(rgb.shape[:2]) // 2)
        top, left = rng.integers(len(rgb) // 2 - side + 1), rng.integers(rgb.shape[1] - side)
        rows, columns = (slice(x // STRIDE, (x + side) // STRIDE + 1) for x in (top, left))
        if np.isin(lesson.logits[:-1, rows, columns].argmax(dim=0), people).any():
            continue
        piece = cv2.resize(rgb[top : top + side, left : left + side], (CUTOUT_SIDE, CUTOUT_SIDE))
        thing[..., :3] = piece // 2 + thing[..., :3] // 2
    return torch.from_numpy(np.stack(things)).permute(0, 3, 1, 2)


def _label_weights(lessons: Sequence[Lesson]) -> Tensor:
    """By label, with a mean of 1. Without them, all doubtful ground goes to the larger class."""
    counts = torch.stack([x.labels.flatten().bincount(minlength=256) for x in lessons]).sum(dim=0)
    counts[VOID_ID] = 0
    weights = (counts.max() / counts.clamp_min(1)).clamp_max(_MOST_LABEL_WEIGHT) * (counts > 0)
    return weights * counts.sum() / (weights * counts).sum().clamp_min(1)


def _teacher_weights(lessons: Sequence[Lesson], classes: int) -> Tensor:
    """By the teacher's class. What is rare in the footage, such as people, is forgotten first."""
    counts = sum(x.logits[:-1].argmax(dim=0).flatten().bincount(minlength=classes) for x in lessons)
    return torch.from_numpy(rare_class_weights(np.asarray(counts), _MOST_TEACHER_WEIGHT))


class CropSource:
    def __init__(
        self,
        lessons: Sequence[Lesson],
        recipe: AdaptationRecipe,
        multiple: int,
        classes: Sequence[str],
        ground: Sequence[str],
        people: list[int],
        device: torch.device,
    ) -> None:
        self._lessons, self._recipe, self._device = lessons, recipe, device
        self._longest = max(1, recipe.crop // multiple) * multiple
        kinds = np.array([lesson.kind for lesson in lessons])
        rest = max(1e-6, 1 - recipe.labelled_share - recipe.rehearsed_share)
        shares = {"labelled": recipe.labelled_share, "rehearsed": recipe.rehearsed_share}
        odds = np.array([shares.get(kind, rest) / (kinds == kind).sum() for kind in kinds])
        self._chances = odds / odds.sum()
        self._label_weights = _label_weights(lessons).to(device)
        self._teacher_weights = _teacher_weights(lessons, len(classes)).to(device)
        self.corrects_teacher = any(x.roll or x.kind == "labelled" for x in lessons)
        self._paste = Augmentation(
            AugmentSpec.model_validate({"ground": ground, **_PASTED}), classes
        )
        self._paste.cutouts = _things(lessons, people, np.random.default_rng(recipe.seed))
        self._paste.to(device)

    def _window(self, lesson: Lesson, size: np.ndarray, rng: np.random.Generator) -> Tensor:
        """Unless it is zoomed or turned, it lies on whole cells, and so blurs no logit."""
        sides = np.array(lesson.image.shape[1::-1])
        zoom = _MOST_ZOOM ** min(0, rng.uniform(-1, 1)) if lesson.kind == "labelled" else 1
        part = size * zoom
        corner = STRIDE * rng.integers((sides - part) // STRIDE + 1)
        roll, mirror = rng.choice([0, 0, lesson.roll]), rng.choice([-1, 1])
        # A rolled frame's mirror image is that of another camera.
        linear = turn(roll).numpy() * part * [mirror if roll == lesson.roll else 1, 1]
        matrix = np.column_stack([linear, 2 * corner + part - sides]) / sides[:, None]
        return torch.tensor(matrix, dtype=torch.float32)

    def _crop(self, lesson: Lesson, rng: np.random.Generator) -> tuple[Tensor, ...]:
        size = [min(side, self._longest) for side in lesson.image.shape[:2]]
        window, cells = self._window(lesson, np.array(size[::-1]), rng), [x // STRIDE for x in size]
        marks = torch.stack([VOID_ID - lesson.labels, lesson.follows_teacher])  # 0 past the edge
        image, logits, marks = (
            x[None].to(self._device).float()
            for x in (lesson.image.permute(2, 0, 1), lesson.logits, marks)
        )
        image = resampled(image, window, size, fill="reflection")
        marks = resampled(marks, window, cells, "nearest", "zeros")
        labels = (VOID_ID - marks[:, 0]).byte()
        return image.permute(0, 2, 3, 1), resampled(logits, window, cells), labels, marks[:, 1] > 0

    def __call__(self, step: int) -> list[Crops]:
        """One for each frame, since their sizes may differ."""
        recipe, rng = self._recipe, np.random.default_rng([self._recipe.seed, step])
        torch.manual_seed(int(rng.integers(2**62)))
        picks = rng.choice(len(self._lessons), recipe.batch_size, p=self._chances)
        return [self._prepared(self._lessons[pick], rng) for pick in picks]

    def _prepared(self, lesson: Lesson, rng: np.random.Generator) -> Crops:
        images, logits, labels, follows_teacher = self._crop(lesson, rng)
        colours = draw_colour_change(self._recipe.jitter, rng)[None]
        images = change_colours(images, torch.from_numpy(colours).to(self._device))
        said = logits[:, :-1].argmax(dim=1)
        scene = torch.where(labels == VOID_ID, said.byte(), labels)
        scene = functional.interpolate(scene[:, None], images.shape[1:3])[:, 0]
        batch = {"source": images, "labels": scene, "emphasis": torch.ones_like(images[..., 0])}
        batch = self._paste(batch, rng)
        covered = (batch["labels"] == UNCERTAIN_ID).float()
        share = functional.avg_pool2d(covered, STRIDE)
        weight = functional.avg_pool2d(covered * batch["emphasis"], STRIDE)
        is_near = functional.max_pool2d(share, 5, 1, 2) > 0  # its shadow and its edge
        labels, unknown = labels.masked_fill(is_near, VOID_ID), weight * (share > 0.5)
        followed = self._teacher_weights[said] * (follows_teacher & ~is_near)
        return Crops(
            batch["source"], logits, labels, self._label_weights[labels.long()], followed, unknown
        )
