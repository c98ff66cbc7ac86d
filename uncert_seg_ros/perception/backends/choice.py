"""Opening a back end by name, or the best one that works."""

import logging
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, cast

import numpy as np

from uncert_seg_ros.perception.backends import nvidia, onnx_runtime, pytorch
from uncert_seg_ros.perception.backends.gpu_thread import on_gpu_thread
from uncert_seg_ros.perception.backends.interface import Backend, BackendSettings, PreparationError
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.scaling import Size
from uncert_seg_ros.support.errors import InputError, one_line

log = logging.getLogger(__name__)

_OPENERS: dict[str, Callable[[ModelFile, BackendSettings, int], Backend]] = {
    "tensorrt": onnx_runtime.TensorRt,
    "cuda": onnx_runtime.Cuda,
    "cpu": onnx_runtime.Cpu,
    "torch_tensorrt": pytorch.TorchTensorRt,
    "torch": pytorch.Torch,
}
_BUILD_FOR_EACH_SHAPE = ("tensorrt", "torch_tensorrt")


def _warmed_up(
    name: str, model: ModelFile, settings: BackendSettings, frame: Size | None, batch_size: int
) -> Backend:
    try:
        backend = _OPENERS[name](model, settings, batch_size)
        if frame or name not in _BUILD_FOR_EACH_SHAPE:
            backend.run(np.zeros((1, *model.info.network_size(frame or (9, 16)), 3), np.uint8))
    except Exception as error:  # each runtime has its own, with no common base
        raise InputError(
            f"back end {name} cannot run: {one_line(error)} "
            "(`uncert-seg doctor` checks the install)"
        ) from error
    return backend


class _TensorRtElseCuda:
    """An engine is built only when a frame's shape is known, so `auto` may have to choose again."""

    def __init__(
        self, tensorrt: Backend, open_cuda: Callable[[], Backend], announce: Callable[[str], object]
    ) -> None:
        self._backend, self._open_cuda, self._announce = tensorrt, open_cuda, announce

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    @on_gpu_thread
    def run(self, images: np.ndarray) -> Sequence[np.ndarray]:
        try:
            return self._backend.run(images)
        except PreparationError as error:
            if self._backend.name != "tensorrt":
                raise
            self._backend = self._open_cuda()
            self._announce(f"back end auto goes on to cuda, as {error}")
            return self._backend.run(images)


@cache
def _log_once(text: str) -> None:
    """A fleet opens a back end for each drive."""
    log.warning(text)


def open_backend(
    model: ModelFile,
    settings: BackendSettings,
    frame: Size | None = None,
    announce: Callable[[str], object] = _log_once,
    batch_size: int = 1,
) -> Backend:
    """The back end has run once, so it is known to work.

    Without `frame`, one that builds engines has only loaded: it builds for the first real frame.
    `batch_size` is a wish: the back end's own attribute says what it takes.
    """
    opened = partial(_warmed_up, model=model, settings=settings, frame=frame, batch_size=batch_size)
    if settings.backend != "auto":
        return opened(settings.backend)
    passed_over = []
    for name in ("tensorrt", "cuda", "cpu"):
        try:
            backend = opened(name)
            break
        except InputError as error:
            if name == "cpu":
                raise
            passed_over.append(f"not {name}, as {one_line(error.__cause__ or error)}")
    causes = passed_over if nvidia.has_gpu() else []
    announce("; ".join([f"back end auto chose {backend.name}", *causes]))
    if name != "tensorrt":
        return backend
    return cast(Backend, _TensorRtElseCuda(backend, partial(opened, "cuda"), announce))
