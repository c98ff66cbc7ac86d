"""Finding out what a segmentation graph takes and gives, by running it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from uncert_seg_ros.adoption.wrapping import Layout, opset_of
from uncert_seg_ros.errors import InputError, one_line
from uncert_seg_ros.perception.backends.onnx_runtime import open_session
from uncert_seg_ros.perception.scaling import Size

_LEAST_OPSET = 13
_MULTIPLES = (32, 14, 64, 112, 128)  # convolutional strides, and transformers' patches
_STRIDES = (4, 8, 16)
_MAX_CHANNELS = 512  # of one map: the calibration grows with the square of the descriptor
_UPSAMPLERS = {"Resize", "ConvTranspose", "DepthToSpace"}
_MAP_MAKERS = {"Conv", "Relu", "Add", "Mul", "Clip", "HardSwish", "Transpose", "MaxPool"}


@dataclass(frozen=True)
class Probed:
    model: Any
    layout: Layout
    size: Size
    multiple: int  # 1 if the size is fixed
    is_fixed: bool


def _load(path: Path) -> Any:
    try:
        model = onnx.load(str(path))
        is_old = opset_of(model) < _LEAST_OPSET
        return onnx.version_converter.convert_version(model, _LEAST_OPSET) if is_old else model
    except (DecodeError, ValueError, RuntimeError, onnx.checker.ValidationError) as error:
        raise InputError(f"{path} cannot be read as an ONNX graph: {one_line(error)}") from error


def _image_input(model: Any) -> tuple[Any, bool, Size]:
    """It, whether it is planar, and its height and width, which are 0 where free."""
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in weights]
    sides = [max(0, d.dim_value) for value in inputs for d in value.type.tensor_type.shape.dim]
    if len(inputs) != 1 or len(sides) != 4 or 3 not in (sides[1], sides[3]) or sides[0] > 1:
        found = ", ".join(value.name for value in inputs)
        raise InputError(
            f"the graph must take one image, 1×3×H×W or 1×H×W×3, and takes {found} {sides}"
        )
    is_planar = sides[1] == 3
    return inputs[0], is_planar, (sides[2], sides[3]) if is_planar else (sides[1], sides[2])


def _run(model: Any, size: Size, more: Sequence[str] = ()) -> dict[str, np.ndarray]:
    value, is_planar, _ = _image_input(model)
    opened = onnx.ModelProto()
    opened.CopyFrom(model)
    known = {output.name for output in model.graph.output}
    opened.graph.output.extend(onnx.ValueInfoProto(name=name) for name in more if name not in known)
    session = open_session(opened.SerializeToString(), [("CPUExecutionProvider", {})], 0)
    kind = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
    pixels = 2 * np.random.default_rng(0).random((1, 3, *size) if is_planar else (1, *size, 3))
    names = [output.name for output in opened.graph.output]
    return dict(zip(names, session.run(names, {value.name: pixels.astype(kind)}), strict=True))


def _working_size(model: Any, short_side: int) -> tuple[Size, int]:
    fault = ""
    for multiple in _MULTIPLES:
        side = max(2, round(short_side / multiple)) * multiple
        try:
            _run(model, (side + multiple, side))
            _run(model, (side, side + 3 * multiple))
        except Exception as error:  # onnxruntime's have no common base
            fault = fault or one_line(error)
        else:
            return (side, side + 3 * multiple), multiple
    raise InputError(
        f"the graph says that its size is free, but runs at none that was tried: {fault}"
    )


def _stride(array: Any, size: Size, is_planar: bool) -> float:
    """0 for anything but a float map with the picture's shape."""
    if not isinstance(array, np.ndarray) or array.ndim != 4 or array.dtype.kind != "f":
        return 0
    height, width = array.shape[2:] if is_planar else array.shape[1:3]
    fits = (
        len(array) == 1 and min(height, width) > 1 and abs(height * size[1] / size[0] - width) < 2
    )
    return size[0] / height if fits else 0


def _class_output(
    found: dict[str, Any], size: Size, classes: int, planar_first: bool
) -> tuple[str, bool]:
    for name, array in found.items():
        for is_planar in (planar_first, not planar_first):
            if _stride(array, size, is_planar) and array.shape[1 if is_planar else 3] == classes:
                return name, is_planar
    shapes = ", ".join(f"{name} {np.shape(array)}" for name, array in found.items())
    if all(np.array_equal(array, np.round(array)) for array in found.values()):
        raise InputError(
            f"the graph gives only class ids ({shapes}), so nothing tells how sure it is: "
            "export it with its logits or probabilities, before the argmax"
        )
    raise InputError(f"no output has a map for each of the {classes} --classes: it gives {shapes}")


def _descriptor_maps(model: Any, size: Size, classes: int, named: Sequence[str]) -> dict[str, bool]:
    """The encoder's last map at each of a few strides. It ends at the first upsampling."""
    nodes = list(model.graph.node)
    after_first_map = dropwhile(lambda node: node.op_type not in ("Conv", "MatMul"), nodes)
    encoder = takewhile(lambda node: node.op_type not in _UPSAMPLERS, after_first_map)
    made = [n.output[0] for n in (nodes if named else encoder) if named or n.op_type in _MAP_MAKERS]
    if strange := [name for name in named if name not in made]:
        raise InputError(f"--features: the graph has no tensor {', '.join(strange)}")
    found, maps = _run(model, size, named or made), []
    for name in named or made:
        fitting = [(p, s) for p in (True, False) if (s := _stride(found[name], size, p))]
        if fitting:
            is_planar, stride = fitting[0]
            channels = found[name].shape[1 if is_planar else 3]
            maps.append((name, is_planar, round(np.log2(stride)), channels))
        elif named:
            raise InputError(
                f"--features: {name} is no map of the picture: {np.shape(found[name])}"
            )
    if named:
        return {name: is_planar for name, is_planar, _, _ in maps}
    latest = {
        level: (name, is_planar)
        for name, is_planar, level, channels in maps
        if 8 <= channels <= _MAX_CHANNELS and channels != classes
    }
    wanted = [level for level in latest if 2**level in _STRIDES] or sorted(latest)[-3:]
    if not wanted:
        raise InputError(
            "no inner map of the graph suits the descriptor: name some with --features"
        )
    return dict(latest[level] for level in wanted)


def probe(path: Path, classes: int, short_side: int | None, features: Sequence[str]) -> Probed:
    model = _load(path)
    value, is_planar, size = _image_input(model)
    is_fixed, multiple = all(size), 1
    if any(size) and not is_fixed:
        raise InputError(
            "one side of the graph's input is fixed: export it with both fixed or free"
        )
    if is_fixed and short_side not in (None, min(size)):
        raise InputError(f"the graph takes {size[1]}x{size[0]} only: leave out --input-size")
    if not is_fixed:
        size, multiple = _working_size(model, short_side or 384)
    try:
        found = _run(model, size)
    except Exception as error:  # as above
        raise InputError(f"{path} does not run: {one_line(error)}") from error
    output, output_is_planar = _class_output(found, size, classes, is_planar)
    scores = found[output].astype(np.float32)
    sums = scores.sum(axis=1 if output_is_planar else 3)
    layout = Layout(
        value.name,
        value.type.tensor_type.elem_type,
        is_planar,
        output,
        output_is_planar,
        gives_probabilities=bool(scores.min() >= 0 and np.allclose(sums, 1, atol=0.02)),
        is_full_size=sums.shape[1:] == size,
        maps=_descriptor_maps(model, size, classes, features),
    )
    return Probed(model, layout, size, multiple, is_fixed)
