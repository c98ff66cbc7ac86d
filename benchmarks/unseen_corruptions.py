"""Corruptions that neither training nor any calibration uses. Severity runs from 0 to 1."""

from collections.abc import Callable

import cv2
import numpy as np

from uncert_seg_ros.synthetic.weather import add_weather


def _rng(rgb: np.ndarray) -> np.random.Generator:
    return np.random.default_rng(int(rgb[::16, ::16].sum()))


def _rain(rgb: np.ndarray, severity: float) -> np.ndarray:
    drops = (_rng(rgb).random(rgb.shape[:2]) < 0.05 * severity).astype(np.float32)
    cover = np.minimum(cv2.filter2D(drops, -1, np.eye(17, dtype=np.float32)) * 0.5, 0.9)[..., None]
    return (rgb * (1 - cover) + 215 * cover).astype(np.uint8)


def _snow(rgb: np.ndarray, severity: float) -> np.ndarray:
    rng, snowy = _rng(rgb), rgb.copy()
    for x, y, size in rng.random((int(2500 * severity), 3)) * [rgb.shape[1], len(rgb), 4]:
        cv2.circle(snowy, (int(x), int(y)), 1 + int(size), (240, 240, 245), -1, cv2.LINE_AA)
    return snowy


def _hue(rgb: np.ndarray, severity: float) -> np.ndarray:
    hsv = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL)
    hsv[..., 0] += np.uint8(128 * severity)
    hsv[..., 1] = np.minimum(hsv[..., 1] * (1 + 3 * severity), 255)
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL)


def _moved(rgb: np.ndarray, shift: np.ndarray) -> np.ndarray:
    places = np.dstack(np.meshgrid(np.arange(rgb.shape[1]), np.arange(len(rgb)))) + shift
    x, y = places.astype(np.float32).transpose(2, 0, 1)
    return cv2.remap(rgb, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _tearing(rgb: np.ndarray, severity: float) -> np.ndarray:
    bands = _rng(rgb).normal(0, 30 * severity**2, len(rgb)).repeat(6)[: len(rgb)]
    return _moved(rgb, bands[:, None, None] * [1, 0])


def _wet_glass(rgb: np.ndarray, severity: float) -> np.ndarray:
    return _moved(
        rgb, cv2.resize(_rng(rgb).normal(0, 14 * severity**2, (24, 32, 2)), rgb.shape[1::-1])
    )


def _stripes(rgb: np.ndarray, severity: float) -> np.ndarray:
    wave = 120 * severity**2 * np.sin(np.arange(len(rgb)) / 2 + _rng(rgb).uniform(0, 6))
    return np.clip(rgb + wave[:, None, None], 0, 255).astype(np.uint8)


UNSEEN: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "rain": _rain,
    "snow": _snow,
    "mud": lambda rgb, severity: add_weather(rgb, np.empty(0), "dirt", severity),
    "false colours": _hue,
    "tearing": _tearing,
    "wet glass": _wet_glass,
    "stripes": _stripes,
}
