"""The pixel metrics of training and replay, from counts that add up over frames."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from uncert_seg_ros.metrics.detection import Detection, ratio
from uncert_seg_ros.metrics.reliability import ece, reliability_sums
from uncert_seg_ros.metrics.score_bins import BINS, ScoreScale, score_bins
from uncert_seg_ros.metrics.sparsification import ause, remaining_error
from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.model_file import ModelInfo

VoidPolicy = Literal["left_out", "error"]
VOID_WORDS = {"left_out": "void pixels left out", "error": "void pixels counted as errors"}


@dataclass(frozen=True)
class Tally:
    confusion: np.ndarray  # true × predicted; the last row is void
    histogram: np.ndarray  # (wrong, accurate) × score bins
    certain: np.ndarray  # (wrong, accurate) pixels at or above γ
    reliability: np.ndarray

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: value + vars(other)[name] for name, value in vars(self).items()})

    def class_unions(self) -> np.ndarray:
        """For each class, the pixels that are labelled or predicted as it."""
        confusion = self.confusion
        return confusion.sum(axis=0) + confusion[:-1].sum(axis=1) - confusion.diagonal()

    def class_ious(self) -> np.ndarray:
        """NaN for a class that is neither labelled nor predicted."""
        return ratio(self.confusion.diagonal(), self.class_unions())

    def figures(self) -> dict[str, float]:
        """A figure that these pixels do not define is NaN."""
        sweep = Detection.sweep(self.histogram)
        at_gamma = Detection(self.certain[1], self.certain[0], sweep.accurate, sweep.wrong)
        best_f05, best_a_md = (np.nan_to_num(x).argmax() for x in (sweep.f05, sweep.a_md))
        ious, totals = self.class_ious(), self.histogram.sum(axis=1)
        ranked = remaining_error(self.histogram.sum(axis=0), self.histogram[0])
        figures = {
            "accuracy": ratio(sweep.accurate, totals.sum()),
            "miou": ratio(np.nansum(ious), np.isfinite(ious).sum()),
            "auroc": sweep.auroc(),
            "aupr": sweep.aupr(),
            "best_f05": sweep.f05[best_f05],
            "best_f05_p_ac": sweep.p_ac[best_f05],
            "best_a_md": sweep.a_md[best_a_md],
            "best_a_md_p_ac": sweep.p_ac[best_a_md],
            "f05": at_gamma.f05,
            "a_md": at_gamma.a_md,
            "p_ac": at_gamma.p_ac,
            "certain_share": at_gamma.certain_share,
            "certain_accuracy": at_gamma.precision,
            "ause": ause(ranked, remaining_error(totals, totals * [1, 0])),
            "ece": ece(self.reliability),
        }
        return {name: float(np.asarray(value)) for name, value in figures.items()}


@dataclass(frozen=True)
class PixelCounter:
    classes: int
    scale: ScoreScale
    gamma: float
    void: VoidPolicy = "left_out"
    chance: Callable[[np.ndarray], np.ndarray] | None = None  # of being right; else the score

    @classmethod
    def of_model(cls, info: ModelInfo, void: VoidPolicy = "left_out") -> "PixelCounter":
        chance = info.chance_of_being_right if info.accuracy_map else None
        return cls(len(info.class_names), info.score_kind, info.gamma, void, chance)

    def __call__(self, truth: np.ndarray, labels: np.ndarray, score: np.ndarray) -> Tally:
        if self.void == "left_out":
            known = truth != VOID_ID
            truth, labels, score = truth[known], labels[known], score[known]
        truth, labels, score = truth.ravel(), labels.ravel(), score.ravel()
        accurate, classes = truth == labels, self.classes
        pairs = np.minimum(truth, classes).astype(np.intp) * classes + labels
        bins = score_bins(score, self.scale) + BINS * accurate
        return Tally(
            np.bincount(pairs, minlength=(classes + 1) * classes).reshape(-1, classes),
            np.bincount(bins, minlength=2 * BINS).reshape(2, BINS),
            np.bincount(accurate[score >= self.gamma], minlength=2),
            reliability_sums(self.chance(score) if self.chance else score, accurate),
        )
