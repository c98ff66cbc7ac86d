"""The prototypes that are deployed: class means over the whole source set (§6.11.1)."""

import logging
from itertools import groupby, islice

import numpy as np
import torch
from tqdm import tqdm

from training.data.pool import ImagePool
from training.methods.method import as_deployed
from training.networks.frames import device_for, frames_tensor
from training.networks.prototypes import class_sums, updated_prototypes
from training.networks.segmentation import SegmentationNetwork
from training.recipes.schema import Recipe

log = logging.getLogger(__name__)
_GPU_BATCH = 32


def recompute_prototypes(network: SegmentationNetwork, source: ImagePool, recipe: Recipe) -> None:
    branch = network.to(device_for(recipe)).branch
    sums = torch.zeros_like(branch.prototypes)
    at_once, frames = (
        _GPU_BATCH if sums.is_cuda else 1,
        tqdm(source, "prototypes", leave=False, disable=None),
    )
    with as_deployed(network):
        for _, alike in groupby(frames, lambda pair: pair[0].shape):
            while batch := list(islice(alike, at_once)):
                images, labels = zip(*batch, strict=True)
                encoded = network.encode(frames_tensor(images, network, recipe.data.size))
                known = torch.tensor(np.stack(labels), device=sums.device)
                sums += class_sums(branch.embed(encoded.features), known, network.classes)
        branch.prototypes.copy_(updated_prototypes(sums, branch.prototypes))
    network.cpu()
    found = sums.any(dim=1).tolist()
    if lost := [name for name, has in zip(recipe.class_names, found, strict=True) if not has]:
        log.warning(
            "the model cannot recognise %s: no source pixel is left at the features' resolution. "
            "Label more of each, or raise data.size",
            ", ".join(lost),
        )
