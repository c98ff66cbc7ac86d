"""PyTorch and Torch-TensorRT, from the torch.export file that belongs to a model file."""

import hashlib
import io
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from uncert_seg_ros.perception.backends.gpu_thread import on_gpu_thread
from uncert_seg_ros.perception.backends.interface import BackendSettings
from uncert_seg_ros.perception.backends.onnx_runtime import engine_folder
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.support.errors import InputError, one_line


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


def _loaded(torch: Any, program: io.BytesIO, model: ModelFile, path: str) -> Any:
    try:
        return torch.export.load(program)
    except Exception as error:  # another version's file fails in many ways, such as a KeyError
        writer = model.info.training.get("torch_version", "of another version")
        raise InputError(
            f"torch {torch.__version__} cannot load {path}, which torch {writer} wrote "
            f"({type(error).__name__}: {one_line(error)}): run training.export under the robot's "
            "version of torch, or use the back end tensorrt or cuda"
        ) from error


class Torch:
    slow_step, batch_size = "", 1

    def __init__(self, model: ModelFile, settings: BackendSettings, batch_size: int = 1) -> None:
        program = _verified_program(model, settings.torch_program)
        self._torch = torch = _library("torch")
        if settings.threads:
            torch.set_num_threads(settings.threads)
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self.name, self.on_cpu = f"torch on {self._device}", self._device == "cpu"
        move = _library("torch.export.passes").move_to_device_pass
        loaded = _loaded(torch, program, model, settings.torch_program)
        self._network = on_gpu_thread(move)(loaded, self._device).module()

    def _network_for(self, images: Any) -> Any:
        return self._network

    def run(self, images: np.ndarray) -> Sequence[np.ndarray]:
        return self._pass(images) if self.on_cpu else on_gpu_thread(self._pass)(images)

    def _pass(self, images: np.ndarray) -> Sequence[np.ndarray]:
        with self._torch.no_grad():
            tensor = self._torch.tensor(images, device=self._device).float()
            labels, *others = self._network_for(tensor)(tensor)
            return [x.cpu().numpy() for x in (labels.byte(), *others)]


class TorchTensorRt(Torch):
    @on_gpu_thread
    def __init__(self, model: ModelFile, settings: BackendSettings, batch_size: int = 1) -> None:
        self._compiler = _library("torch_tensorrt")
        super().__init__(model, settings)
        if self.on_cpu:
            raise InputError("PyTorch finds no CUDA device")
        self.name = "torch_tensorrt"
        gpu, version = self._torch.cuda.get_device_name(), self._compiler.__version__
        self._cache = engine_folder(settings, model.info.torch_program_sha256, gpu, version)
        self._compiled: dict[tuple[int, ...], Any] = {}

    def _network_for(self, images: Any) -> Any:
        if (shape := tuple(images.shape)) not in self._compiled:
            self.slow_step = "preparing a Torch-TensorRT engine: the first time, it takes minutes"
            try:
                self._cache.mkdir(0o700, parents=True, exist_ok=True)  # its files are unpickled
                # No precision is named: the argument for it differs between versions.
                self._compiled[shape] = self._compiler.dynamo.compile(
                    self._torch.export.export(self._network, (images,)),
                    [images],
                    cache_built_engines=True,
                    reuse_cached_engines=True,
                    immutable_weights=False,  # it caches only engines that can be refitted
                    engine_cache_dir=str(self._cache),
                )
            finally:
                self.slow_step = ""
        return self._compiled[shape]
