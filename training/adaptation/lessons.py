"""What the new model is to say of each frame: the teacher's logits, or else a label."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from training.adaptation.footage import Picked
from training.adaptation.recipe import AdaptationRecipe
from training.adaptation.spreading import Cells, Spreading
from training.adaptation.teacher import STRIDE, View, best_roll
from training.networks.segmentation import SegmentationNetwork
from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.model_file import ModelInfo
from uncert_seg_ros.perception.scaling import scale_nearest
from uncert_seg_ros.synthetic.street_renderer import render_street

log = logging.getLogger(__name__)
T = TypeVar("T")
Kind = Literal["labelled", "unlabelled", "rehearsed"]
_MOST_LABELLED, _FRAMES_A_STREET = 200, 5
_FIRST_STREET = 5000  # no demo or test drives on these
_LEAST_FOR_ROLL = 4  # frames of a drive
_SURE_OF_PERSON = 0.5


@dataclass
class Lesson:
    kind: Kind
    image: Tensor  # H×W×3 uint8
    roll: float
    logits: Tensor  # (K+1)×h×w
    labels: Tensor  # h×w uint8: drawn or spread, and else void
    follows_teacher: Tensor  # h×w bool


def evenly(items: Sequence[T], most: int) -> list[T]:
    return [items[i] for i in np.linspace(0, len(items) - 1, min(most, len(items))).astype(int)]


def _lesson(kind: Kind, rgb: np.ndarray, roll: float, view: View) -> Lesson:
    void = torch.full(view.logits.shape[1:], VOID_ID, dtype=torch.uint8)
    return Lesson(kind, torch.tensor(rgb), roll, view.logits.half(), void, void.bool())


def _drawn(labels: np.ndarray, view: View, people: list[int]) -> Tensor:
    """A rough polygon spills over the people who stand on it, and must not make them ground."""
    drawn = torch.tensor(scale_nearest(labels, (len(labels) // STRIDE, labels.shape[1] // STRIDE)))
    is_person = view.logits[:-1].softmax(dim=0)[people].sum(dim=0) > _SURE_OF_PERSON
    return drawn.masked_fill(is_person & ~torch.isin(drawn, torch.tensor(people)), VOID_ID)


def _rolls(frames: Sequence[Picked], teacher: SegmentationNetwork, most: float) -> dict[int, float]:
    rolls = defaultdict[int, float](float)
    for drive in sorted({frame.drive for frame in frames}):
        pictures = [frame.rgb for frame in frames if frame.drive == drive]
        if len(pictures) >= _LEAST_FOR_ROLL and (roll := best_roll(teacher, pictures, most)):
            rolls[drive] = roll
            log.info("The old model sees input %d best when it is turned by %d°.", drive + 1, roll)
    return rolls


def prepare_lessons(
    frames: Sequence[Picked],
    teacher: SegmentationNetwork,
    info: ModelInfo,
    people: list[int],
    recipe: AdaptationRecipe,
) -> list[Lesson]:
    """Rendered streets are among them, so that what the footage lacks is not forgotten."""
    torch.manual_seed(recipe.seed)
    labelled = evenly([x for x in frames if x.labels is not None], _MOST_LABELLED)
    chosen = labelled + evenly([x for x in frames if x.labels is None], recipe.frames)
    rolls, lessons, anchors, drawn = _rolls(chosen, teacher, recipe.most_roll), [], [], []
    for street in range(1 + len(chosen) // _FRAMES_A_STREET):
        rgb = render_street(_FIRST_STREET + street, 0, info.network_size((3, 4))).rgb
        lessons.append(_lesson("rehearsed", rgb, 0, view := View(teacher, rgb, 0)))
        if labelled:
            anchors.append(Cells.sampled(view, view.logits[:-1].argmax(dim=0)))
    for frame in labelled:
        view = View(teacher, frame.rgb, rolls[frame.drive])
        drawn.append(Cells.sampled(view, _drawn(np.asarray(frame.labels), view, people)))
    spreading = Spreading(drawn, Cells.joined(anchors), people) if drawn else None
    if spreading:
        names = info.class_names
        for label, said in spreading.overruled.nonzero():
            log.info("The labels change some %s to %s.", names[said], names[label])
        for lesson in lessons:  # a site may look like these streets
            corrected = spreading(View(teacher, lesson.image.numpy(), 0)).logits
            lesson.follows_teacher = corrected[:-1].argmax(0) == lesson.logits[:-1].argmax(0)
    for frame in tqdm(chosen, "teacher", leave=False, disable=None):
        view = View(teacher, frame.rgb, rolls[frame.drive])
        lessons.append(lesson := _lesson("unlabelled", frame.rgb, rolls[frame.drive], view))
        if spreading:
            lesson.labels, logits, lesson.follows_teacher = spreading(view)
            lesson.logits = logits.half()
        if frame.labels is not None:
            labels = _drawn(frame.labels, view, people)
            lesson.kind, lesson.labels = "labelled", labels.where(labels != VOID_ID, lesson.labels)
            lesson.follows_teacher &= labels == VOID_ID
    return lessons
