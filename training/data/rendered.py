"""Stills from the rendered street, as a data set that needs no download."""

import zlib
from functools import lru_cache, partial

import numpy as np

from training.data.image_set import ImageSet, Sample
from training.recipes.data_schema import SetSpec
from uncert_seg_ros.perception.classes import STREET_CLASSES
from uncert_seg_ros.synthetic.street_renderer import (
    Camera,
    RenderedFrame,
    render_street,
    render_view,
)
from uncert_seg_ros.synthetic.street_scene import person_faces
from uncert_seg_ros.synthetic.weather import add_weather

_NEAR = 1.0, 5.0  # metres
_render = lru_cache(maxsize=32)(render_street)


@lru_cache(maxsize=32)
def _with_near_person(seed: int, travelled: float) -> RenderedFrame:
    rng = np.random.default_rng(seed)
    distance = np.exp(rng.uniform(*np.log(_NEAR)))
    aside = distance * rng.uniform(-0.8, 0.8)
    person = tuple(person_faces(rng, aside, travelled + distance, riding=False))
    return render_view(seed, Camera((360, 640), travelled, 0, 0), [person])


def _frame(seed: int, travelled: float, near_person: bool) -> RenderedFrame:
    return (_with_near_person if near_person else _render)(seed, travelled)


def _image(scene: tuple[int, float, bool], weather: str, severity: float) -> np.ndarray:
    frame = _frame(*scene)
    return add_weather(frame.rgb, frame.depth, weather, severity, scene[0])


def _labels(scene: tuple[int, float, bool]) -> np.ndarray:
    return _frame(*scene).labels


def rendered_set(spec: SetSpec) -> ImageSet:
    """Each frame is of another street, and each split name gives other streets."""
    rng = np.random.default_rng(zlib.crc32(spec.split.encode()))
    samples = []
    for index in range(spec.frames):
        near_person = index < spec.near_people * spec.frames
        scene = int(rng.integers(1000, 2**31)), rng.uniform(0, 2000), near_person
        image = partial(_image, scene, spec.weather, rng.uniform(0.4, 0.9))
        samples.append(Sample(f"{index:05d}", image, partial(_labels, scene)))
    return ImageSet(spec, samples, tuple(STREET_CLASSES))
