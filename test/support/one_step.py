"""One γ-SSL step, on this rank's share of the batch: RANK WORLD_SIZE FOLDER."""

import sys
from pathlib import Path

import numpy as np
import tiny
import torch
import torch.distributed as dist

from training.data.batches import Batches
from training.data.catalogue import open_set
from training.data.pool import ImagePool
from training.methods.registry import METHODS
from training.networks.build import build_network


def method_and_batch(recipe, rank=0, world_size=1, raw=False):
    """Batch norm is in eval mode, so that no image touches another's features."""
    torch.manual_seed(0)
    stage = recipe.last_stage
    method = METHODS[stage.method](build_network(recipe), recipe, stage).eval()
    source, target = (
        ImagePool([open_set(s, recipe) for s in specs], recipe.data, classes) if specs else None
        for specs, classes in ((recipe.data.source, recipe.class_names), (stage.target_sets, ()))
    )
    batch = Batches(method.batch_parts(source, target), 0, rank, world_size)[0]
    return method, batch if raw else method.prepared(batch, np.random.default_rng(0))


def step(rank=0, world_size=1):
    recipe = tiny.recipe("gamma_ssl", tiny.CLASS_MEANS, options=tiny.PLAIN_VIEWS)
    method, batch = method_and_batch(recipe, rank, world_size)
    network = method.network
    with torch.no_grad():  # so that the branches agree on some pixels and not on all
        method.losses(batch)
        network.branch.prototypes.zero_()
        network.gamma.fill_(torch.nan)
    sum(method.losses(batch).values()).backward()
    return {
        "prototypes": network.branch.prototypes,
        "gamma": network.gamma,
        "gradient": network.backbone.merge_middle[0].weight.grad,
    }


if __name__ == "__main__":
    rank, world_size, folder = int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])
    dist.init_process_group("gloo", (folder / "store").as_uri(), rank=rank, world_size=world_size)
    torch.save(step(rank, world_size), folder / f"{rank}.pt")
    dist.destroy_process_group()
