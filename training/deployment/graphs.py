"""Tracing a deployed network to ONNX and to a torch program."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from training.deployment.deployed import Deployed, Network, knows_unknown, members_of
from training.networks.segmentation import SegmentationNetwork
from training.recipes.palette import class_colours
from training.recipes.schema import Recipe
from uncert_seg_ros.calibration.chances import ChanceMap
from uncert_seg_ros.perception.backends.interface import (
    CHANCES_NAME,
    INPUT_NAME,
    OUTPUT_NAMES,
    BackendSettings,
)
from uncert_seg_ros.perception.backends.onnx_runtime import Cpu
from uncert_seg_ros.perception.half_precision import to_mixed_precision
from uncert_seg_ros.perception.model_file import ModelFile, ModelInfo
from uncert_seg_ros.perception.scaling import MAX_ASPECT_RATIO
from uncert_seg_ros.perception.segmenter import Segmenter

OPSET = 17


class _WithByteLabels(Deployed):
    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        labels, *others = super().forward(images)
        return labels.to(torch.uint8), *others  # TensorRT casts to uint8 only from float


def trace_to_onnx(module: nn.Module, example: Tensor, outputs: Sequence[str]) -> bytes:
    sides, content = {0: "batch", 1: "height", 2: "width"}, io.BytesIO()
    axes = {"descriptor": {0: "batch"}, CHANCES_NAME: {0: "batch", 2: "rows", 3: "columns"}}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            (example,),
            content,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            do_constant_folding=False,  # so that `init` finds the weights; runtimes fold them
            input_names=[INPUT_NAME],
            output_names=list(outputs),
            dynamic_axes={name: axes.get(name, sides) for name in (INPUT_NAME, *outputs)},
        )
    model = onnx.load_from_string(content.getvalue())
    model.ir_version = 8  # the oldest onnxruntime that we support reads no newer one
    for node in model.graph.node:
        node.doc_string = ""  # stack traces, with the paths of this machine
    return bytes(model.SerializeToString())


def onnx_graph(network: Network, example: Tensor, chance_map: ChanceMap | None = None) -> bytes:
    return trace_to_onnx(
        _WithByteLabels(network, chance_map), example, [*OUTPUT_NAMES, CHANCES_NAME]
    )


def example_frame(network: Network, short_side: int) -> tuple[Tensor, int]:
    """A frame to trace with, and the multiple that its sides must be."""
    multiple = members_of(network)[0].backbone.multiple
    side = round(short_side / multiple) * multiple
    return torch.zeros(1, side, side + 2 * multiple, 3, dtype=torch.uint8), multiple


def unfitted_model(
    network: Network,
    recipe: Recipe,
    training: dict[str, Any],
    half: bool = False,
    chance_map: ChanceMap | None = None,
) -> ModelFile:
    """It segments, but has no true γ and no calibration yet."""
    example, multiple = example_frame(network, recipe.data.size)
    graph = onnx_graph(network, example, chance_map)
    by_cosine = isinstance(network, SegmentationNetwork) and network.scoring == "prototypes"
    info = ModelInfo(
        recipe.class_names,
        class_colours(recipe),
        example.shape[1],
        multiple,
        "cosine" if by_cosine else "probability",
        gamma=0.5,
        score_range=(0, 1),
        training=training,
        has_chances=True,
        has_unknown=knows_unknown(network),
        takes_batches=True,
    )
    return ModelFile.from_graph(to_mixed_precision(graph) if half else graph, info)


def on_cpu(model: ModelFile) -> Segmenter:
    return Segmenter(model, Cpu(model, BackendSettings(threads=torch.get_num_threads())))


def torch_program(deployed: Deployed, example: Tensor, multiple: int) -> bytes:
    """Its frames and labels are float, which Torch-TensorRT takes in every version."""
    most = MAX_ASPECT_RATIO * (min(example.shape[1:3]) // multiple + 1)
    sides = {d: multiple * torch.export.Dim(f"side{d}", min=2, max=most) for d in (1, 2)}
    program = torch.export.export(deployed.eval(), (example.float(),), dynamic_shapes=(sides,))
    program.example_inputs = None  # they would be a picture from the training data
    content = io.BytesIO()
    torch.export.save(program, content)
    return content.getvalue()
