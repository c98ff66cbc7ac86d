"""Opening a back end by name, or the best one that works."""

import logging
from collections.abc import Callable

import numpy as np

from uncert_seg_ros.errors import InputError, one_line
from uncert_seg_ros.perception.backends import onnx_runtime, pytorch
from uncert_seg_ros.perception.backends.interface import Backend, BackendSettings
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.scaling import Size

log = logging.getLogger(__name__)

_OPENERS: dict[str, Callable[[ModelFile, BackendSettings], Backend]] = {
    "tensorrt": onnx_runtime.TensorRt,
    "cuda": onnx_runtime.Cuda,
    "cpu": onnx_runtime.Cpu,
    "torch_tensorrt": pytorch.TorchTensorRt,
    "torch": pytorch.Torch,
}
_BUILD_FOR_EACH_SHAPE = ("tensorrt", "torch_tensorrt")


def _warmed_up(
    name: str, model: ModelFile, settings: BackendSettings, frame: Size | None
) -> Backend:
    try:
        backend = _OPENERS[name](model, settings)
        if frame or name not in _BUILD_FOR_EACH_SHAPE:
            backend.run(np.zeros((1, *model.info.network_size(frame or (9, 16)), 3), np.uint8))
    except Exception as error:  # each runtime has its own, with no common base
        raise InputError(
            f"back end {name} cannot run: {one_line(error)} "
            "(`uncert-seg doctor` checks the install)"
        ) from error
    return backend


def open_backend(
    model: ModelFile,
    settings: BackendSettings,
    frame: Size | None = None,
    announce: Callable[[str], object] = log.warning,
) -> Backend:
    """The back end has run once, so it is known to work.

    Without `frame`, one that builds engines has only loaded: it builds for the first real frame.
    """
    if settings.backend != "auto":
        return _warmed_up(settings.backend, model, settings, frame)
    passed_over = []
    for name in ("tensorrt", "cuda", "cpu"):
        try:
            backend = _warmed_up(name, model, settings, frame)
            break
        except InputError as error:
            if name == "cpu":
                raise
            passed_over.append(f"not {name}, as {one_line(error.__cause__ or error)}")
    announce("; ".join([f"back end auto chose {backend.name}", *passed_over]))
    return backend
