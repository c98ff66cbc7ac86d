"""A test set of very near people: real cut-outs in real streets, placed by a pinhole camera.

Training sees neither these people nor these streets, and it pastes by other code.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from benchmarks.odd_footage import image_set
from training.data.instances import own_alpha

_STREETS = "cityscapes", "camvid", "on_foot"
_FRAME_HEIGHT, _PERSON_HEIGHT = 360, 1.72  # pixels and metres
_FIELDS_OF_VIEW = 45, 70  # degrees, from top to bottom
# The camera's height and the person's distance, in metres; and their place, where 1 is the edge.
_VIEWS = {
    "legs only": ((0.25, 0.5), (0.7, 1.1), (0, 0.7)),
    "cut off by a side": ((0.5, 1.5), (0.9, 1.8), (0.96, 1.02)),
    "straight ahead": ((0.8, 1.5), (0.9, 1.8), (0, 0.4)),
}


def _pasted(
    street: np.ndarray, person: np.ndarray, view: str, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    size = width, height = round(street.shape[1] * _FRAME_HEIGHT / len(street)), _FRAME_HEIGHT
    street = cv2.resize(street, size, interpolation=cv2.INTER_AREA)
    camera_height, distance, aside = (rng.uniform(*limits) for limits in _VIEWS[view])
    focal_length = height / 2 / np.tan(np.radians(rng.uniform(*_FIELDS_OF_VIEW)) / 2)
    scale = focal_length * _PERSON_HEIGHT / distance / len(person)
    left = width / 2 * (1 + aside * rng.choice([-1, 1])) - scale * person.shape[1] / 2
    top = height / 2 + focal_length * (camera_height - _PERSON_HEIGHT) / distance
    placement = np.array([[scale, 0, left], [0, scale, top]])
    placed = cv2.warpAffine(person, placement, size, flags=cv2.INTER_CUBIC)
    alpha, light = placed[..., 3:] / 255, min(1, street.mean() / 110)
    return (street * (1 - alpha) + placed[..., :3] * light * alpha).astype(np.uint8), alpha[
        ..., 0
    ] > 0.5


def scenes(split: str) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each person of the split in each view: the view's name, the picture and the person's mask."""
    rng = np.random.default_rng(0)
    streets = [image_set(f"{name}/{split}").samples for name in _STREETS]
    for number, sample in enumerate(image_set(f"people/{split}").samples):
        person, samples = own_alpha(sample), streets[number % len(streets)]
        assert person is not None
        for view in _VIEWS:
            yield (
                view,
                *_pasted(samples[int(rng.integers(len(samples)))].read_image(), person, view, rng),
            )
