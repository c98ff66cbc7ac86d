"""The rendered street as a camera would film it."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import cv2
import numpy as np

from uncert_seg_ros.perception.scaling import Size
from uncert_seg_ros.recordings.recording import Frame, Recording
from uncert_seg_ros.synthetic.street_renderer import render_street
from uncert_seg_ros.synthetic.weather import add_weather

DENSE_FOG = 1.6  # a visibility of 5 m; the shipped model still sees through thinner fog
_SPEED = 9.0
_CYCLE, _MOVING = 120.0, 100.0  # it parks for the rest of each cycle
_render = lru_cache(maxsize=1)(render_street)


def _picture(seed: int, time: float, size: Size, weather: str, severity: float) -> np.ndarray:
    cycles, rest = divmod(time, _CYCLE)
    street = _render(seed, _SPEED * (cycles * _MOVING + min(rest, _MOVING)), size)
    rgb = add_weather(street.rgb, street.depth, weather if severity else "clear", severity, seed)
    noise = np.random.default_rng([seed, round(time * 1000)]).integers(0, 4, rgb.shape, np.uint8)
    exposure = 1 + 0.18 * math.sin(time / 5) * math.sin(time / 37)
    return cv2.addWeighted(rgb, exposure, noise, 1, -1.5)


def rendered_drive(
    seconds: float,
    fps: float = 10,
    seed: int = 1,
    size: Size = (360, 640),
    weather: str = "clear",
    severity: Callable[[float], float] = lambda time: 0.0,
) -> Recording:
    """With turns, shadows, exposure swings, sensor noise and parking."""
    count = round(seconds * fps)

    def frames() -> Iterator[Frame]:
        for time in (index / fps for index in range(count)):
            yield Frame(time, time, partial(_picture, seed, time, size, weather, severity(time)))

    return Recording("rendered drive", frames, count)
