"""Spreading a few labels to all that looks like them, also against a teacher that is sure.

A linear correction of the teacher's logits is fitted to the labels. It is held small, so that the
teacher's own order of the cells survives: the surest road is the last to become sidewalk. Where
the looks of some frames say little of the others, it is little more than a shift between classes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from training.adaptation.teacher import View
from uncert_seg_ros.perception.classes import VOID_ID

_CLEAR = 0.9  # the chance from which a label spreads, where the looks say little
_CELLS_A_CLASS = 100  # from each frame
_CONTESTED = 0.15  # of a label's cells, at which the teacher must name the other class
_LEAST_SPREAD = 0.017  # of a feature, so that a nearly constant one is not blown up
_TEACHER_WEIGHT, _ANCHOR_WEIGHT = 0.3, 0.3
_RIDGES, _FOLDS = (0.5, 5.0, 50.0), 5
_AS_GOOD = 1.1  # times the least error: a few frames cannot tell these apart
_SURE, _MOST_UNKNOWN, _LEAST_LIKENESS = 0.8, -2.0, 0.5  # a chance, a logit and a cosine


@dataclass(frozen=True)
class Cells:
    looks: Tensor  # N×F
    logits: Tensor  # N×K
    unknown: Tensor
    labels: Tensor

    @classmethod
    def sampled(cls, view: View, labels: Tensor) -> "Cells":
        """Alike many of each of the h×w labels."""
        labels, logits = labels.flatten().long(), view.logits.flatten(1).T
        order, classes = torch.randperm(len(labels)), range(logits.shape[1] - 1)
        at = torch.cat([order[labels[order] == label][:_CELLS_A_CLASS] for label in classes])
        return cls(view.looks().flatten(1).T[at], logits[at, :-1], logits[at, -1], labels[at])

    @classmethod
    def joined(cls, parts: Sequence["Cells"]) -> "Cells":
        return cls(*map(torch.cat, zip(*(vars(part).values() for part in parts), strict=True)))


class Spread(NamedTuple):
    labels: Tensor  # h×w, and void where none clearly spreads
    logits: Tensor  # the teacher's, corrected
    follows_teacher: Tensor


class Spreading:
    """`frames` have the user's labels, and `anchors` the teacher's own, from other scenes."""

    def __init__(self, frames: Sequence[Cells], anchors: Cells, protected: Sequence[int]) -> None:
        drawn = Cells.joined(frames)
        classes, said = drawn.logits.shape[1], drawn.logits.argmax(dim=1)
        counts = torch.bincount(drawn.labels * classes + said, minlength=classes**2)
        counts = counts.view(classes, classes).float()
        same = torch.eye(classes, dtype=torch.bool)
        self.overruled = (counts > _CONTESTED * counts.sum(dim=1, keepdim=True)) & ~same
        self.overruled[:, list(protected)] = False  # by label, and by the teacher's class
        self._rivals = self.overruled | self.overruled.T | same
        self._rivals[list(protected)] = same[list(protected)]
        self._is_contested = self._rivals.sum(dim=1) > 1
        self._mean, self._spread = drawn.looks.mean(dim=0), drawn.looks.std(dim=0) + _LEAST_SPREAD
        self._weights = counts.new_zeros(drawn.looks.shape[1] + 1, classes)
        self._doubts, self._protected = list(self._needless_doubts(drawn)), torch.tensor(protected)
        self._least_chance = 0.0
        if self.overruled.any():
            self._fit(drawn, anchors, ridge := self._best_ridge(frames, anchors))
            self._least_chance = _CLEAR * (ridge > _RIDGES[0])

    def _standard(self, looks: Tensor) -> Tensor:
        return (looks - self._mean) / self._spread

    def _is_sure(self, logits: Tensor) -> Tensor:
        """Of its class, or at least that it is one of that class's rivals."""
        return (logits.softmax(dim=1) * self._rivals[logits.argmax(dim=1)]).sum(dim=1) > _SURE

    def _needless_doubts(self, drawn: Cells) -> Iterator[tuple[Tensor, Tensor, float]]:
        """Each label that the teacher often doubts, those cells' mean look, and their likeness."""
        is_doubted = ~self._is_sure(drawn.logits) | (drawn.unknown >= _MOST_UNKNOWN)
        for label in drawn.labels.unique():
            if is_doubted[own := drawn.labels == label].float().mean() > _CONTESTED:
                looks = functional.normalize(self._standard(drawn.looks[own & is_doubted]))
                centre = functional.normalize(looks.mean(dim=0), dim=0)
                yield label, centre, max(_LEAST_LIKENESS, float((looks @ centre).quantile(0.1)))

    def _corrected(self, looks: Tensor, logits: Tensor) -> Tensor:
        change = self._standard(looks) @ self._weights[1:] + self._weights[0]
        corrected = _TEACHER_WEIGHT * logits + change
        return corrected.masked_fill(~self._rivals[logits.argmax(dim=1)], -1e4)

    def _loss(self, cells: Cells) -> Tensor:
        """Summed over the classes, so that one small polygon counts like a whole square."""
        said = cells.logits.argmax(dim=1)
        at = self._is_contested[said] & self._rivals[said, cells.labels]
        logits, labels = self._corrected(cells.looks[at], cells.logits[at]), cells.labels[at]
        errors = functional.cross_entropy(logits, labels, reduction="none")
        return (errors / torch.bincount(labels)[labels].clamp_min(_CELLS_A_CLASS)).sum()

    def _best_ridge(self, frames: Sequence[Cells], anchors: Cells) -> float:
        """The strongest that does well on frames that it was not fitted to."""
        if len(frames) < 2 * _FOLDS:
            return _RIDGES[0]

        def error(ridge: float, fold: int) -> float:
            others = [cells for index, cells in enumerate(frames) if index % _FOLDS != fold]
            self._fit(Cells.joined(others), anchors, ridge)
            return float(self._loss(Cells.joined(frames[fold::_FOLDS])))

        errors = {ridge: sum(error(ridge, fold) for fold in range(_FOLDS)) for ridge in _RIDGES}
        return max(ridge for ridge in _RIDGES if errors[ridge] <= _AS_GOOD * min(errors.values()))

    def _fit(self, drawn: Cells, anchors: Cells, ridge: float) -> None:
        self._weights = torch.zeros_like(self._weights, requires_grad=True)
        optimiser = torch.optim.LBFGS([self._weights], max_iter=40, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimiser.zero_grad()
            total = self._loss(drawn) + _ANCHOR_WEIGHT * self._loss(anchors)
            total = total + ridge * self._weights[1:].square().sum()
            total.backward()
            return total

        optimiser.step(loss)
        self._weights.requires_grad_(False)

    def __call__(self, view: View) -> Spread:
        """No label spreads to an unknown thing. Doubt a little like a label gets no target."""
        looks, logits = view.looks().flatten(1).T, view.logits.flatten(1).T.clone()
        classes, is_known = logits[:, :-1], logits[:, -1] < _MOST_UNKNOWN
        said, is_sure = classes.argmax(dim=1), is_known & self._is_sure(classes)
        is_open, corrected = is_sure & self._is_contested[said], self._corrected(looks, classes)
        chance, labels = corrected.softmax(dim=1).max(dim=1)
        labels = labels.masked_fill(~is_open | (chance < self._least_chance), VOID_ID)
        # The rivals get the corrected odds, and the best of them the teacher's own score.
        behind = (corrected - corrected.amax(dim=1, keepdim=True)) / _TEACHER_WEIGHT
        best, worst = classes.amax(dim=1, keepdim=True), classes.amin(dim=1, keepdim=True)
        is_rival = self._rivals[said] & is_open[:, None]
        classes[is_rival] = (best + behind).maximum(worst)[is_rival]
        directions = functional.normalize(self._standard(looks))
        is_doubted, is_left = (
            ~is_sure & ~torch.isin(said, self._protected),
            torch.zeros_like(is_open),
        )
        for label, centre, least in self._doubts:
            likeness = directions @ centre
            labels[is_doubted & is_known & (likeness > least)] = label
            is_left |= is_doubted & (likeness > least / 2)
        size = view.logits.shape[1:]
        follows = ~is_left & (labels == VOID_ID)
        return Spread(labels.byte().view(size), logits.T.reshape(-1, *size), follows.view(size))
