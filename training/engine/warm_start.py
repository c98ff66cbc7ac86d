"""Starting from earlier weights: a run's, or those in a model file's graph."""

from dataclasses import dataclass
from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor

from training.engine.checkpoints import load_checkpoint
from training.networks.segmentation import SegmentationNetwork
from training.recipes.schema import Recipe
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.support.errors import InputError

SHIPPED = Path("street")
SPARE_WEIGHTS = "weights_outside_graph"  # in a model file's record of its training
GRAPH_PREFIX = "network."
_CLASS_ROWS = ("head.classifier.", "head.queries", "branch.prototypes")


@dataclass(frozen=True)
class EarlierWeights:
    tensors: dict[str, Tensor]
    class_names: list[str]
    network_name: str


def graph_weights(content: bytes) -> dict[str, Tensor]:
    """By their names in the network. The exporter keeps equal tensors once, behind an Identity."""
    graph = onnx.load_from_string(content).graph
    tensors = {t.name: torch.tensor(numpy_helper.to_array(t)) for t in graph.initializer}
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in tensors:
            tensors[node.output[0]] = tensors[node.input[0]]
    return {name.removeprefix(GRAPH_PREFIX): tensor for name, tensor in tensors.items()}


def earlier_weights(init: Path) -> EarlierWeights:
    is_shipped = init == SHIPPED and not init.exists()
    if not is_shipped and init.suffix != ".onnx":
        run = load_checkpoint(init)
        return EarlierWeights(run.weights, run.recipe.class_names, run.recipe.network.name)
    model = ModelFile.read(None if is_shipped else init)
    training = model.info.training
    if SPARE_WEIGHTS not in training:
        raise InputError(
            f"init: {init} keeps no trainable weights, as it is adopted, FP16, an ensemble or an "
            "older export: name its run, or export that again"
        )
    spare = {name: torch.tensor(values) for name, values in training[SPARE_WEIGHTS].items()}
    network_name = training["recipe"]["network"]["name"]
    return EarlierWeights(
        graph_weights(model.content) | spare, model.info.class_names, network_name
    )


def warm_start(network: SegmentationNetwork, recipe: Recipe, earlier: EarlierWeights) -> list[str]:
    """Copy what fits, matching classes by name. Returns the names of the tensors left new."""
    old_names = earlier.class_names
    rows = [(new, old_names.index(n)) for new, n in enumerate(recipe.class_names) if n in old_names]
    left_new = []
    for name, tensor in network.state_dict().items():
        old = earlier.tensors.get(name)
        if name in ("gamma", "branch.gamma_offsets") or name.endswith("num_batches_tracked"):
            continue  # they belong to the earlier data
        if old is not None and name.startswith(_CLASS_ROWS) and old.shape[1:] == tensor.shape[1:]:
            for new_row, old_row in rows:
                if old[old_row].any():  # a run without the branch has zero prototypes
                    tensor[new_row] = old[old_row]
        elif old is not None and old.shape == tensor.shape:
            tensor.copy_(old)
        else:
            left_new.append(name)
    if any(name.startswith("backbone.encoder") for name in left_new):
        raise InputError(
            f"init: {recipe.init} holds another encoder ({earlier.network_name}): "
            "give this recipe the same 'network' section"
        )
    return left_new
