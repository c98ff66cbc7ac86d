"""Stills from the rendered street, as a data set that needs no download."""

import zlib
from functools import lru_cache, partial

import numpy as np

from training.data.image_set import ImageSet, Sample
from training.recipes.data_schema import SetSpec
from uncert_seg_ros.perception.classes import STREET_CLASSES
from uncert_seg_ros.synthetic.street_renderer import render_street
from uncert_seg_ros.synthetic.weather import add_weather

_render = lru_cache(maxsize=32)(render_street)


def _image(seed: int, travelled: float, weather: str, severity: float) -> np.ndarray:
    frame = _render(seed, travelled)
    return add_weather(frame.rgb, frame.depth, weather, severity, seed)


def _labels(seed: int, travelled: float) -> np.ndarray:
    return _render(seed, travelled).labels


def rendered_set(spec: SetSpec) -> ImageSet:
    """Each frame is of another street, and each split name gives other streets."""
    rng = np.random.default_rng(zlib.crc32(spec.split.encode()))
    samples = []
    for index in range(spec.frames):
        seed, travelled = int(rng.integers(1000, 2**31)), rng.uniform(0, 2000)
        image = partial(_image, seed, travelled, spec.weather, rng.uniform(0.4, 0.9))
        samples.append(Sample(f"{index:05d}", image, partial(_labels, seed, travelled)))
    return ImageSet(spec, samples, tuple(STREET_CLASSES))
