"""Whether a model still doubts unknown things, measured without labels.

Made-up things are pasted into a few frames, and the network runs again. What is pasted rests on
the frame's number alone, so two models meet the same things. A change here makes results of
different releases unlike, and so needs a new version of the result's format.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.scaling import Size, scale_nearest

_PLACES = [(x, y) for y in (0.7, 0.87) for x in (0.36, 0.5, 0.64)]  # in shares of the picture
_GROUND = ("road", "sidewalk")
_SURE = 0.8  # the chance from which ground counts as sure, the same for every model
_ON_GROUND = 0.8  # of a thing's place must be sure ground without it, or it is no test
_SIDE = 64  # pixels at which a thing is drawn, whatever the network's size


@dataclass(frozen=True)
class Thing:
    box: tuple[float, ...]  # left, top, right and bottom, in shares of the picture
    mask: np.ndarray


def _drawn(rng: np.random.Generator, ground: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A lit and mottled lump with its cover. Its colour is from nearly the ground's to vivid."""
    angles = np.linspace(0, 2 * np.pi, rng.integers(4, 10), endpoint=False) + rng.uniform(0, 7)
    radii = rng.uniform(0.7, 1, len(angles))
    corners = _SIDE / 2 * (1 + radii * [np.cos(angles), np.sin(angles)])
    cover = cv2.fillPoly(np.zeros((_SIDE, _SIDE), np.uint8), [corners.T.astype(np.int32)], (255,))
    tint = np.exp(
        rng.choice([-1, 1]) * rng.uniform(0.2, 0.7) + rng.normal(0, 0.3, 3) * rng.random()
    )
    mottle = cv2.resize(rng.normal(0, 0.15, (rng.integers(3, 12),) * 2), (_SIDE, _SIDE))
    light = np.linspace(1.25, 0.6, _SIDE)[:, None] + mottle
    return (light[..., None] * ground * tint).clip(0, 255), cover / 255


def with_things(rgb: np.ndarray, frame: int) -> tuple[np.ndarray, list[Thing]]:
    rng, (height, width) = np.random.default_rng(frame), rgb.shape[:2]
    picture, things = rgb.copy(), []
    for x, y in _PLACES:
        tall = rng.uniform(0.06, 0.12)
        wide = min(0.12, tall * rng.uniform(0.8, 1.5) * height / width)
        box = x - wide / 2, y - tall / 2, x + wide / 2, y + tall / 2
        left, top, right, bottom = np.rint(np.multiply(box, [width, height] * 2)).astype(int)
        place, mask = np.s_[top : bottom + 1, left : right + 1], np.zeros((height, width), bool)
        colours, cover = (
            cv2.resize(plane, mask[place].shape[::-1], interpolation=cv2.INTER_AREA)
            for plane in _drawn(rng, rgb[place].mean(axis=(0, 1)))
        )
        picture[place] = rgb[place] + cover[..., None] * (colours - rgb[place])
        mask[place] = cover > 0.5
        things.append(Thing(box, mask))
    return picture, things


def sure_ground(found: Prediction, drivable: Sequence[str]) -> np.ndarray:
    """By its chance, as the speed limit reads it, or by its certain label, as a costmap does."""
    names = [name for name in found.info.class_names if name in (*drivable, *_GROUND)]
    size: Size = found.coarse_labels.shape
    is_certain = np.isin(found.coarse_labels, found.info.class_ids(names)) & ~found.coarse_uncertain
    return np.asarray(is_certain | scale_nearest(found.grid_chance_of(*names) >= _SURE, size))


def tested(
    things: Sequence[Thing], bare: np.ndarray, pasted: np.ndarray
) -> Iterator[dict[str, Any]]:
    """`bare` and `pasted` are the sure ground. A thing blocks if most of it is none."""
    for thing in things:
        if thing.mask.any() and bare[thing.mask].mean() >= _ON_GROUND:
            box = [round(float(side), 3) for side in thing.box]
            yield {"box": box, "blocks": bool(pasted[thing.mask].mean() < 0.5)}
