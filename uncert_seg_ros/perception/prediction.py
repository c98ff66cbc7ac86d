"""What one network pass says about a frame."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from uncert_seg_ros.perception.classes import UNCERTAIN_ID
from uncert_seg_ros.perception.model_file import ModelInfo
from uncert_seg_ros.perception.scaling import Size, scale_nearest


def to_confidence(score: np.ndarray, gamma: float, score_range: tuple[float, float]) -> np.ndarray:
    """Scores below γ fill 0 to 127 and the others 128 to 255."""
    margin = score - np.float32(gamma)
    below, above = (
        127 / max(reach, 1e-6) for reach in (gamma - score_range[0], score_range[1] - gamma)
    )
    steps = np.floor(np.minimum(margin, 0) * below + np.maximum(margin, 0) * above)
    return np.clip(steps + 128, 0, 255).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Prediction:
    """The `coarse_` arrays have the network's size. The others have `size`, and are made on use."""

    coarse_image: np.ndarray = field(repr=False)
    coarse_labels: np.ndarray = field(repr=False)
    coarse_score: np.ndarray = field(repr=False)
    descriptor: np.ndarray = field(repr=False)
    info: ModelInfo = field(repr=False)
    size: Size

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
        return float(self.info.chance_of_being_right(self.coarse_score[1::4, 1::4]).mean())
