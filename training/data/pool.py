"""Drawing random crops from several sets."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from training.data.augment import random_crop
from training.data.image_set import ImageSet
from training.recipes.schema import DataSpec
from uncert_seg_ros.perception.scaling import network_size, scale_image, scale_nearest

_CACHE_BYTES = 2 * 1024**3

Pair = tuple[np.ndarray, np.ndarray | None]


class ImagePool:
    """With `classes`, labels are read and mapped to them; without, they are never opened.

    `soft_labels` may name a folder with an H×W×K array for each image, which then stand in.
    """

    soft_labels: Path | None = None

    def __init__(
        self, sets: Sequence[ImageSet], data: DataSpec, classes: Sequence[str] | None = None
    ) -> None:
        tables = [s.to_classes(classes) if classes else None for s in sets]
        self._entries = [(x, t) for s, t in zip(sets, tables, strict=True) for x in s.samples]
        weights = np.array([s.spec.weight for s in sets for _ in s.samples])
        self._odds = weights / weights.sum()
        self._data = data
        self._cache: dict[int, Pair] = {}
        self._cached_bytes = 0

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Pair]:
        return map(self._load, range(len(self)))

    def _load(self, index: int) -> Pair:
        if index in self._cache:
            return self._cache[index]
        sample, table = self._entries[index]
        image = sample.read_image()
        shape = image.shape[:2]
        largest_used = round(self._data.size * max(1, *self._data.scales))
        size = network_size(shape, min(largest_used, *shape), 1)
        labels = None
        if table is not None and sample.read_labels:
            labels = table[scale_nearest(sample.read_labels(), size)]
        pair = scale_image(image, size), labels
        if self._cached_bytes < _CACHE_BYTES:
            self._cache[index] = pair
            self._cached_bytes += 4 * size[0] * size[1]
        return pair

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        index = int(rng.choice(len(self), p=self._odds))
        image, labels = self._load(index)
        if self.soft_labels:
            labels = np.load(self.soft_labels / f"{index}.npy", mmap_mode="r")
        return random_crop(image, labels, self._data, rng)
