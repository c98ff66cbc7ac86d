"""Running a foreign graph on a test picture, to see any of its tensors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from uncert_seg_ros.perception.backends.onnx_runtime import CPU, open_session
from uncert_seg_ros.perception.scaling import Size
from uncert_seg_ros.support.errors import InputError, one_line

_MULTIPLES = (32, 14, 64, 112, 128)  # convolutional strides, and transformers' patches
_DEFAULT_SHORT_SIDE, _MAX_SIDE = 384, 4096


@dataclass(frozen=True)
class Map:
    """A tensor of the graph that has the picture's shape."""

    name: str
    is_planar: bool
    stride: float
    values: np.ndarray  # channels × h × w


@dataclass(frozen=True)
class Trial:
    model: Any
    input: Any
    is_planar: bool
    size: Size
    multiple: int  # 1 if the size is fixed

    @property
    def input_type(self) -> np.dtype:
        return onnx.helper.tensor_dtype_to_np_dtype(self.input.type.tensor_type.elem_type)

    @property
    def takes_raw_pixels(self) -> bool:
        """Whole numbers cannot hold normalised pixels, so such a graph normalises them itself."""
        return self.input_type.kind in "iu"

    def run(self, names: Sequence[str] = (), size: Size | None = None) -> dict[str, Any]:
        """The named tensors, or else the outputs."""
        opened, size = onnx.ModelProto(), size or self.size
        opened.CopyFrom(self.model)
        outputs = [output.name for output in opened.graph.output]
        names = list(dict.fromkeys(names or outputs))
        opened.graph.output.extend(onnx.ValueInfoProto(name=n) for n in names if n not in outputs)
        pixels = np.random.default_rng(0).random((1, 3, *size) if self.is_planar else (1, *size, 3))
        pixels = (pixels * (255 if self.takes_raw_pixels else 2)).astype(self.input_type)
        try:
            session = open_session(opened.SerializeToString(), [CPU], 0, is_quiet=True)
            return dict(zip(names, session.run(names, {self.input.name: pixels}), strict=True))
        except Exception as error:  # onnxruntime's have no common base
            raise InputError(f"the graph does not run: {one_line(error)}") from error

    def as_maps(self, name: str, array: Any) -> Iterator[Map]:
        """Each way to read a tensor as a map; the input's own order of axes first."""
        if not isinstance(array, np.ndarray) or array.ndim != 4 or len(array) != 1:
            return
        for is_planar in (self.is_planar, not self.is_planar):
            values = array[0] if is_planar else array[0].transpose(2, 0, 1)
            height, width = values.shape[1:]
            if min(height, width) > 1 and abs(height * self.size[1] / self.size[0] - width) < 2:
                yield Map(name, is_planar, self.size[0] / height, values)


def _image_input(model: Any) -> tuple[Any, dict[bool, Size]]:
    """It, and for each order of axes that it allows its height and width; 0 where free."""
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in weights]
    sides = [[max(0, d.dim_value) for d in value.type.tensor_type.shape.dim] for value in inputs]
    if len(inputs) == 1 and inputs[0].type.tensor_type.elem_type:
        axes = sides[0] or [0] * 4
        for channels in (3, 0) if len(axes) == 4 and axes[0] <= 1 else ():
            orders = {True: (axes[1], axes[2], axes[3]), False: (axes[3], axes[1], axes[2])}
            if allowed := {p: (h, w) for p, (c, h, w) in orders.items() if c == channels}:
                return inputs[0], allowed
    found = ", ".join(
        f"{value.name} {[side or 'free' for side in axes]}"
        for value, axes in zip(inputs, sides, strict=True)
    )
    raise InputError(f"the graph must take one image, 1×3×H×W or 1×H×W×3, and takes {found}")


def _at_fixed_size(trial: Trial, short_side: int | None) -> Trial:
    height, width = trial.size
    if not (height and width):
        raise InputError(
            "one side of the graph's input is fixed: export it with both fixed or free"
        )
    if max(height, width) > _MAX_SIDE:
        raise InputError(
            f"the graph takes {width}x{height}, and a side may be at most {_MAX_SIDE}: "
            "export it at a smaller size, or with free sides"
        )
    if short_side not in (None, min(height, width)):
        raise InputError(f"the graph takes {width}x{height} only: leave out --input-size")
    trial.run()
    return trial


def _at_free_size(trial: Trial, short_side: int) -> Trial:
    faults = []
    for multiple in _MULTIPLES:
        side = max(2, min(round(short_side / multiple), _MAX_SIDE // multiple)) * multiple
        sized = Trial(
            trial.model, trial.input, trial.is_planar, (side, side + 3 * multiple), multiple
        )
        try:
            sized.run(size=(side + multiple, side))
            sized.run()
        except InputError as error:
            faults.append(error)
        else:
            return sized
    raise InputError(f"its size is free, but at each size that was tried, {faults[0]}")


def working_trial(model: Any, short_side: int | None) -> Trial:
    """With an order of axes and a size at which the graph runs."""
    (value, orders), faults = _image_input(model), []
    for is_planar, size in orders.items():
        trial = Trial(model, value, is_planar, size, 1)
        if trial.input_type.kind not in "fiu" or trial.input_type == np.int8:
            raise InputError(
                f"the graph's input is {trial.input_type}: export it with a float or a uint8 input"
            )
        try:
            if any(size):
                return _at_fixed_size(trial, short_side)
            return _at_free_size(trial, short_side or _DEFAULT_SHORT_SIDE)
        except InputError as error:
            faults.append(error)
    raise faults[0]
