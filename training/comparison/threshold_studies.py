"""§6.11: γ from training, against γ fitted on a few labelled images or on another domain."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from uncert_seg_ros.metrics.detection import Detection
from uncert_seg_ros.metrics.tally import Tally


def few_labels(tallies: Sequence[Tally], splits: int = 100) -> dict[str, tuple[float, float]]:
    """A_MD on the other images (mean, deviation), by how many labelled images set γ."""
    whole, rng = sum(tallies[1:], tallies[0]), np.random.default_rng(0)
    figures = whole.figures()
    found = {"0": (figures["a_md"], 0.0)}
    for count in (n for n in (1, 5, 20) if n < len(tallies)):
        scores = []
        for _ in range(splits):
            chosen = np.sum(
                [tallies[i].histogram for i in rng.permutation(len(tallies))[:count]], axis=0
            )
            point = np.nan_to_num(Detection.sweep(chosen).a_md).argmax()
            scores.append(Detection.sweep(whole.histogram - chosen).a_md[point])
        found[str(count)] = float(np.mean(scores)), float(np.std(scores))
    return found | {"all": (figures["best_a_md"], 0.0)}


def across_domains(domains: Mapping[str, Tally]) -> dict[str, dict[str, Any]]:
    """For γ from each origin, the F0.5 that each domain loses against its own best γ."""
    curves = {name: np.nan_to_num(Detection.sweep(t.histogram).f05) for name, t in domains.items()}
    lost = {"training": {n: curves[n].max() - t.figures()["f05"] for n, t in domains.items()}}
    for origin, curve in curves.items():
        lost[origin] = {name: other.max() - other[curve.argmax()] for name, other in curves.items()}
    return lost
