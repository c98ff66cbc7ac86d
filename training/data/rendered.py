"""Stills from the rendered street, as a data set that needs no download."""

import zlib
from dataclasses import dataclass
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
from uncert_seg_ros.synthetic.street_scene import FRONTAGE, KERB, person_faces
from uncert_seg_ros.synthetic.weather import add_weather

_NEAR = 1.0, 5.0  # metres
_render = lru_cache(maxsize=32)(render_street)


@dataclass(frozen=True)
class _View:
    seed: int
    travelled: float
    near_person: bool
    from_pavement: bool


@lru_cache(maxsize=32)
def _frame(view: _View) -> RenderedFrame:
    if not (view.near_person or view.from_pavement):
        return _render(view.seed, view.travelled)
    rng = np.random.default_rng(view.seed)
    sway = view.from_pavement * rng.choice([-1, 1]) * rng.uniform(KERB + 0.5, FRONTAGE - 0.5)
    distance = np.exp(rng.uniform(*np.log(_NEAR)))
    aside = sway + distance * rng.uniform(-0.8, 0.8)
    person = tuple(person_faces(rng, aside, view.travelled + distance, riding=False))
    camera = Camera((360, 640), view.travelled, sway, 0)
    return render_view(view.seed, camera, [person] if view.near_person else [])


def _image(view: _View, weather: str, severity: float) -> np.ndarray:
    frame = _frame(view)
    return add_weather(frame.rgb, frame.depth, weather, severity, view.seed)


def _labels(view: _View) -> np.ndarray:
    return _frame(view).labels


def rendered_set(spec: SetSpec) -> ImageSet:
    """Each frame is of another street, and each split name gives other streets."""
    rng = np.random.default_rng(zlib.crc32(spec.split.encode()))
    samples = []
    for index in range(spec.frames):
        near_person = index < spec.near_people * spec.frames
        from_pavement = spec.frames - index <= spec.from_pavement * spec.frames
        view = _View(
            int(rng.integers(1000, 2**31)), rng.uniform(0, 2000), near_person, from_pavement
        )
        image = partial(_image, view, spec.weather, rng.uniform(0.4, 0.9))
        samples.append(Sample(f"{index:05d}", image, partial(_labels, view)))
    return ImageSet(spec, samples, tuple(STREET_CLASSES))
