"""Drawings of what lies flat on a road, as seen from above."""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor

_SIDE, _MARKS = 128, 240
_UNCHANGED = 128  # in tar and covers: lower values darken the road, and higher ones brighten it
_SIGNS = "ABCDEKLOPSTUWX0358<>^/=o"


def painted_mark(rng: np.random.Generator) -> np.ndarray:
    """Letters, an arrow, stripes, a manhole cover or a bicycle's wheels, as seen from above."""
    mark, kind = np.zeros((_SIDE, _SIDE), np.uint8), rng.integers(8)
    thickness, white = int(rng.integers(3, 12)), (255,)
    if kind < 3:
        text, font = "".join(rng.choice(list(_SIGNS), rng.integers(1, 5))), int(rng.integers(4))
        (width, height), _ = cv2.getTextSize(text, font, 3, thickness)
        mark = np.zeros((height + 16, width + 16), np.uint8)
        cv2.putText(mark, text, (8, height + 8), font, 3, white, thickness)
        return cv2.resize(mark, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    if kind == 3:
        tip = int(rng.integers(20, _SIDE - 20)), 10
        cv2.arrowedLine(mark, (_SIDE // 2, _SIDE - 4), tip, white, 2 * thickness, tipLength=0.35)
    elif kind == 4:
        period = rng.integers(14, 64)
        mark[:, np.arange(_SIDE) % period < period * rng.uniform(0.2, 0.6)] = 255
    elif kind < 7:
        middle = _SIDE // 2, _SIDE // 2
        cv2.circle(mark, middle, _SIDE // 3, white, cv2.FILLED)
        cv2.circle(mark, middle, _SIDE // 3 - thickness, (int(rng.integers(150, 256)),), cv2.FILLED)
    else:
        for x in (32, 96):
            cv2.circle(mark, (x, 88), 25, white, thickness)
        cv2.polylines(mark, [rng.integers(24, 104, (5, 2), np.int32)], True, white, thickness)
    return mark


def tar(rng: np.random.Generator) -> np.ndarray:
    """Sealed cracks that wander and branch, or a patch of other asphalt with a sealed seam."""
    side = 2 * _SIDE
    mark, seal = np.full((side, side), _UNCHANGED, np.uint8), (int(rng.integers(10, 80)),)
    if rng.random() < 0.35:
        half = rng.uniform(0.08, 0.45, 2) * side
        corners = side / 2 + half * [[-1, -1], [1, -1], [1, 1], [-1, 1]] + rng.normal(0, 3, (4, 2))
        cv2.fillPoly(mark, [corners.astype(np.int32)], (int(rng.integers(50, 175)),), cv2.LINE_AA)
        if rng.random() < 0.5:
            cv2.polylines(mark, [corners.astype(np.int32)], True, seal, 3, cv2.LINE_AA)
        return mark
    line = np.full((1, 2), side / 2)
    for _ in range(rng.integers(1, 7)):
        steps = int(rng.integers(8, 45))
        heading = (
            rng.integers(4) * np.pi / 2 + rng.normal(0, rng.uniform(0.03, 0.4), steps).cumsum()
        )
        path = 4 * np.stack([np.cos(heading), np.sin(heading)], axis=1).cumsum(axis=0)
        line = rng.choice(line) + path - path[rng.choice([0, steps // 2])]
        thickness = int(rng.integers(1, 7))
        cv2.polylines(mark, [line.astype(np.int32)], False, seal, thickness, cv2.LINE_AA)
    return mark


def manhole_cover(rng: np.random.Generator) -> np.ndarray:
    """A round or square lid with studs, slots or rings, in a frame."""
    y, x = np.mgrid[-1 : 1 : _SIDE * 1j, -1 : 1 : _SIDE * 1j]
    reach = np.hypot(x, y) if rng.random() < 0.65 else np.maximum(abs(x), abs(y))
    pitch, rim = rng.uniform(12, 45), rng.uniform(0.65, 0.88)
    waves = np.sin(pitch * np.array([x, y, reach]))
    relief = np.sign(rng.choice([waves[0] * waves[1], np.minimum(*waves[:2]), *waves]))
    lid = rng.uniform(40, 150) + relief * rng.uniform(4, 35) + rng.normal(0, 6, x.shape)
    parts = [reach < rim - 0.05, reach < rim, reach < 0.97]
    tones = [lid, rng.uniform(20, 90), rng.uniform(60, 185)]
    return np.select(parts, tones, _UNCHANGED).clip(0, 255).astype(np.uint8)


def bank_of(draw: Callable[[np.random.Generator], np.ndarray]) -> Tensor:
    """N×1×h×w uint8."""
    rng = np.random.default_rng(0)
    return torch.from_numpy(np.stack([draw(rng) for _ in range(_MARKS)]))[:, None]
