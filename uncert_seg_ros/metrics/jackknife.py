"""Intervals from leaving out one drive at a time, since a drive's frames are not independent."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

# From sums over drives, along the last axis, to a figure.
Statistic = Callable[[np.ndarray], np.ndarray]


@cache
def student_quantile(chance: float, freedom: int) -> float:
    """With t = √ν·tan θ, Student's density is cos^(ν−1) θ, which is summed over a finite range."""
    edges = np.linspace(0, math.pi / 2, 20_001)
    mass = np.append(0, np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1)))
    return math.sqrt(freedom) * math.tan(np.interp(2 * chance - 1, mass / mass[-1], edges))


def interval(terms: np.ndarray, statistic: Statistic) -> tuple[float, float]:
    """The 95% interval of `statistic(terms.sum(axis=0))`, given one row of terms for each drive.

    For a mean this is Student's interval, which stays honest for a handful of drives where a
    bootstrap's is too narrow. NaN unless two drives or more add to the figure.
    """
    terms = terms[terms.any(axis=1)]
    if (count := len(terms)) < 2:
        return math.nan, math.nan
    total = terms.sum(axis=0)
    error = math.sqrt((count - 1) * np.var(statistic(total - terms)))
    middle, reach = float(statistic(total)), student_quantile(0.975, count - 1) * error
    return middle - reach, middle + reach
