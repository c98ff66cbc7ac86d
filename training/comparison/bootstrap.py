"""Intervals from resampling images, since pixels of one image are not independent."""

from collections.abc import Sequence

import numpy as np

from uncert_seg_ros.metrics.tally import Tally


def intervals(tallies: Sequence[Tally], resamples: int = 200) -> dict[str, tuple[float, float]]:
    """The 95% percentile interval of each figure."""
    count = len(tallies)
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), resamples)
    parts = {
        name: np.tensordot(weights.astype(float), np.stack([vars(t)[name] for t in tallies]), 1)
        for name in vars(tallies[0])
    }
    figures = [
        Tally(**{name: x[i] for name, x in parts.items()}).figures() for i in range(resamples)
    ]
    bounds = {name: np.percentile([f[name] for f in figures], [2.5, 97.5]) for name in figures[0]}
    return {name: (float(low), float(high)) for name, (low, high) in bounds.items()}
