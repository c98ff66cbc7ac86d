"""Buffers that stay on the GPU, and a CUDA graph that launches a whole pass over them at once."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnxruntime

from uncert_seg_ros.perception.backends.interface import INPUT_NAME
from uncert_seg_ros.support.errors import InferenceError, one_line

log = logging.getLogger(__name__)
Shape = tuple[int, ...]
_TOLERANCE = 0.05  # of the difference between two frames; FP16 kernels differ a little


class BoundSession:
    """A session for one shape. `examples` are outputs, for their shapes and types."""

    has_cuda_graph = False

    def __init__(
        self, session: Any, shape: Shape, examples: dict[str, np.ndarray], device: str
    ) -> None:
        self._session, self._binding = session, session.io_binding()
        to_device = onnxruntime.OrtValue.ortvalue_from_numpy
        self._input = to_device(np.zeros(shape, np.uint8), device, 0)
        self._outputs = [to_device(np.zeros_like(x), device, 0) for x in examples.values()]
        self._binding.bind_ortvalue_input(INPUT_NAME, self._input)
        for name, output in zip(examples, self._outputs, strict=True):
            self._binding.bind_ortvalue_output(name, output)

    def run(self, images: np.ndarray) -> list[np.ndarray]:
        self._input.update_inplace(np.ascontiguousarray(images))
        self._session.run_with_iobinding(self._binding)
        return [output.numpy().copy() for output in self._outputs]


def _check_follows_its_input(
    bound: BoundSession, frames: Sequence[np.ndarray], expected: Sequence[Sequence[np.ndarray]]
) -> None:
    """A CUDA graph that reads the wrong buffer gives its first frame's result for ever."""

    def gap(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> np.ndarray:
        pairs = zip(first, second, strict=True)
        return np.array([np.abs(a - b).mean() for a, b in pairs if a.dtype.kind == "f"])

    allowed = _TOLERANCE * gap(*expected) + 1e-4
    for index in (0, 1, 0, 1):  # the first runs only warm up and capture
        if not (gap(bound.run(frames[index]), expected[index]) <= allowed).all():
            raise InferenceError("two different test frames did not each give their own result")


def bind(
    open_session: Callable[[bool], Any],
    output_names: Sequence[str],
    shape: Shape,
    device: str,
    tries_cuda_graph: bool,
) -> BoundSession:
    """With a CUDA graph if that passes the check, and else without, after a warning."""
    frames = [np.zeros(shape, np.uint8), np.random.default_rng(0).integers(0, 256, shape, np.uint8)]
    plain = open_session(False)
    expected = [plain.run(output_names, {INPUT_NAME: frame}) for frame in frames]

    def checked(session: Any) -> BoundSession:
        examples = dict(zip(output_names, expected[0], strict=True))
        bound = BoundSession(session, shape, examples, device)
        _check_follows_its_input(bound, frames, expected)
        return bound

    if tries_cuda_graph:
        try:
            captured = checked(open_session(True))
        except Exception as error:  # onnxruntime's have no common base
            log.warning("running without a CUDA graph, which is slower: %s", one_line(error))
        else:
            captured.has_cuda_graph = True
            return captured
    return checked(plain)
