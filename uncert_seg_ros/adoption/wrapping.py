"""Another team's segmentation graph, wrapped so that it takes and gives what ours do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from uncert_seg_ros.perception.backends.interface import INPUT_NAME, OUTPUT_NAMES

_PREFIX = "adopted/"


@dataclass(frozen=True)
class Layout:
    """What was found out about the graph. Names are its own."""

    input: str
    input_type: int
    input_is_planar: bool
    output: str
    output_is_planar: bool
    gives_probabilities: bool
    is_full_size: bool
    maps: dict[str, bool]  # for the descriptor, each with whether it is planar


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def constant(self, values: Any, kind: type = np.float32) -> str:
        name = f"wrap/constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(values, kind), name))
        return name

    def __call__(self, operator: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"wrap/{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def planar(self, name: str, is_planar: bool) -> str:
        maps = self("Cast", _PREFIX + name, to=TensorProto.FLOAT)
        return maps if is_planar else self("Transpose", maps, perm=[0, 3, 1, 2])


def _feed(
    add: _Builder, layout: Layout, mean: Sequence[float], std: Sequence[float], bgr: bool
) -> None:
    pixels = add("Transpose", add("Cast", INPUT_NAME, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
    offset, scale = (255 * np.reshape(values, (1, 3, 1, 1)) for values in (mean, std))
    pixels = add("Mul", add("Sub", pixels, add.constant(offset)), add.constant(1 / scale))
    if bgr:
        pixels = add("Gather", pixels, add.constant([2, 1, 0], np.int64), axis=1)
    if not layout.input_is_planar:
        pixels = add("Transpose", pixels, perm=[0, 2, 3, 1])
    if layout.input_type == TensorProto.UINT8:
        pixels = add("Round", pixels)
    add("Cast", pixels, name=_PREFIX + layout.input, to=layout.input_type)


def _read_out(add: _Builder, layout: Layout, classes: int, opset: int) -> None:
    def reduced(operator: str, maps: str, keep: int) -> str:
        if opset >= 18 or operator == "ReduceSum":
            return add(operator, maps, add.constant([1], np.int64), keepdims=keep)
        return add(operator, maps, axes=[1], keepdims=keep)

    maps = add.planar(layout.output, layout.output_is_planar)
    if not layout.is_full_size:
        sides = add("Gather", add("Shape", INPUT_NAME), add.constant([1, 2], np.int64))
        sizes = add("Concat", add.constant([1, classes], np.int64), sides, axis=0)
        maps = add("Resize", maps, "", "", sizes, mode="linear")
    labels = add("Cast", add("ArgMax", maps, axis=1, keepdims=0), to=TensorProto.FLOAT)
    add("Cast", labels, name="labels", to=TensorProto.UINT8)
    if layout.gives_probabilities:
        add("Identity", reduced("ReduceMax", maps, 0), name="score")
    else:  # the largest softmax, without the others
        odds = add("Exp", add("Sub", maps, reduced("ReduceMax", maps, 1)))
        add("Reciprocal", reduced("ReduceSum", odds, 0), name="score")
    pooled = [add("GlobalAveragePool", add.planar(*entry)) for entry in layout.maps.items()]
    add("Flatten", add("Concat", *pooled, axis=1), name="descriptor")


def opset_of(model: Any) -> int:
    return max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))


def wrapped(
    theirs: Any,
    layout: Layout,
    classes: int,
    mean: Sequence[float],
    std: Sequence[float],
    bgr: bool,
) -> bytes:
    model, add = onnx.compose.add_prefix(theirs, _PREFIX, rename_functions=False), _Builder()
    _feed(add, layout, mean, std, bgr)
    add.nodes += model.graph.node
    _read_out(add, layout, classes, opset_of(model))
    needed, nodes = set(OUTPUT_NAMES), []
    for node in reversed(add.nodes):  # an auxiliary head would cost time for nothing
        has_subgraph = any(attribute.HasField("g") for attribute in node.attribute)
        if needed.intersection(node.output) or None in needed:
            nodes.append(node)
            needed.update([*node.input, *[None] * has_subgraph])  # type: ignore[list-item]
    describe = helper.make_tensor_value_info
    sides: list[int | str] = [1, "height", "width"]
    outputs = [
        describe("labels", TensorProto.UINT8, sides),
        describe("score", TensorProto.FLOAT, sides),
        describe("descriptor", TensorProto.FLOAT, [1, "features"]),
    ]
    weights = [w for w in (*model.graph.initializer, *add.constants) if {w.name, None} & needed]
    image = describe(INPUT_NAME, TensorProto.UINT8, [*sides, 3])
    model.graph.CopyFrom(helper.make_graph(nodes[::-1], "adopted", [image], outputs, weights))
    model.ir_version = max(model.ir_version, 7)
    return bytes(model.SerializeToString())
