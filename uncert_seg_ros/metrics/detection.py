"""Misclassification detection: positive means accurate, and predicted positive means certain."""

from dataclasses import dataclass

import numpy as np


def ratio(part: np.ndarray | float, whole: np.ndarray | float) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.true_divide(part, whole)


def area_under(y: np.ndarray, x: np.ndarray) -> float:
    return float((np.diff(x) * (y[1:] + y[:-1]) / 2).sum())


@dataclass(frozen=True)
class Detection:
    """Pixel counts at a run of thresholds, from strict to lax."""

    accurate_certain: np.ndarray
    wrong_certain: np.ndarray
    accurate: float
    wrong: float

    @classmethod
    def sweep(cls, histogram: np.ndarray) -> "Detection":
        """`histogram` is (wrong, accurate) × bins. Point i accepts the i highest bins."""
        wrong, accurate = np.pad(histogram[:, ::-1], ((0, 0), (1, 0))).cumsum(axis=1)
        return cls(accurate, wrong, float(accurate[-1]), float(wrong[-1]))

    @property
    def recall(self) -> np.ndarray:
        return ratio(self.accurate_certain, self.accurate)

    @property
    def false_positive_rate(self) -> np.ndarray:
        return ratio(self.wrong_certain, self.wrong)

    @property
    def precision(self) -> np.ndarray:
        return ratio(self.accurate_certain, self.accurate_certain + self.wrong_certain)

    @property
    def f05(self) -> np.ndarray:
        certain = self.accurate_certain + self.wrong_certain
        return ratio(1.25 * self.accurate_certain, 0.25 * self.accurate + certain)

    @property
    def a_md(self) -> np.ndarray:
        right = self.accurate_certain + self.wrong - self.wrong_certain
        return ratio(right, self.accurate + self.wrong)

    @property
    def p_ac(self) -> np.ndarray:
        return ratio(self.accurate_certain, self.accurate + self.wrong)

    @property
    def certain_share(self) -> np.ndarray:
        return ratio(self.accurate_certain + self.wrong_certain, self.accurate + self.wrong)

    def auroc(self) -> float:
        return area_under(self.recall, self.false_positive_rate)

    def aupr(self) -> float:
        """Average precision: steps, since interpolating this curve flatters it."""
        return float((np.diff(self.recall) * np.nan_to_num(self.precision[1:])).sum())

    def curves(self, points: int = 200) -> dict[str, list[float]]:
        """A few points of each curve, spread evenly over the share of certain pixels."""
        certain = self.accurate_certain + self.wrong_certain
        picked = np.unique(np.searchsorted(certain, np.linspace(1, certain[-1], points)))
        picked = picked[picked < len(certain)]
        names = ("false_positive_rate", "recall", "precision", "f05", "a_md", "p_ac")
        return {name: getattr(self, name)[picked].round(5).tolist() for name in names}
