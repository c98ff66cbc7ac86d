"""Scaling frames to a model's size and results back. Sizes are (height, width)."""

import cv2
import numpy as np

from uncert_seg_ros.support.errors import InputError

Size = tuple[int, int]

MAX_PIXELS = 64_000_000
MAX_ASPECT_RATIO = 16


def check_size(height: int, width: int) -> None:
    if height < 1 or width < 1:
        raise InputError(f"the image is empty ({width}x{height})")
    if height * width > MAX_PIXELS:
        raise InputError(f"{width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")


def network_size(frame: Size, short_side: int, multiple: int) -> Size:
    """The frame's shape with its shorter side at `short_side`, rounded to `multiple`."""
    check_size(*frame)
    if max(frame) > MAX_ASPECT_RATIO * min(frame):
        raise InputError(
            f"{frame[1]}x{frame[0]} is over the aspect ratio limit of {MAX_ASPECT_RATIO}:1: crop it"
        )
    scale = short_side / min(frame)
    height, width = (max(1, round(side * scale / multiple)) * multiple for side in frame)
    return height, width


def scale_image(image: np.ndarray, size: Size) -> np.ndarray:
    height, width = size
    if image.shape[:2] == size:
        return image
    if 1 in image.shape[:2]:  # OpenCV 4.5 miscomputes the strides of such an image
        image = image.repeat(2, axis=0).repeat(2, axis=1)
    if image.shape[0] > 1.25 * height:
        # Halving is area interpolation's only fast ratio, so first go to twice the size.
        doubled = cv2.resize(image, (2 * width, 2 * height), interpolation=cv2.INTER_LINEAR)
        return cv2.resize(doubled, (width, height), interpolation=cv2.INTER_AREA)
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)


def scale_smoothly(plane: np.ndarray, size: Size) -> np.ndarray:
    """Bilinear, as the network's own upsampling is."""
    if 1 in plane.shape:  # as in `scale_image`
        plane = np.tile(plane, [1 + (side == 1) for side in plane.shape])
    return cv2.resize(plane, size[::-1], interpolation=cv2.INTER_LINEAR)


def scale_nearest(plane: np.ndarray, size: Size) -> np.ndarray:
    """Resize without inventing values, keeping pixel centres aligned."""
    if plane.shape[:2] == size:
        return plane.copy()
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for new, old in zip(size, plane.shape, strict=False)
    )
    if plane.dtype == np.uint8 and plane.ndim == 2 and 1 not in (*plane.shape, *size):
        # Whole rows are copied four times as fast as single bytes.
        return np.asarray(cv2.transpose(cv2.transpose(plane).take(columns, axis=0)).take(rows, 0))
    return plane.take(columns, axis=1).take(rows, axis=0)
