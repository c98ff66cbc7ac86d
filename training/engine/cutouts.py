"""The outliers that are pasted as unknown: things cut out of photos, and made-up ones."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from training.data.array_store import ArrayStore, Row, fingerprint
from training.data.image_set import ImageSet
from training.data.instances import own_alpha
from training.data.made_up_things import CUTOUT_SIDE, made_up_thing
from training.data.subjects import subject
from training.networks.frames import device_for
from training.recipes.data_schema import NetworkSpec
from training.recipes.schema import Recipe

_LEAST_MADE_UP, _MAX_PHOTOS = 200, 2000
_PHOTO_SIDE = 336


def _cut(sets: Sequence[ImageSet], recipe: Recipe) -> Iterator[Row]:
    device = device_for(recipe)

    @cache
    def dino() -> Any:
        from training.networks.dino import transformer

        return transformer(NetworkSpec()).eval().to(device)

    rng = np.random.default_rng(0)
    photos = [sample for s in sets for sample in s.samples]
    photos = photos[:: -(-len(photos) // _MAX_PHOTOS) or 1]
    yield from ([made_up_thing(rng)] for _ in range(max(_LEAST_MADE_UP, len(photos))))
    for sample in tqdm(photos, "cutting out outliers", leave=False, disable=None):
        rgba = own_alpha(sample)
        if rgba is None:
            rgb = cv2.resize(sample.read_image(), (_PHOTO_SIDE,) * 2, interpolation=cv2.INTER_AREA)
            photo = torch.tensor(rgb, device=device).permute(2, 0, 1)[None]
            with torch.no_grad():
                tokens = dino()((photo - 115.0) / 58).last_hidden_state[0, 1:]
            grid = tokens.unflatten(0, (round(len(tokens) ** 0.5), -1))
            if (mask := subject(grid, (_PHOTO_SIDE, _PHOTO_SIDE))) is None:
                continue
            x, y, width, height = cv2.boundingRect(mask)
            rgba = np.dstack([rgb, cv2.blur(mask, (3, 3))])[y : y + height, x : x + width]
        yield [cv2.resize(rgba, (CUTOUT_SIDE, CUTOUT_SIDE), interpolation=cv2.INTER_AREA)]


def cutouts(sets: Sequence[ImageSet], recipe: Recipe, cache_folder: Path) -> Tensor:
    """N×4×h×w uint8. A photo with an alpha channel is cut already; DINOv2 cuts the others."""
    key = fingerprint("cutouts", [s.identity() for s in sets])
    store = ArrayStore(cache_folder / key, lambda: _cut(sets, recipe))
    return torch.from_numpy(np.stack([store[i][0] for i in range(len(store))])).permute(0, 3, 1, 2)
