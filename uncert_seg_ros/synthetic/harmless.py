"""Changes to a picture that cost no accuracy. Calibration sees them, so they raise no alarm."""

import cv2
import numpy as np


def exposed(rgb: np.ndarray, gain: float) -> np.ndarray:
    return cv2.convertScaleAbs(rgb, alpha=gain)


def blurred(rgb: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(rgb, (0, 0), sigma)


def compressed(rgb: np.ndarray, quality: int) -> np.ndarray:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    content = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.cvtColor(np.asarray(cv2.imdecode(content, cv2.IMREAD_COLOR)), cv2.COLOR_BGR2RGB)


def noisy(rgb: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    noise = sigma * rng.standard_normal(rgb.shape, np.float32)
    return np.clip(rgb + noise + 0.5, 0, 255).astype(np.uint8)


def tinted(rgb: np.ndarray, warmth: float) -> np.ndarray:
    return cv2.transform(rgb, np.diag([1 + warmth, 1, 1 - warmth]))


def tilted(rgb: np.ndarray, degrees: float) -> np.ndarray:
    height, width = rgb.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    return cv2.warpAffine(rgb, matrix, (width, height), borderMode=cv2.BORDER_REFLECT)


def bordered(rgb: np.ndarray, above: float, beside: float) -> np.ndarray:
    """Black bars at opposite edges, each as a share of the picture's height."""
    rows, columns = round(above * len(rgb)), round(beside * len(rgb))
    return cv2.copyMakeBorder(rgb, rows, rows, columns, columns, cv2.BORDER_CONSTANT)


def narrowed(rgb: np.ndarray, aspect: float) -> np.ndarray:
    """The middle, at most `aspect` times as wide as high."""
    cut = max(0, (rgb.shape[1] - round(aspect * len(rgb))) // 2)
    return rgb[:, cut : rgb.shape[1] - cut]


def other_sensor(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One change only: together they would take in other cameras, and so other sites."""
    kind = rng.integers(3)
    if kind == 0:
        return exposed(rgb, rng.uniform(0.7, 1.3))
    if kind == 1:
        return tinted(rgb, rng.uniform(-0.1, 0.1))
    return noisy(rgb, rng.uniform(0.5, 5), rng)


def other_framing(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Mirrored half of the time, and tilted, cropped, letterboxed or bordered."""
    rgb, kind = cv2.flip(rgb, 1) if rng.random() < 0.5 else rgb, rng.integers(4)
    if kind == 0:
        return tilted(rgb, rng.uniform(-5, 5))
    if kind == 1:
        return narrowed(rgb, rng.uniform(1, 1.3))
    if kind == 2:
        return bordered(rgb, rng.uniform(0.05, 0.2), 0)
    return bordered(rgb, *[rng.uniform(0.005, 0.04)] * 2)


VARIANTS = (other_sensor, other_framing)
