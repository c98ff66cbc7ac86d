"""Reading a foreign graph, and putting it in the form that the ONNX standard asks for."""

import copy
import logging
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError

from uncert_seg_ros.perception.half_precision import values_read_by
from uncert_seg_ros.support.errors import InputError, one_line

log = logging.getLogger(__name__)
_LEAST_OPSET = 11  # the wrapping needs its Resize
_GPU_OPSET = 18  # the last whose Resize onnxruntime 1.23, as on Humble, runs on a GPU


def opset_of(model: Any) -> int:
    return max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))


def _sort_nodes(graph: Any) -> None:
    """onnxruntime takes any order, so converters leave new nodes at the end."""
    nodes = list(graph.node)
    makers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    needs = {
        index: [makers[name] for name in values_read_by(node) if name in makers]
        for index, node in enumerate(nodes)
    }
    if any(need >= index for index, needed in needs.items() for need in needed):
        graph.ClearField("node")
        graph.node.extend(nodes[index] for index in TopologicalSorter(needs).static_order())


def _upgraded(model: Any) -> Any:
    upgraded = onnx.version_converter.convert_version(model, _LEAST_OPSET)
    # The converter leaves these out, and the new defaults would shift the picture.
    old_rules = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    for node in upgraded.graph.node:
        if node.op_type == "Resize":
            missing = sorted(old_rules.keys() - {attribute.name for attribute in node.attribute})
            node.attribute.extend(onnx.helper.make_attribute(k, old_rules[k]) for k in missing)
    return upgraded


def _without_gelu(model: Any) -> Any:
    """It is new in opset 20, so it is written out as the standard defines it."""
    model = copy.deepcopy(model)
    for index, node in enumerate(x for x in model.graph.node if x.op_type == "Gelu"):
        body = onnx.defs.get_schema("Gelu").get_context_dependent_function  # type: ignore[attr-defined]
        function = onnx.FunctionProto.FromString(body(node.SerializeToString(), []))
        function.name = node.op_type = f"Gelu{index}"
        function.opset_import[0].version = opset_of(model)
        model.functions.append(function)
    return onnx.inliner.inline_local_functions(model)


def _downgraded(model: Any) -> Any:
    try:
        downgraded = onnx.version_converter.convert_version(_without_gelu(model), _GPU_OPSET)
        onnx.checker.check_model(downgraded)
    except (RuntimeError, onnx.version_converter.ConvertError, onnx.checker.ValidationError) as e:
        log.warning(
            "the graph cannot be converted to opset %d (%s), so a GPU may leave parts of it to "
            "the CPU: upgrade onnx, or export it at that opset",
            *(_GPU_OPSET, one_line(e)),
        )
        return model
    return downgraded


def load_graph(path: Path) -> Any:
    try:
        model = onnx.load(str(path), format="protobuf")  # or it would go by the file's suffix
        if not model.graph.node:
            raise ValueError("it has no nodes")
        _sort_nodes(model.graph)
        if opset_of(model) > _GPU_OPSET:
            return _downgraded(model)
        return _upgraded(model) if opset_of(model) < _LEAST_OPSET else model
    except (
        DecodeError,
        CycleError,
        ValueError,
        RuntimeError,
        onnx.checker.ValidationError,
    ) as error:
        raise InputError(
            f"{path} cannot be read as an ONNX graph ({one_line(error)}): "
            "name the .onnx file that your framework exported"
        ) from error
