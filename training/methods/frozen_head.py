"""A head on a frozen DINOv2, whose tokens are computed once: the teacher for a CPU."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from training.data.array_store import ArrayStore, Row, fingerprint
from training.data.batches import Batch, DrawExample, Example
from training.data.crops import random_corner
from training.data.pool import ImagePool
from training.methods.method import Losses, Method, as_deployed
from training.networks.frames import device_for, frame_tensor, in_precision_of
from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.scaling import scale_nearest

_LABELS_A_TOKEN = 7  # along each side
_MIRRORED_BELOW = 150  # frames: fewer are also seen mirrored, at twice the cost


def _example(pool: ImagePool, store: ArrayStore, side: int, rng: np.random.Generator) -> Example:
    index, wanted = pool.choose(rng)
    views = len(store) // len(pool)
    tokens, labels = store[index * views + int(rng.integers(views))]
    top, left = random_corner(np.array(tokens.shape[:2]), side, labels, wanted, rng)
    y, x, reach = (_LABELS_A_TOKEN * count for count in (top, left, side))
    return {
        "tokens": tokens[top : top + side, left : left + side],
        "labels": labels[y : y + reach, x : x + reach],
    }


class FrozenHead(Method):
    def batch_parts(
        self, source: ImagePool, target: ImagePool | None
    ) -> list[tuple[DrawExample, int]]:
        recipe = self.recipe
        key = fingerprint(source.key, recipe.network, recipe.data.size, recipe.seed, recipe.init)
        store = ArrayStore(source.cache / key, partial(self._tokens, source))
        side = min(recipe.data.crop, recipe.data.size) // self.network.backbone.multiple
        return [(partial(_example, source, store, side), self.stage.batch_size)]

    def _tokens(self, source: ImagePool) -> Iterator[Row]:
        network = self.network.to(device_for(self.recipe))
        directions = (1, -1) if len(source) < _MIRRORED_BELOW else (1,)
        for image, labels in tqdm(source, "the teacher's tokens", leave=False, disable=None):
            assert labels is not None
            for direction in directions:
                frame = frame_tensor(image[:, ::direction].copy(), network, self.recipe.data.size)
                with as_deployed(network), in_precision_of(self.recipe):
                    levels = network.backbone.tokens(network.normalised(frame))  # type: ignore[operator]
                tokens = torch.cat(levels, dim=1)[0].permute(1, 2, 0).half().cpu().numpy()
                rows, columns = (_LABELS_A_TOKEN * side for side in tokens.shape[:2])
                yield tokens, scale_nearest(labels[:, ::direction], (rows, columns))

    def prepared(self, batch: Batch, rng: np.random.Generator) -> Batch:
        return batch | {"emphasis": (batch["labels"] != VOID_ID).float()}

    def losses(self, batch: Batch) -> Losses:
        levels: list[Tensor] = list(batch["tokens"].float().permute(0, 3, 1, 2).chunk(3, dim=1))
        encoded = self.network.backbone.decode(levels)  # type: ignore[operator]
        supervised = self.supervised(self.network.head(encoded), batch)
        return {"supervised": supervised} | self.unknown_losses(encoded.features, batch)
