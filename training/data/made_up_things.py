"""Plain things that need no photo: boxes, lumps, rings and posts, as RGBA cut-outs."""

import cv2
import numpy as np

CUTOUT_SIDE = 160
_POSTS = 0.15  # their share


def _outline(rng: np.random.Generator) -> np.ndarray:
    if rng.random() < _POSTS:
        half_width = rng.uniform(0.03, 0.11)
        upright = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) * (half_width, 0.48)
        return (upright + 0.5) * CUTOUT_SIDE
    corners = rng.choice([4, 4, 5, 6, 9, 24])
    angles = 2 * np.pi * (np.arange(corners) + 0.5 + rng.uniform(-0.2, 0.2, corners)) / corners
    radii = rng.uniform(rng.uniform(0.55, 1), 1, corners)
    points = np.stack([np.cos(angles), np.sin(angles) * rng.uniform(0.35, 1)], 1) * radii[:, None]
    turn = rng.normal(0, 0.4)
    points = points @ np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    return (points / np.abs(points).max() * 0.48 + 0.5) * CUTOUT_SIDE


def made_up_thing(rng: np.random.Generator) -> np.ndarray:
    size, outline = (CUTOUT_SIDE, CUTOUT_SIDE), _outline(rng)
    alpha = cv2.fillPoly(np.zeros(size, np.uint8), [outline.astype(np.int32)], (255,), cv2.LINE_AA)
    paint = np.clip(rng.uniform(10, 240) + rng.normal(0, rng.choice([8, 25, 70]), 3), 0, 255)
    light = np.ones(size, np.float32)
    inner = outline.mean(axis=0) + rng.normal(0, 0.1 * CUTOUT_SIDE, 2)
    step = max(1, len(outline) // 4)
    for first in range(0, len(outline), step):  # faces that meet at one corner
        face = np.vstack([np.roll(outline, -first, axis=0)[: step + 1], inner])
        cv2.fillPoly(light, [face.astype(np.int32)], (rng.uniform(0.6, 1.2),))
    if rng.random() < 0.15:  # the hollow of a tyre or a bucket
        cv2.fillPoly(light, [((outline + inner) / 2).astype(np.int32)], (rng.uniform(0.1, 0.5),))
    light *= np.linspace(1.1, rng.uniform(0.4, 1), CUTOUT_SIDE, dtype=np.float32)[:, None]
    cells = rng.integers(3, 20)
    texture = cv2.resize(rng.normal(1, rng.uniform(0, 0.3), (cells, cells)), size)
    return np.dstack([np.clip(paint * (light * texture)[..., None], 0, 255), alpha]).astype(
        np.uint8
    )
