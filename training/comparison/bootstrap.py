"""Intervals from resampling images, since pixels of one image are not independent.

The resamples depend only on the number of images, so those of two rows are paired.
"""

from collections.abc import Sequence

import numpy as np

from uncert_seg_ros.metrics.tally import Tally

RESAMPLES = 200
_QUANTILES = np.linspace(0, 1, 257)[:-1]


def merged_bins(histograms: np.ndarray) -> np.ndarray:
    """Images × 2 × bins, with bins merged until each holds 1/256 of either kind's pixels."""
    running = histograms.sum(axis=0).cumsum(axis=1)
    edges = [row.searchsorted(_QUANTILES * row[-1], "right") for row in running if row[-1]]
    starts = np.unique(np.concatenate([[0], *edges]))
    return np.add.reduceat(histograms, starts, axis=2)


def resampled_sums(images: np.ndarray) -> np.ndarray:
    count = len(images)
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return np.tensordot(weights.astype(float), images, 1)


def resampled_figures(tallies: Sequence[Tally]) -> dict[str, list[float]]:
    parts = {name: np.stack([vars(t)[name] for t in tallies]) for name in vars(tallies[0])}
    parts["histogram"] = merged_bins(parts["histogram"])
    sums = {name: resampled_sums(x) for name, x in parts.items()}
    figures = [Tally(**{n: x[i] for n, x in sums.items()}).figures() for i in range(RESAMPLES)]
    return {name: [round(f[name], 5) for f in figures] for name in figures[0]}


def over_seeds(resamples: Sequence[Sequence[float | None]], stream: int) -> np.ndarray:
    """The mean of seeds × resamples, with the seeds resampled too. Rows need different streams."""
    values = np.array(resamples, float)
    picks = np.random.default_rng(stream).integers(len(values), size=values.shape)
    return np.take_along_axis(values, picks, axis=0).mean(axis=0)


def half_interval(resamples: np.ndarray) -> float:
    """Of the 95% percentile interval."""
    low, high = np.percentile(resamples, [2.5, 97.5])
    return float(high - low) / 2
