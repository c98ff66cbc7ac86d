import onnx
import pytest

from uncert_seg_ros import Segmenter
from uncert_seg_ros.commands.bench import agreement
from uncert_seg_ros.perception.backends.interface import BackendSettings
from uncert_seg_ros.perception.backends.onnx_runtime import Cpu
from uncert_seg_ros.perception.half_precision import to_mixed_precision
from uncert_seg_ros.perception.image_files import find_images, read_rgb
from uncert_seg_ros.perception.model_file import ModelFile

# Those of onnx-tensorrt's docs/operators.md that a convolutional network could need.
TENSORRT_OPERATORS = {
    *("Add", "ArgMax", "Cast", "Clip", "Concat", "Constant", "Conv", "Div", "Gather", "Identity"),
    *("MaxPool", "Mul", "Pow", "ReduceMax", "ReduceMean", "ReduceSum", "Relu", "Reshape"),
    *("Resize", "Shape", "Slice", "Softmax", "Sqrt", "Squeeze", "Sub", "Transpose", "Unsqueeze"),
    *("Flatten", "GlobalAveragePool", "HardSigmoid", "HardSwish", "ReduceL2", "Expand"),
    *("ConstantOfShape", "Exp", "GatherElements", "Neg", "Sigmoid"),
}
HALF, FLOAT, BYTE = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT, onnx.TensorProto.UINT8


@pytest.fixture(scope="module")
def half(segmenter):
    return to_mixed_precision(segmenter.model.content)


def test_the_graph_keeps_to_what_tensorrt_takes(half):
    model = onnx.shape_inference.infer_shapes(onnx.load_from_string(half), check_type=True)
    graph = model.graph
    assert model.opset_import[0].version >= 17
    assert {node.op_type for node in graph.node} <= TENSORRT_OPERATORS
    edges = {value.name for value in (*graph.input, *graph.output)}
    types = {
        value.name: value.type.tensor_type.elem_type
        for value in (*graph.value_info, *graph.input, *graph.output)
    }
    assert {name for name, kind in types.items() if kind == BYTE} <= edges
    for node in graph.node:
        pair = {types.get(name) for name in (*node.input[:1], node.output[0])}
        assert BYTE not in pair or (node.op_type, pair) == ("Cast", {BYTE, FLOAT})
        assert node.op_type not in ("Sqrt", "ReduceSum", "GlobalAveragePool") or pair == {FLOAT}
        assert all(attribute.name != "antialias" for attribute in node.attribute)
    convolutions = {
        ("/backbone" in n.name, types[n.output[0]]) for n in graph.node if n.op_type == "Conv"
    }
    assert convolutions == {(True, HALF), (False, FLOAT)}


def test_half_precision_agrees_on_real_frames(data, segmenter, half):
    """The CPU provider would compute in FP32, so each value is rounded as a GPU stores it."""
    model = onnx.load_from_string(half)
    nodes = []
    for node in model.graph.node:
        nodes.append(node)
        if (name := node.output[0]).endswith("/fp16"):
            node.output[0] = f"{name}0"
            nodes += [
                onnx.helper.make_node("Cast", [f"{name}0"], [f"{name}1"], to=FLOAT),
                *rounding(f"{name}1", f"{name}2"),
                onnx.helper.make_node("Cast", [f"{name}2"], [name], to=HALF),
            ]
    graph = model.graph
    weights = [*graph.initializer, onnx.helper.make_tensor("splitter", FLOAT, [], [2**13 + 1])]
    graph.CopyFrom(onnx.helper.make_graph(nodes, "rounded", graph.input, graph.output, weights))
    rounded = ModelFile.from_graph(model.SerializeToString(), segmenter.model.info)
    in_half = Segmenter(rounded, Cpu(rounded, BackendSettings(threads=1)))
    folders = ("camvid/val", "idd_lite/leftImg8bit/val")
    pictures = [read_rgb(path) for name in folders for path in find_images(data / name)[::13]]
    labels, mask = agreement(segmenter, in_half, pictures)
    assert 0.995 <= labels < 1 and mask >= 0.99


def rounding(source, result):
    """Veltkamp's split: the high part of a float32 has the 11 bits of a float16."""
    return [
        onnx.helper.make_node("Mul", [source, "splitter"], [f"{source}/scaled"]),
        onnx.helper.make_node("Sub", [f"{source}/scaled", source], [f"{source}/rest"]),
        onnx.helper.make_node("Sub", [f"{source}/scaled", f"{source}/rest"], [result]),
    ]
