"""Drawing random crops from several sets."""

import tempfile
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from shutil import rmtree

import numpy as np

from training.data.array_store import ArrayStore, Row, fingerprint
from training.data.check import checked_pair, read_all
from training.data.crops import random_crop
from training.data.image_set import ImageSet, Sample
from training.recipes.data_schema import DataSpec
from uncert_seg_ros.perception.scaling import network_size, scale_image, scale_nearest

Pair = tuple[np.ndarray, np.ndarray | None]


class ImagePool:
    """With `classes`, labels are read and mapped to them; without, they are never opened.

    Frames are decoded once, into `cache` or else a folder that lasts as long as the pool.
    """

    def __init__(
        self,
        sets: Sequence[ImageSet],
        data: DataSpec,
        classes: Sequence[str] = (),
        cache: Path | None = None,
    ) -> None:
        tables = [s.to_classes(classes) for s in sets] if classes else []
        largest_used = round(data.size * max(1, *data.scales))

        def decoded(which: int, sample: Sample) -> Row:
            image, labels = checked_pair(sample, bool(classes))
            shape = image.shape[0], image.shape[1]
            size = network_size(shape, min(largest_used, *shape), 1)
            if labels is None:
                return [scale_image(image, size)]
            labels = tables[which][scale_nearest(labels, size)]
            pixels = np.bincount(labels.ravel(), minlength=256)[: len(classes)]
            return [scale_image(image, size), labels, pixels]

        if cache is None:
            cache = Path(tempfile.mkdtemp(prefix="uncert_seg_frames_"))
            weakref.finalize(self, rmtree, cache, ignore_errors=True)
        self.key = fingerprint([s.identity() for s in sets], largest_used, list(classes))
        self._store = ArrayStore(cache / self.key, lambda: read_all(sets, decoded))
        self._data, self.cache = data, cache
        weights = np.array([s.spec.weight for s in sets for _ in s.samples])
        self._odds = np.cumsum(weights)
        self._class_odds = np.empty((0, len(weights)))
        if classes:
            pixels = np.array([self._store[index][2] for index in range(len(self))])
            self.class_pixels = weights @ pixels
            self._classes = np.flatnonzero(self.class_pixels)
            self._class_odds = np.cumsum(np.sqrt(pixels.T[self._classes]) * weights, axis=1)

    def __len__(self) -> int:
        return len(self._store)

    def __getitem__(self, index: int) -> Pair:
        image, *labelled = self._store[index]
        return image, labelled[0] if labelled else None

    def __iter__(self) -> Iterator[Pair]:
        return map(self.__getitem__, range(len(self)))

    def choose(self, rng: np.random.Generator) -> tuple[int, int | None]:
        """A frame, and for a class-centred crop its class: every class is as likely."""
        odds, wanted = self._odds, None
        if len(self._class_odds) and rng.random() < self._data.class_centred_crops:
            row = rng.integers(len(self._class_odds))
            odds, wanted = self._class_odds[row], int(self._classes[row])
        return int(odds.searchsorted(rng.random() * odds[-1], "right")), wanted

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        index, wanted = self.choose(rng)
        return random_crop(*self[index], wanted, self._data, rng)
