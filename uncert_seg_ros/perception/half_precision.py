"""A mixed-precision graph, as a strongly typed TensorRT engine takes its types from the graph.

onnxruntime's converter will not do: it passes values between two FP32 nodes through FP16.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# Half precision starts at a backbone's convolutions and products and lasts through these.
# Normalisation, the class scores and the descriptor stay in FP32, where they cannot overflow.
_HEAVY = {"Conv", "MatMul", "Gemm"}
_FOLLOWERS = {"Relu", "MaxPool", "Add", "Resize", "Mul", "HardSwish", "HardSigmoid"}
ADOPTED = "adopted/"  # the prefix of all that belongs to an adopted network


def values_read_by(node: onnx.NodeProto) -> Iterator[str]:
    """With those that the branches of an If or a Loop read."""
    yield from node.input
    for attribute in node.attribute:
        yield from (output.name for output in attribute.g.output)
        for inner in attribute.g.node:
            yield from values_read_by(inner)


def _backbone(nodes: list[onnx.NodeProto], weights: set[str]) -> set[str]:
    """The values that may be FP16. Our own networks name their backbone.

    An adopted one's is all before its last layers, less attention's products, which can overflow.
    """
    if not any(node.output[0].startswith(ADOPTED) for node in nodes):
        return {node.output[0] for node in nodes if "/backbone" in node.name}
    feeding: set[str] = set()
    found = set()
    for node in reversed([node for node in nodes if node.output[0].startswith(ADOPTED)]):
        is_layer = node.op_type in _HEAVY and node.input[1] in weights
        is_inner = bool(feeding.intersection(node.output))
        if is_inner and (is_layer or node.op_type not in _HEAVY):
            found.add(node.output[0])
        if is_inner or is_layer:
            feeding.update(values_read_by(node))
    return found


def _fold_normalisation(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Each batch norm into its convolution, whose own output could overflow in FP16."""
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    readers = Counter(name for node in graph.node for name in node.input)
    makers, nodes = {node.output[0]: node for node in graph.node}, []
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in weights:
            weights[node.output[0]] = weights[node.input[0]]
        conv = makers.get(node.input[0]) if node.op_type == "BatchNormalization" else None
        is_foldable = conv is not None and conv.op_type == "Conv" and readers[conv.output[0]] == 1
        if (
            conv is None
            or not is_foldable
            or not weights.keys() >= {*conv.input[1:], *node.input[1:]}
        ):
            nodes.append(node)
            continue
        scale, shift, mean, variance = (weights[name] for name in node.input[1:])
        scale = scale / np.sqrt(
            variance + next((a.f for a in node.attribute if a.name == "epsilon"), 1e-5)
        )
        kernel, *bias = (weights[name] for name in conv.input[1:])
        folded = {"kernel": (kernel.T * scale).T, "bias": (sum(bias) - mean) * scale + shift}
        conv.input[1:], conv.output[0] = (
            [f"{node.output[0]}/{part}" for part in folded],
            node.output[0],
        )
        graph.initializer.extend(map(numpy_helper.from_array, folded.values(), conv.input[1:]))
    return nodes


def to_mixed_precision(content: bytes) -> bytes:
    model = onnx.load_from_string(content)
    graph = model.graph
    is_quantised = any("quantize" in node.op_type.lower() for node in graph.node)
    if is_quantised or any(x.data_type == TensorProto.FLOAT16 for x in graph.initializer):
        return content
    originals = _fold_normalisation(graph)
    weights = {tensor.name: tensor for tensor in graph.initializer}
    backbone = _backbone(
        originals, {x for x in weights if weights[x].data_type == TensorProto.FLOAT}
    )
    halved: set[str] = set()  # values that a node now computes in FP16
    made: set[str] = set()
    nodes = []

    def as_half(name: str) -> str:
        half = f"{name}/fp16"
        if name not in halved and half not in made:
            made.add(half)
            if name in weights:
                values = numpy_helper.to_array(weights[name]).astype(np.float16)
                graph.initializer.append(numpy_helper.from_array(values, half))
            else:
                nodes.append(helper.make_node("Cast", [name], [half], to=TensorProto.FLOAT16))
        return half

    def restore(name: str) -> None:
        if name in halved and name not in made:
            made.add(name)
            nodes.append(helper.make_node("Cast", [f"{name}/fp16"], [name], to=TensorProto.FLOAT))

    for original in originals:
        node = onnx.NodeProto()
        node.CopyFrom(original)
        data = range(1 if node.op_type == "Resize" else len([*filter(None, node.input)]))
        follows = node.op_type in _FOLLOWERS and all(node.input[i] in halved for i in data)
        if node.output[0] in backbone and (node.op_type in _HEAVY or follows):
            for index in data:
                node.input[index] = as_half(node.input[index])
            halved.add(node.output[0])
            node.output[0] += "/fp16"
        else:
            for name in values_read_by(node):
                restore(name)
        nodes.append(node)

    read = {x for node in nodes for x in values_read_by(node)} | {x.name for x in graph.output}
    nodes = [node for node in nodes if node.op_type != "Identity" or node.output[0] in read]
    used = {name for node in nodes for name in values_read_by(node)}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    inputs, outputs = list(graph.input), list(graph.output)
    graph.CopyFrom(helper.make_graph(nodes, graph.name, inputs, outputs, kept))
    return bytes(model.SerializeToString())
