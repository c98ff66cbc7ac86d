"""How fast one core draws examples, and the memory that workers and images take."""

import itertools
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import psutil
import torch
from torch.utils.data import DataLoader

from training.data.batches import Batches, source_example
from training.data.catalogue import open_set
from training.data.image_set import ImageSet
from training.data.pool import ImagePool
from training.recipes.reading import load_recipe, parse_set
from uncert_seg_ros.metrics.timing import durations

_RECIPE = load_recipe("thesis/gamma_ssl", ["classes=street", "data.size=360"])
_BATCH = 12


def _batches(copies: int, cache: Path) -> Batches:
    camvid = open_set(parse_set("camvid/train"), _RECIPE)
    repeated = ImageSet(camvid.spec, list(camvid.samples) * copies, camvid.class_names)
    pool = ImagePool([repeated], _RECIPE.data, _RECIPE.class_names, cache)
    return Batches([(partial(source_example, pool, _RECIPE.data.jitter, 1), _BATCH)], 0)


def _own_megabytes(process: psutil.Process) -> float:
    """Without mapped files, which all share and the kernel can drop."""
    maps = process.memory_maps()
    return sum(m.private_dirty for m in maps if not m.path.endswith("arrays.bin")) / 1e6


def main() -> None:
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    for copies in (1, 10):
        with tempfile.TemporaryDirectory() as cache:
            batches, steps = _batches(copies, Path(cache)), itertools.count()
            drawn = durations(partial(next, map(batches.__getitem__, steps)), 100)
            print(f"{305 * copies} images: {drawn.mean() / _BATCH:.2f} ms an example")
            for workers in (1, 4):
                loader = iter(DataLoader(batches, None, sampler=range(999), num_workers=workers))
                for _ in range(300):
                    next(loader)
                this = psutil.Process()
                each = np.mean([_own_megabytes(child) for child in this.children()])
                own = this.memory_info().rss - this.memory_info().shared
                print(f"  {workers} worker(s): {own / 1e6:.0f} MB, and {each:.0f} MB for each")
                del loader


if __name__ == "__main__":
    main()
