"""A labelled set at a network's input size: decoded once for all rows, and scored by the batch."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from training.data.array_store import ArrayStore, Row, fingerprint
from training.data.check import checked_pair, read_all
from training.data.image_set import ImageSet, Sample
from training.networks.segmentation import SegmentationNetwork, channels_first
from uncert_seg_ros.perception.scaling import network_size, scale_image, scale_nearest

_PIXELS_A_BATCH = {"cuda": 1_500_000, "cpu": 1}


class ScoredFrames:
    def __init__(
        self, image_set: ImageSet, network: SegmentationNetwork, short_side: int, cache: Path
    ) -> None:
        self.image_set, self._device = image_set, network.gamma.device
        multiple = network.backbone.multiple

        def scaled(_: int, sample: Sample) -> Row:
            image, labels = checked_pair(sample, labelled=True)
            assert labels is not None
            size = network_size(image.shape[:2], short_side, multiple)
            return scale_image(image, size), scale_nearest(labels, size)

        key = fingerprint("scored", image_set.identity(), short_side, multiple)
        self._store = ArrayStore(cache / key, lambda: read_all([image_set], scaled))

    def outputs(self, predict: Callable[[Tensor], tuple[Tensor, ...]]) -> Iterator[Row]:
        """Each frame's own labels, then its outputs. The order is the same for every network."""
        by_shape = defaultdict(list)
        for image, labels in map(self._store.__getitem__, range(len(self._store))):
            by_shape[labels.size, labels.shape].append((image, labels))
        for (pixels, _), frames in by_shape.items():
            count = max(1, _PIXELS_A_BATCH[self._device.type] // pixels)
            for first in range(0, len(frames), count):
                images, truths = zip(*frames[first : first + count], strict=True)
                with torch.no_grad():
                    batch = torch.from_numpy(np.stack(images)).to(self._device)
                    found = [x.cpu().numpy() for x in predict(channels_first(batch))]
                yield from zip(truths, *found, strict=True)
