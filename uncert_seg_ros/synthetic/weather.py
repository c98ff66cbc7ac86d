"""Weather laid over a frame, rendered or real. Severity runs from 0 (none) to 1; fog goes on."""

from collections.abc import Callable

import cv2
import numpy as np

from uncert_seg_ros.support.errors import InputError


def _spot(shape: tuple[int, ...], x: float, y: float, radius: float) -> np.ndarray:
    """A Gaussian blob; its place is a share of each side and its radius one of the height."""
    rows = np.arange(shape[0], dtype=np.float32)[:, None] / shape[0] - y
    columns = (np.arange(shape[1], dtype=np.float32)[None] - x * shape[1]) / shape[0]
    return (np.exp(-((rows / radius) ** 2)) * np.exp(-((columns / radius) ** 2)))[..., None]


def _fog(rgb: np.ndarray, depth: np.ndarray, severity: float, seed: int) -> np.ndarray:
    transmitted = np.exp(-0.22 * severity**2 * depth)[..., None]
    return rgb * transmitted + np.array([200, 203, 206], np.float32) * (1 - transmitted)


def _night(rgb: np.ndarray, depth: np.ndarray, severity: float, seed: int) -> np.ndarray:
    headlights = 0.55 * _spot(rgb.shape, 0.5, 0.85, 0.4) * np.exp(-depth / 25)[..., None]
    light = 1 - severity * (1 - np.array([0.04, 0.05, 0.08], np.float32) - headlights)
    return rgb * light


def _glare(rgb: np.ndarray, depth: np.ndarray, severity: float, seed: int) -> np.ndarray:
    sun_x = np.random.default_rng(seed).uniform(0.35, 0.65)
    return rgb + severity * (50 + 380 * _spot(rgb.shape, sun_x, 0.35, 0.15 + 0.45 * severity))


def _dirt(rgb: np.ndarray, depth: np.ndarray, severity: float, seed: int) -> np.ndarray:
    splashes = np.random.default_rng(seed).uniform((0, 0, 0.08), (1, 1, 0.22), (16, 3))
    thickness = np.sum([_spot(rgb.shape, *splash) for splash in splashes], axis=0)
    cover = np.clip(2.2 * severity * thickness - 0.15, 0, 0.97)
    return rgb * (1 - cover) + np.array([72, 56, 40], np.float32) * cover


WEATHERS: dict[str, Callable[[np.ndarray, np.ndarray, float, int], np.ndarray]] = {
    "clear": lambda rgb, *_: rgb,
    "fog": _fog,
    "night": _night,
    "glare": _glare,
    "dirt": _dirt,
}


def add_weather(
    rgb: np.ndarray, depth: np.ndarray, weather: str, severity: float, seed: int = 0
) -> np.ndarray:
    if weather not in WEATHERS:
        raise InputError(f"unknown weather '{weather}': choose from {', '.join(WEATHERS)}")
    return cv2.convertScaleAbs(WEATHERS[weather](rgb.astype(np.float32), depth, severity, seed))
