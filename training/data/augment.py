"""Random crops and colour changes of uint8 RGB images."""

import cv2
import numpy as np

from training.recipes.schema import DataSpec
from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.scaling import scale_image, scale_nearest


def _class_centre(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """A pixel of a class chosen evenly among those present, so rare ones are seen more."""
    present = np.flatnonzero(np.bincount(labels.ravel(), minlength=256)[:VOID_ID])
    if not present.size:
        return None
    pixel = rng.choice(np.flatnonzero(labels == rng.choice(present)))
    return np.array(np.unravel_index(pixel, labels.shape))


def random_crop(
    image: np.ndarray, labels: np.ndarray | None, data: DataSpec, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A square of `data.crop` pixels at a random scale, mirrored half of the time."""
    shape = np.array(image.shape[:2])
    scale = np.exp(rng.uniform(*np.log(sorted(data.scales))))
    side = int(np.clip(round(data.crop * shape.min() / (data.size * scale)), 1, shape.min()))
    corner = rng.integers(0, shape - side + 1)
    if labels is not None and labels.ndim == 2 and rng.random() < data.class_centred_crops:
        centre = _class_centre(labels, rng)
        if centre is not None:
            corner = np.clip(centre - rng.integers(0, side, 2), 0, shape - side)
    window = np.s_[corner[0] : corner[0] + side, corner[1] : corner[1] + side]
    size = (data.crop, data.crop)
    image = scale_image(image[window], size)
    if labels is None:
        labels = np.full(size, VOID_ID, np.uint8)
    else:
        labels = scale_nearest(labels[window], size)
    if rng.random() < 0.5:
        return image[:, ::-1].copy(), labels[:, ::-1].copy()
    return image, labels


def colour_jitter(image: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Brightness, contrast and saturation within 1 ± strength; hue within ± strength × 36°."""
    if not strength:
        return image
    brightness, contrast, saturation = rng.uniform(1 - strength, 1 + strength, 3)
    hsv = cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_RGB2HSV)
    hsv[..., 0] = (hsv[..., 0] + 36 * rng.uniform(-strength, strength)) % 360
    hsv[..., 1] = np.minimum(hsv[..., 1] * saturation, 1)
    rgb = cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB) * float(255 * brightness)
    mean = float(rgb.mean())
    return np.clip((rgb - mean) * float(contrast) + mean + 0.5, 0, 255).astype(np.uint8)
