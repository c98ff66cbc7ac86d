"""PyTorch and Torch-TensorRT, from the torch.export file that belongs to a model file."""

import hashlib
import io
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.perception.backends.interface import BackendSettings
from uncert_seg_ros.perception.model_file import ModelFile


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(f"{name} cannot be imported ({error}): install it") from error


def _verified_program(model: ModelFile, path: str) -> io.BytesIO:
    """Loading can run code, so the hash is checked first, on the very bytes that are loaded."""
    if not path:
        raise InputError("set torch_program to the .pt2 file that training.export wrote")
    content = Path(path).expanduser().read_bytes()
    if hashlib.sha256(content).hexdigest() != model.info.torch_program_sha256:
        raise InputError(f"{path} was not exported with this model file: export both again")
    return io.BytesIO(content)


class Torch:
    slow_step, batch_size = "", 1

    def __init__(self, model: ModelFile, settings: BackendSettings, batch_size: int = 1) -> None:
        program = _verified_program(model, settings.torch_program)
        self._torch = torch = _library("torch")
        if settings.threads:
            torch.set_num_threads(settings.threads)
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self.name = f"torch on {self._device}"
        self.on_cpu = self._device == "cpu"
        move = _library("torch.export.passes").move_to_device_pass
        self._network = move(torch.export.load(program), self._device).module()

    def _network_for(self, images: Any) -> Any:
        return self._network

    def run(self, images: np.ndarray) -> Sequence[np.ndarray]:
        with self._torch.no_grad():
            tensor = self._torch.tensor(images, device=self._device).float()
            labels, *others = self._network_for(tensor)(tensor)
        return [x.cpu().numpy() for x in (labels.byte(), *others)]


class TorchTensorRt(Torch):
    def __init__(self, model: ModelFile, settings: BackendSettings, batch_size: int = 1) -> None:
        self._compiler = _library("torch_tensorrt")
        super().__init__(model, settings)
        if self._device != "cuda":
            raise InputError("PyTorch finds no CUDA device")
        self.name = "torch_tensorrt"
        self._compiled: tuple[Any, Any] = (None, None)

    def _network_for(self, images: Any) -> Any:
        if self._compiled[0] != images.shape:
            self.slow_step = "building a Torch-TensorRT engine: it takes minutes"
            try:
                # No precision is named: the argument for it differs between versions.
                fixed = self._torch.export.export(self._network, (images,))
                self._compiled = images.shape, self._compiler.dynamo.compile(fixed, [images])
            finally:
                self.slow_step = ""
        return self._compiled[1]
