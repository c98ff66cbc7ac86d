"""Changes to real frames: harmless ones, and harmful ones at a severity from 0 to 1."""

from collections.abc import Callable
from functools import partial

import numpy as np

from uncert_seg_ros.synthetic.harmless import (
    blurred,
    bordered,
    compressed,
    exposed,
    narrowed,
    noisy,
    tilted,
    tinted,
)
from uncert_seg_ros.synthetic.weather import add_weather


def _rng(rgb: np.ndarray) -> np.random.Generator:
    return np.random.default_rng(int(rgb[::16, ::16].sum()))


def _weather(kind: str, rgb: np.ndarray, severity: float) -> np.ndarray:
    """Real frames have no depth, so a flat road under a far background stands in."""
    below_horizon = np.linspace(-0.5, 0.5, len(rgb), dtype=np.float32)[:, None]
    depth = np.broadcast_to(1.5 / np.maximum(below_horizon, 0.05), rgb.shape[:2])
    return add_weather(rgb, depth, kind, severity)


def _covered(rgb: np.ndarray, severity: float) -> np.ndarray:
    edge = np.linspace(0, 1, rgb.shape[1], dtype=np.float32)[None, :, None]
    cover = np.clip((0.7 * severity - edge) * 20 + 0.5, 0, 1)
    return (rgb * (1 - cover) + np.array([40, 32, 28]) * cover).astype(np.uint8)


HARMLESS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "as recorded": lambda rgb: rgb,
    "exposure -20%": partial(exposed, gain=0.8),
    "exposure +20%": partial(exposed, gain=1.2),
    "JPEG 50": partial(compressed, quality=50),
    "blur of 1 px": partial(blurred, sigma=1),
    "noise of 4 levels": lambda rgb: noisy(rgb, 4, _rng(rgb)),
    "mirror": lambda rgb: rgb[:, ::-1],
    "thin border": partial(bordered, above=0.02, beside=0.02),
    "letterbox": partial(bordered, above=1 / 6, beside=0),
    "square crop": partial(narrowed, aspect=1),
    "warm tint": partial(tinted, warmth=0.08),
    "tilt of 3°": partial(tilted, degrees=3),
}
HARMFUL: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "fog": partial(_weather, "fog"),
    "glare": partial(_weather, "glare"),
    "darkness": lambda rgb, severity: exposed(rgb, 0.04**severity),
    "blur": lambda rgb, severity: blurred(rgb, len(rgb) / 36 * severity),
    "noise": lambda rgb, severity: noisy(rgb, 90 * severity, _rng(rgb)),
    "covered lens": _covered,
}
