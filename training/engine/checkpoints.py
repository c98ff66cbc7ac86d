"""Checkpoints: Lightning's own, with a format version and the recipe that made them."""

import pickle
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from training.data.catalogue import open_set
from training.data.image_set import ImageSet
from training.networks.build import build_network
from training.networks.segmentation import SegmentationNetwork
from training.recipes.reading import parse_recipe
from training.recipes.schema import Recipe
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import staged

CHECKPOINT_FORMAT_VERSION = 3
FINAL_CHECKPOINT = "final.ckpt"
_KEY = "uncert_seg"
_PREFIX = "network."


@dataclass(frozen=True)
class LabelRecord:
    """The labelled data that a run began with. Earlier releases recorded less of it."""

    # For the source and the held-out sets: each one's frames by name, or None for a public set.
    split: dict[str, list[list[str] | None]] | None = None
    source_digest: str | None = None


class Check(NamedTuple):
    """One labelled set's figures, at one step of a stage."""

    stage: str
    step: int
    set: str
    scoring: str
    accuracy: float
    miou: float
    auroc: float


@dataclass(frozen=True)
class Checkpoint:
    recipe: Recipe
    weights: dict[str, Tensor]
    step: int
    collapse: str | None
    labels: LabelRecord = LabelRecord()
    history: Sequence[Check] = ()  # of the whole run so far

    def network(self) -> SegmentationNetwork:
        network = build_network(self.recipe, download=False)
        network.load_state_dict(self.weights)
        if not self.recipe.last_stage.learns_gamma:
            network.forget_gamma()  # it would be an earlier stage's, for another score
        return network.eval()

    def held_out(self) -> list[ImageSet]:
        """The frames that this run never trained on, whatever its folders have gained since."""
        specs, sets = self.recipe.data.held_out, []
        recorded = self.labels.split["held_out"] if self.labels.split else [None] * len(specs)
        for spec, names in zip(specs, recorded, strict=True):
            if names is None:
                sets.append(open_set(spec, self.recipe))
                continue
            whole = open_set(spec.model_copy(update={"val_share": 0, "limit": None}), self.recipe)
            by_name = {sample.name: sample for sample in whole.samples}
            if gone := [name for name in names if name not in by_name]:
                raise InputError(
                    f"{spec.images} has lost {len(gone)} of the frames that the run held out, "
                    f"such as {gone[0]}: put them back, or train again"
                )
            sets.append(replace(whole, samples=[by_name[name] for name in names]))
        return sets


def stamp(
    recipe: Recipe, collapse: str | None, labels: LabelRecord, history: Sequence[Check]
) -> dict[str, Any]:
    return {
        _KEY: {
            "format_version": CHECKPOINT_FORMAT_VERSION,
            "recipe": recipe.model_dump(mode="json"),
            "collapse": collapse,
            "history": list(map(list, history)),
            **asdict(labels),
        }
    }


def save_network(
    path: Path,
    network: SegmentationNetwork,
    recipe: Recipe,
    collapse: str | None,
    labels: LabelRecord | None = None,
    history: Sequence[Check] = (),
) -> None:
    with staged(path) as draft:
        weights = network.state_dict(prefix=_PREFIX)
        torch.save(
            {"state_dict": weights, **stamp(recipe, collapse, labels or LabelRecord(), history)},
            draft,
        )


def load_checkpoint(path: Path) -> Checkpoint:
    """`path` is a checkpoint or a finished run's folder. No code in the file is run."""
    path = path.expanduser()
    path = path / FINAL_CHECKPOINT if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{path} does not exist: name a checkpoint or a finished run")
    if path.suffix == ".onnx":
        raise InputError(f"{path} is a model file: name the run that it was exported from")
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
    step = content.get("global_step", 0)
    labels = LabelRecord(header.get("split"), header.get("source_digest"))
    history = [Check(*check) for check in header.get("history", ())]
    return Checkpoint(recipe, weights, step, header["collapse"], labels, history)
