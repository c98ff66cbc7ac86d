"""OoDMix (§5.2.4): a crop pasted so that neither its seam nor its colour gives it away."""

import cv2
import numpy as np

from training.data.batches import Example, labelled_example
from training.data.pool import ImagePool
from training.recipes.stages import OodConStage


def _mean_hue(hsv: np.ndarray) -> float:
    return float(np.angle(np.exp(1j * np.radians(hsv[..., 0])).mean(), deg=True))


def match_colour(crop: np.ndarray, background: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """Shift `crop` to the mean hue and value that the background has under `covered`."""
    hsv, wanted = (
        cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_RGB2HSV)
        for image in (crop, background)
    )
    hsv[..., 0] = (hsv[..., 0] + _mean_hue(wanted[covered]) - _mean_hue(hsv[covered])) % 360
    hsv[..., 2] = np.clip(hsv[..., 2] + (wanted - hsv)[covered][:, 2].mean(), 0, 1)
    return cv2.convertScaleAbs(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), alpha=255)


def paste(crop: np.ndarray, background: np.ndarray, covered: np.ndarray, blend: bool) -> np.ndarray:
    if not blend:
        return np.where(covered[..., None], crop, background)
    alpha = cv2.GaussianBlur(covered.astype(np.float32), (0, 0), len(covered) / 50)
    return cv2.blendLinear(match_colour(crop, background, covered), background, alpha, 1 - alpha)


def mixed_example(
    source: ImagePool,
    outliers: ImagePool,
    stage: OodConStage,
    jitter: float,
    rng: np.random.Generator,
) -> Example:
    """Background and crop each come from either pool. An outlier's labels are void."""
    (image, labels), (crop, crop_labels) = (
        (outliers if rng.random() < stage.outlier_share else source).draw(rng) for _ in range(2)
    )
    if stage.mixing != "whole_images":
        sides = (len(image) * rng.uniform(0.25, 0.7, 2)).astype(int)
        top, left = rng.integers(0, len(image) - sides + 1)
        covered = np.zeros(labels.shape, bool)
        covered[top : top + sides[0], left : left + sides[1]] = True
        image = paste(crop, image, covered, blend=stage.mixing == "oodmix")
        labels = np.where(covered, crop_labels, labels)
    return labelled_example(image, labels, jitter, rng)
