"""Random crops of uint8 RGB images and their labels."""

import cv2
import numpy as np

from training.recipes.data_schema import DataSpec
from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.scaling import scale_image, scale_nearest


def random_corner(
    shape: np.ndarray,
    side: int,
    labels: np.ndarray | None,
    wanted: int | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """Of a square inside `shape`, which holds a pixel of the `wanted` class if there is one."""
    pixels = np.flatnonzero(labels == wanted) if wanted is not None else np.empty(0)
    if labels is None or not pixels.size:
        return rng.integers(0, shape - side + 1)
    inside = np.array(divmod(rng.choice(pixels), labels.shape[1])) * shape // labels.shape
    return np.clip(inside - rng.integers(0, side, 2), 0, shape - side)


def random_crop(
    image: np.ndarray,
    labels: np.ndarray | None,
    wanted: int | None,
    data: DataSpec,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """A square of `data.crop` pixels at a random scale, mirrored half of the time."""
    shape = np.array(image.shape[:2])
    scale = np.exp(rng.uniform(*np.log(sorted(data.scales))))
    side = int(np.clip(round(data.crop * shape.min() / (data.size * scale)), 1, shape.min()))
    top, left = random_corner(shape, side, labels, wanted, rng)
    window, size = np.s_[top : top + side, left : left + side], (data.crop, data.crop)
    image = scale_image(image[window], size)
    if labels is None:
        labels = np.full(size, VOID_ID, np.uint8)
    else:
        labels = scale_nearest(labels[window], size)
    if rng.random() < 0.5:
        return cv2.flip(image, 1), cv2.flip(labels, 1)
    return image.copy(), labels
