"""Finding the one thing that a photo is of, from a self-supervised network's features."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from uncert_seg_ros.perception.classes import UNCERTAIN_ID, VOID_ID

_LEAST_SHARE, _MOST_SHARE = 0.05, 0.7  # of the photo


def subject(features: Tensor, size: tuple[int, int]) -> np.ndarray | None:
    """The largest region whose h×w×F features are unlike the border's, as a mask of 0 and 255.

    None if the photo has no one subject.
    """
    features = functional.normalize(features.float(), dim=2)
    border = torch.cat([features[0], features[-1], features[:, 0], features[:, -1]])
    nearest = (features @ border.T).topk(max(1, len(border) // 5), dim=2).values
    likeness = nearest.float().mean(dim=2).cpu().numpy()
    strangeness = cv2.resize(likeness.max() - likeness, size[::-1])
    plane = cv2.convertScaleAbs(strangeness, alpha=255 / max(strangeness.max(), 1e-6))
    _, regions = cv2.connectedComponents(cv2.threshold(plane, 0, 1, cv2.THRESH_OTSU)[1])
    largest = regions == np.bincount(regions.ravel(), minlength=2)[1:].argmax() + 1
    return largest * np.uint8(255) if _LEAST_SHARE < largest.mean() < _MOST_SHARE else None


def with_unknown_subject(labels: np.ndarray, features: Tensor) -> np.ndarray:
    """The subject is unknown, its rough outline is void, and the rest keeps its labels."""
    mask = subject(features, (labels.shape[0], labels.shape[1]))
    if mask is None:
        return np.full_like(labels, VOID_ID)
    cell = np.ones((len(labels) // len(features) | 1,) * 2, np.uint8)
    labels = np.where(cv2.dilate(mask, cell, iterations=2), np.uint8(VOID_ID), labels)
    return np.where(cv2.erode(mask, cell), np.uint8(UNCERTAIN_ID), labels)
