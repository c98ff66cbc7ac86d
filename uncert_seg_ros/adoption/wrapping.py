"""Another team's segmentation graph, wrapped so that it takes and gives what ours do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from uncert_seg_ros.adoption.loading import opset_of
from uncert_seg_ros.adoption.probing import Probed
from uncert_seg_ros.adoption.trial import Map, Trial
from uncert_seg_ros.calibration.chances import ChanceMap
from uncert_seg_ros.perception.backends.interface import CHANCES_NAME, INPUT_NAME, OUTPUT_NAMES
from uncert_seg_ros.perception.half_precision import ADOPTED, values_read_by

_PIXELS = "wrap/pixels"  # TensorRT lets nothing but a Cast read the uint8 input
_CHANCE_STRIDE = 4  # at least: finer chances would cost much and tell little


@dataclass(frozen=True)
class Normalisation:
    mean: Sequence[float]
    std: Sequence[float]
    bgr: bool


class _Builder:
    """It writes in the graph's own opset, since converting one can fail or change its results."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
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

    def planar(self, theirs: Map) -> str:
        maps = self("Cast", ADOPTED + theirs.name, to=TensorProto.FLOAT)
        return maps if theirs.is_planar else self("Transpose", maps, perm=[0, 3, 1, 2])

    def over_classes(self, operator: str, maps: str, keep: int = 1) -> str:
        if self.opset >= (13 if operator == "ReduceSum" else 18):
            return self(operator, maps, self.constant([1], np.int64), keepdims=keep)
        return self(operator, maps, axes=[1], keepdims=keep)

    def odds(self, logits: str) -> str:
        """Against the likeliest class."""
        return self("Exp", self("Sub", logits, self.over_classes("ReduceMax", logits)))

    def log(self, chances: str) -> str:
        return self("Log", self("Max", chances, self.constant(1e-9)))

    def at_stride(self, maps: str, channels: int, stride: int) -> str:
        sides = self("Gather", self("Shape", _PIXELS), self.constant([1, 2], np.int64))
        sides = self("Div", sides, self.constant(stride, np.int64))
        sizes = self("Concat", self.constant([1, channels], np.int64), sides, axis=0)
        unused = "" if self.opset >= 13 else self.constant([])
        return self("Resize", maps, unused, unused, sizes, mode="linear")


def _feed(add: _Builder, trial: Trial, wanted: Normalisation) -> None:
    add("Cast", INPUT_NAME, name=_PIXELS, to=TensorProto.FLOAT)
    pixels = add("Transpose", _PIXELS, perm=[0, 3, 1, 2])
    if not trial.takes_raw_pixels:
        offset, scale = (255 * np.reshape(x, (1, 3, 1, 1)) for x in (wanted.mean, wanted.std))
        pixels = add("Mul", add("Sub", pixels, add.constant(offset)), add.constant(1 / scale))
    if wanted.bgr:
        pixels = add("Gather", pixels, add.constant([2, 1, 0], np.int64), axis=1)
    if not trial.is_planar:
        pixels = add("Transpose", pixels, perm=[0, 2, 3, 1])
    add("Cast", pixels, name=ADOPTED + trial.input.name, to=trial.input.type.tensor_type.elem_type)


def _class_maps(add: _Builder, found: Probed) -> str:
    """Logits, or a softmax if the graph gives one, with a channel for each class."""
    maps = add.planar(found.scores)
    if found.kind == "sigmoid":
        maps = add("Sub", add.log(maps), add.log(add("Sub", add.constant(1), maps)))
    if len(found.scores.values) == 1:  # the first class is all the rest, with a logit of 0
        maps = add("Mul", maps, add.constant(np.reshape([0, 1], (1, 2, 1, 1))))
    return maps


def _read_out(add: _Builder, found: Probed, chance_map: ChanceMap) -> None:
    maps, classes = _class_maps(add, found), len(chance_map.bias)
    is_full_size = found.scores.values.shape[1:] == found.trial.size
    full = maps if is_full_size else add.at_stride(maps, classes, 1)
    labels = add("Cast", add("ArgMax", full, axis=1, keepdims=0), to=TensorProto.FLOAT)
    add("Cast", labels, name="labels", to=TensorProto.UINT8)
    if found.kind == "softmax":
        add("Identity", add.over_classes("ReduceMax", full, 0), name="score")
    else:  # the largest softmax, without the others
        add("Reciprocal", add.over_classes("ReduceSum", add.odds(full), 0), name="score")
    pooled = [add("GlobalAveragePool", add.planar(feature)) for feature in found.features]
    add("Flatten", add("Concat", *pooled, axis=1), name="descriptor")

    if found.scores.stride < _CHANCE_STRIDE:
        maps = add.at_stride(maps, classes, _CHANCE_STRIDE)
    weights = add.constant(chance_map.matrix[:, :, None, None]), add.constant(chance_map.bias)
    odds = add.odds(add("Conv", add.log(maps) if found.kind == "softmax" else maps, *weights))
    add("Div", odds, add.over_classes("ReduceSum", odds), name=CHANCES_NAME)


def wrapped(found: Probed, normalisation: Normalisation, chance_map: ChanceMap) -> bytes:
    model = onnx.compose.add_prefix(found.trial.model, ADOPTED, rename_functions=False)
    add = _Builder(opset_of(model))
    _feed(add, found.trial, normalisation)
    add.nodes += model.graph.node
    _read_out(add, found, chance_map)
    needed, nodes = {*OUTPUT_NAMES, CHANCES_NAME}, []
    for node in reversed(add.nodes):  # an auxiliary head would cost time for nothing
        if needed.intersection(node.output):
            nodes.append(node)
            needed.update(filter(None, values_read_by(node)))
    describe = helper.make_tensor_value_info
    sides: list[int | str] = [1, "height", "width"]
    outputs = [
        describe("labels", TensorProto.UINT8, sides),
        describe("score", TensorProto.FLOAT, sides),
        describe("descriptor", TensorProto.FLOAT, [1, "features"]),
        describe(CHANCES_NAME, TensorProto.FLOAT, [1, len(chance_map.bias), "rows", "columns"]),
    ]
    weights = [w for w in (*model.graph.initializer, *add.constants) if w.name in needed]
    image = describe(INPUT_NAME, TensorProto.UINT8, [*sides, 3])
    model.graph.CopyFrom(helper.make_graph(nodes[::-1], "adopted", [image], outputs, weights))
    model.ir_version = max(model.ir_version, 7)
    return bytes(model.SerializeToString())
