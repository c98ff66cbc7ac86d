"""What one network pass says about a frame."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from uncert_seg_ros.perception.classes import UNCERTAIN_ID
from uncert_seg_ros.perception.model_file import ModelInfo
from uncert_seg_ros.perception.scaling import Size, scale_nearest, scale_smoothly

_GRID_STRIDE = 4  # for a model that gives no chances of its own


def to_confidence(score: np.ndarray, gamma: float, score_range: tuple[float, float]) -> np.ndarray:
    """Scores below γ fill 0 to 127 and the others 128 to 255."""
    margin = score - np.float32(gamma)
    below, above = (
        127 / max(reach, 1e-6) for reach in (gamma - score_range[0], score_range[1] - gamma)
    )
    # In place, as this runs for every frame. Of the two slopes, each side of γ takes its own.
    steps = margin * below
    (np.minimum if below > above else np.maximum)(steps, margin * above, out=steps)
    np.floor(steps, out=steps).clip(-128, 127, out=steps)
    return np.asarray(steps.astype(np.int8).view(np.uint8) + np.uint8(128))


def _to_bytes(chances: np.ndarray) -> np.ndarray:
    return (chances * np.float32(255) + np.float32(0.5)).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Prediction:
    """The `coarse_` arrays have the network's size, and the `grid_` ones the decoder's.

    The others have `size`, and are made on use.
    """

    coarse_image: np.ndarray = field(repr=False)
    coarse_labels: np.ndarray = field(repr=False)
    coarse_score: np.ndarray = field(repr=False)
    descriptor: np.ndarray = field(repr=False)
    info: ModelInfo = field(repr=False)
    size: Size
    grid_chances: np.ndarray | None = field(default=None, repr=False)  # classes, then unknown

    @cached_property
    def coarse_uncertain(self) -> np.ndarray:
        return self.coarse_score < np.float32(self.info.gamma)

    @cached_property
    def labels(self) -> np.ndarray:
        """H×W uint8 class ids."""
        return scale_nearest(self.coarse_labels, self.size)

    @cached_property
    def score(self) -> np.ndarray:
        """H×W float32; higher is more confident."""
        return scale_nearest(self.coarse_score, self.size)

    @cached_property
    def confidence(self) -> np.ndarray:
        """H×W uint8, rising with the score; γ sits at 128."""
        coarse = to_confidence(self.coarse_score, self.info.gamma, self.info.score_range)
        return scale_nearest(coarse, self.size)

    @cached_property
    def uncertain(self) -> np.ndarray:
        """H×W bool: the score is below γ."""
        return scale_nearest(self.coarse_uncertain, self.size)

    @cached_property
    def uncertainty_mask(self) -> np.ndarray:
        """H×W uint8: 255 where uncertain, else 0."""
        return scale_nearest(self.coarse_uncertain.view(np.uint8) * np.uint8(255), self.size)

    @cached_property
    def certain_labels(self) -> np.ndarray:
        """H×W uint8 class ids, or 254 where uncertain."""
        marks = self.coarse_uncertain.view(np.uint8) * np.uint8(UNCERTAIN_ID)
        return scale_nearest(np.maximum(self.coarse_labels, marks), self.size)

    @cached_property
    def expected_accuracy(self) -> float:
        """The share of the labels that are likely right; NaN if the model has no map for it."""
        return float(self.grid_chance_right.mean())

    @cached_property
    def grid_chance_right(self) -> np.ndarray:
        """That each cell's label is right. Calibrated chances tell it better than the score."""
        if self.grid_chances is not None and "chances_from" in self.info.training:
            return np.asarray(self.grid_chances[: len(self.info.class_names)].max(axis=0))
        return self.info.chance_of_being_right(self.coarse_score[1::_GRID_STRIDE, 1::_GRID_STRIDE])

    def chance_of(self, *class_names: str) -> np.ndarray:
        """H×W float32: the chance that a pixel is one of these classes.

        For a model without the output `chances`, it is the chance of being right where the label
        is one of them, and 0 elsewhere.
        """
        if self.grid_chances is None:
            return scale_nearest(self._chance_by_labels(class_names), self.size)
        return scale_smoothly(self.grid_chance_of(*class_names), self.size).clip(0, 1)

    @cached_property
    def unknown(self) -> np.ndarray | None:
        """H×W float32: the chance of none of the classes; None if the model cannot tell."""
        grid = self.grid_unknown
        return None if grid is None else scale_smoothly(grid, self.size).clip(0, 1)

    def grid_chance_of(self, *class_names: str) -> np.ndarray:
        """`chance_of` with one value for each cell of the decoder, which is far cheaper."""
        if self.grid_chances is not None:
            if len(ids := self.info.class_ids(class_names)) == 1:
                return np.asarray(self.grid_chances[ids[0]])  # no copy, so do not write into it
            return np.minimum(self.grid_chances[ids].sum(axis=0), 1)
        cells = [max(1, side // _GRID_STRIDE) for side in self.coarse_labels.shape[::-1]]
        members = self._members(class_names) * np.uint8(255)
        share = cv2.resize(members, cells, interpolation=cv2.INTER_AREA) / np.float32(255)
        return np.asarray(share * self._chance_right(scale_nearest(self.coarse_score, share.shape)))

    @property
    def grid_unknown(self) -> np.ndarray | None:
        if self.grid_chances is None or len(self.grid_chances) == len(self.info.class_names):
            return None
        return np.asarray(self.grid_chances[-1])

    def chance_image(self, *class_names: str) -> np.ndarray:
        """H×W uint8: 255 × `chance_of`, to within one step."""
        if self.grid_chances is None:
            return scale_nearest(_to_bytes(self._chance_by_labels(class_names)), self.size)
        return scale_smoothly(_to_bytes(self.grid_chance_of(*class_names)), self.size)

    @cached_property
    def unknown_image(self) -> np.ndarray | None:
        """H×W uint8: 255 × `unknown`, to within one step."""
        grid = self.grid_unknown
        return None if grid is None else scale_smoothly(_to_bytes(grid), self.size)

    def _members(self, class_names: tuple[str, ...]) -> np.ndarray:
        """uint8: 1 where the label is one of the classes."""
        table = np.zeros(256, np.uint8)
        table[self.info.class_ids(class_names)] = 1
        return cv2.LUT(self.coarse_labels, table)

    def _chance_right(self, score: np.ndarray) -> np.ndarray:
        """With no fitted map, the confidence stands in: over one half where a label is certain."""
        info = self.info
        if info.accuracy_map is None:
            return to_confidence(score, info.gamma, info.score_range) / np.float32(255)
        return info.chance_of_being_right(score).astype(np.float32)

    @cached_property
    def _coarse_chance_right(self) -> np.ndarray:
        return self._chance_right(self.coarse_score)

    def _chance_by_labels(self, class_names: tuple[str, ...]) -> np.ndarray:
        return np.asarray(self._members(class_names) * self._coarse_chance_right)
