"""The prototypes that are deployed: class means over the whole source set (§6.11.1)."""

import logging

import torch
from tqdm import tqdm

from training.data.pool import ImagePool
from training.methods.method import as_deployed
from training.networks.frames import device_for, frame_tensor
from training.networks.prototypes import class_sums, updated_prototypes
from training.networks.segmentation import SegmentationNetwork
from training.recipes.schema import Recipe

log = logging.getLogger(__name__)


def recompute_prototypes(network: SegmentationNetwork, source: ImagePool, recipe: Recipe) -> None:
    branch = network.to(device_for(recipe)).branch
    sums = torch.zeros_like(branch.prototypes)
    with as_deployed(network):
        for image, labels in tqdm(source, "prototypes", leave=False, disable=None):
            encoded = network.encode(frame_tensor(image, network, recipe.data.size))
            known = torch.tensor(labels, device=sums.device)[None]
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
