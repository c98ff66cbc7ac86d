"""The networks as they are exported: frames in, and labels, score and descriptor out."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from training.networks.sampled import Sampled
from training.networks.segmentation import SegmentationNetwork, channels_first
from training.recipes.palette import class_colours
from training.recipes.schema import Recipe
from uncert_seg_ros.perception.backends.interface import INPUT_NAME, OUTPUT_NAMES, BackendSettings
from uncert_seg_ros.perception.backends.onnx_runtime import Cpu
from uncert_seg_ros.perception.half_precision import to_mixed_precision
from uncert_seg_ros.perception.model_file import ModelFile, ModelInfo
from uncert_seg_ros.perception.scaling import MAX_ASPECT_RATIO
from uncert_seg_ros.perception.segmenter import Segmenter

OPSET = 17


class Deployed(nn.Module):
    def __init__(self, network: SegmentationNetwork | Sampled) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        labels, score, descriptor = self.network(channels_first(images))
        return labels.float(), score, descriptor


class _WithByteLabels(Deployed):
    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        labels, score, descriptor = super().forward(images)
        return labels.to(torch.uint8), score, descriptor  # TensorRT casts to uint8 only from float


def trace_to_onnx(module: nn.Module, example: Tensor, outputs: Sequence[str]) -> bytes:
    sides, content = {1: "height", 2: "width"}, io.BytesIO()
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
            dynamic_axes={name: sides for name in (INPUT_NAME, *outputs) if name != "descriptor"},
        )
    model = onnx.load_from_string(content.getvalue())
    model.ir_version = 8  # the oldest onnxruntime that we support reads no newer one
    for node in model.graph.node:
        node.doc_string = ""  # stack traces, with the paths of this machine
    return bytes(model.SerializeToString())


def onnx_graph(network: SegmentationNetwork | Sampled, example: Tensor) -> bytes:
    return trace_to_onnx(_WithByteLabels(network), example, OUTPUT_NAMES)


def example_frame(network: SegmentationNetwork | Sampled, short_side: int) -> tuple[Tensor, int]:
    """A frame to trace with, and the multiple that its sides must be."""
    multiple = next(
        m for m in network.modules() if isinstance(m, SegmentationNetwork)
    ).backbone.multiple
    side = round(short_side / multiple) * multiple
    return torch.zeros(1, side, side + 2 * multiple, 3, dtype=torch.uint8), multiple


def unfitted_model(
    network: SegmentationNetwork | Sampled,
    recipe: Recipe,
    training: dict[str, Any],
    half: bool = False,
) -> ModelFile:
    """It segments, but has no true γ and no calibration yet."""
    example, multiple = example_frame(network, recipe.data.size)
    graph = onnx_graph(network, example)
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
    )
    return ModelFile.from_graph(to_mixed_precision(graph) if half else graph, info)


def on_cpu(model: ModelFile) -> Segmenter:
    return Segmenter(model, Cpu(model, BackendSettings(threads=torch.get_num_threads())))


def torch_program(network: SegmentationNetwork | Sampled, example: Tensor, multiple: int) -> bytes:
    """Its frames and labels are float, which Torch-TensorRT takes in every version."""
    most = MAX_ASPECT_RATIO * (min(example.shape[1:3]) // multiple + 1)
    sides = {d: multiple * torch.export.Dim(f"side{d}", min=2, max=most) for d in (1, 2)}
    program = torch.export.export(
        Deployed(network).eval(), (example.float(),), dynamic_shapes=(sides,)
    )
    program.example_inputs = None  # they would be a picture from the training data
    content = io.BytesIO()
    torch.export.save(program, content)
    return content.getvalue()
