"""Platt scaling of the head for unknown things."""

from collections.abc import Iterable

import numpy as np

from uncert_seg_ros.calibration.chances import sigmoid
from uncert_seg_ros.perception.classes import UNCERTAIN_ID
from uncert_seg_ros.perception.segmenter import Segmenter

_LEAST_UNKNOWN_LOGIT = -2  # below, the missed middles of a few large things would set the slope


def fit_unknown_chance(
    segmenter: Segmenter, frames: Iterable[tuple[np.ndarray, np.ndarray]]
) -> tuple[float, float] | None:
    """The slope and the shift, from frames with masks: 254 unknown, 255 void, and else known.

    Only frames that show an unknown thing count, so the chance does not rest on how rare they are.
    None if there are none, or if the model does not tell them from the rest.
    """
    edges, counts = np.linspace(_LEAST_UNKNOWN_LOGIT, 16, 73), np.zeros((2, 72))
    for rgb, truth in frames:
        if (truth == UNCERTAIN_ID).any():
            chances = np.asarray(segmenter(rgb).unknown).clip(2e-7, 1 - 2e-7)
            logits = np.log(chances / (1 - chances))
            kinds = truth < UNCERTAIN_ID, truth == UNCERTAIN_ID
            found = np.stack([np.histogram(logits[kind], edges)[0] for kind in kinds])
            # Each frame has one vote, or a single picture that is strange throughout would decide.
            counts += found / max(found.sum(), 1)
    if not counts.any(axis=1).all():
        return None
    inputs = np.stack([(edges[1:] + edges[:-1]) / 2, np.ones(72)], axis=1)
    fitted, (unknown, total) = np.zeros(2), np.stack([counts[1], counts.sum(axis=0)]) / counts.sum()
    for _ in range(50):  # Newton's method; the small ridge keeps a perfect split finite
        chance = sigmoid(inputs @ fitted)
        curvature = inputs.T * (total * chance * (1 - chance)) @ inputs + 1e-5 * np.eye(2)
        fitted += np.linalg.solve(curvature, inputs.T @ (unknown - total * chance) - 1e-5 * fitted)
    return (float(fitted[0]), float(fitted[1])) if fitted[0] > 0 else None
