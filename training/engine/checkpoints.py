"""Checkpoints: Lightning's own, with a format version and the recipe that made them."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from training.networks.build import build_network
from training.networks.segmentation import SegmentationNetwork
from training.recipes.reading import parse_recipe
from training.recipes.schema import Recipe
from uncert_seg_ros.errors import InputError
from uncert_seg_ros.files import staged

CHECKPOINT_FORMAT_VERSION = 1
FINAL_CHECKPOINT = "final.ckpt"
_KEY = "uncert_seg"
_PREFIX = "network."
_CLASS_ROWS = ("head.classifier.", "head.queries", "branch.prototypes")


@dataclass(frozen=True)
class Checkpoint:
    recipe: Recipe
    weights: dict[str, Tensor]
    step: int
    collapse: str | None

    def network(self) -> SegmentationNetwork:
        network = build_network(self.recipe, download=False)
        network.load_state_dict(self.weights)
        return network.eval()


def stamp(recipe: Recipe, collapse: str | None) -> dict[str, Any]:
    return {
        _KEY: {
            "format_version": CHECKPOINT_FORMAT_VERSION,
            "recipe": recipe.model_dump(mode="json"),
            "collapse": collapse,
        }
    }


def save_network(
    path: Path, network: SegmentationNetwork, recipe: Recipe, collapse: str | None
) -> None:
    with staged(path) as draft:
        weights = network.state_dict(prefix=_PREFIX)
        torch.save({"state_dict": weights, **stamp(recipe, collapse)}, draft)


def load_checkpoint(path: Path) -> Checkpoint:
    """`path` is a checkpoint or a finished run's folder. No code in the file is run."""
    path = path.expanduser()
    path = path / FINAL_CHECKPOINT if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{path} does not exist: name a checkpoint or a finished run")
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError) as error:
        raise InputError(f"{path} is cut off or is not a checkpoint") from error
    if not isinstance(content, dict) or _KEY not in content:
        raise InputError(f"{path} was not written by training.train")
    header = content[_KEY]
    if header["format_version"] > CHECKPOINT_FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer release: upgrade uncert_seg_ros")
    weights = {
        name.removeprefix(_PREFIX): value
        for name, value in content["state_dict"].items()
        if name.startswith(_PREFIX)
    }
    recipe = parse_recipe(header["recipe"], str(path))
    return Checkpoint(recipe, weights, content.get("global_step", 0), header["collapse"])


def warm_start(network: SegmentationNetwork, recipe: Recipe, earlier: Checkpoint) -> list[str]:
    """Copy what fits, matching classes by name. Returns the names of the tensors left new."""
    old_names = earlier.recipe.class_names
    rows = [(new, old_names.index(n)) for new, n in enumerate(recipe.class_names) if n in old_names]
    left_new = []
    for name, tensor in network.state_dict().items():
        old = earlier.weights.get(name)
        if name in ("gamma", "branch.gamma_offsets"):
            continue  # they belong to the earlier data
        if old is not None and name.startswith(_CLASS_ROWS) and old.shape[1:] == tensor.shape[1:]:
            for new_row, old_row in rows:
                tensor[new_row] = old[old_row]
        elif old is not None and old.shape == tensor.shape:
            tensor.copy_(old)
        else:
            left_new.append(name)
    if any(name.startswith("backbone.encoder") for name in left_new):
        raise InputError(
            f"init: {recipe.init} holds another encoder ({earlier.recipe.network.name}): "
            "give this recipe the same 'network' section"
        )
    return left_new
