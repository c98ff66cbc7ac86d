"""The networks as they are exported: frames in, and labels, score and descriptor out."""

import io
import warnings
from collections.abc import Sequence

import onnx
import torch
from torch import Tensor, nn

from training.networks.sampled import Sampled
from training.networks.segmentation import SegmentationNetwork, channels_first
from uncert_seg_ros.perception.backends.interface import INPUT_NAME, OUTPUT_NAMES
from uncert_seg_ros.perception.scaling import MAX_ASPECT_RATIO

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
