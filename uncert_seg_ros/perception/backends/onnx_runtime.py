"""onnxruntime on the CPU, on CUDA and on TensorRT."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.perception.backends import nvidia
from uncert_seg_ros.perception.backends.interface import INPUT_NAME, OUTPUT_NAMES, BackendSettings
from uncert_seg_ros.perception.model_file import ModelFile

CUDA, TENSORRT = "CUDAExecutionProvider", "TensorrtExecutionProvider"
CUDA_OPTIONS = {"device_id": "0", "cudnn_conv_algo_search": "HEURISTIC"}

Provider = tuple[str, dict[str, str]]


def _require(provider: str) -> None:
    if provider not in onnxruntime.get_available_providers():
        raise InputError(f"this onnxruntime has no {provider}: install onnxruntime-gpu")
    if hasattr(onnxruntime, "preload_dlls"):  # finds the CUDA libraries that pip installed
        onnxruntime.preload_dlls()


def open_session(content: bytes, providers: list[Provider], threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Idle threads would otherwise spin on the cores that the camera and DDS need.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(content, options, providers=providers)
    session.disable_fallback()
    # With a library missing, onnxruntime lists the provider and then quietly takes the next.
    if session.get_providers()[0] != providers[0][0]:
        raise InputError(f"{providers[0][0]} did not load: a CUDA or TensorRT library is missing")
    return session


class Cpu:
    name, slow_step = "cpu", ""

    def __init__(self, model: ModelFile, settings: BackendSettings) -> None:
        self._session = open_session(
            model.content, [("CPUExecutionProvider", {})], settings.threads
        )

    def run(self, images: np.ndarray) -> Sequence[np.ndarray]:
        return list(self._session.run(OUTPUT_NAMES, {INPUT_NAME: images}))


class BoundSession:
    """A session for one shape, whose input and outputs stay allocated on the device."""

    def __init__(self, session: Any, images: np.ndarray, device: str = "cuda") -> None:
        self.shape, self._session, self._binding = images.shape, session, session.io_binding()
        to_device = onnxruntime.OrtValue.ortvalue_from_numpy
        warm_up = session.run(OUTPUT_NAMES, {INPUT_NAME: images})
        self._input = to_device(images.copy(), device, 0)
        self._outputs = [to_device(output, device, 0) for output in warm_up]
        self._binding.bind_ortvalue_input(INPUT_NAME, self._input)
        for name, output in zip(OUTPUT_NAMES, self._outputs, strict=True):
            self._binding.bind_ortvalue_output(name, output)

    def run(self, images: np.ndarray) -> Sequence[np.ndarray]:
        self._input.update_inplace(images)
        self._session.run_with_iobinding(self._binding)
        return [output.numpy().copy() for output in self._outputs]


class Cuda:
    name, slow_step = "cuda", ""

    def __init__(self, model: ModelFile, settings: BackendSettings) -> None:
        _require(CUDA)
        self._content, self._settings = model.content, settings
        self._bound: BoundSession | None = None

    def _providers(self, shape: tuple[int, ...]) -> list[Provider]:
        return [(CUDA, CUDA_OPTIONS)]

    def run(self, images: np.ndarray) -> Sequence[np.ndarray]:
        if self._bound is None or self._bound.shape != images.shape:
            self.slow_step = f"preparing {self.name} for {images.shape[2]}x{images.shape[1]}"
            try:
                providers = self._providers(images.shape)
                session = open_session(self._content, providers, self._settings.threads)
                self._bound = BoundSession(session, images)
            finally:
                self.slow_step = ""
        return self._bound.run(images)


def engine_folder(settings: BackendSettings, *identity: object) -> Path:
    """One folder for each model, GPU, version and shape: an engine fits nothing else."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "uncert_seg" / "engines"
    key = hashlib.sha256(repr((*identity, onnxruntime.__version__)).encode()).hexdigest()[:20]
    return Path(settings.engine_cache or default).expanduser() / key


def tensorrt_options(folder: Path) -> dict[str, str]:
    # No shape profile is given, so the engine is built in the first run and not in the
    # constructor. Only a run releases the GIL, which the node's status needs meanwhile.
    # No precision is asked for: any such flag ends strong typing, and with it our FP32 islands.
    return {
        "device_id": "0",
        "trt_engine_cache_enable": "True",
        "trt_engine_cache_path": str(folder),
        "trt_timing_cache_enable": "True",
        "trt_timing_cache_path": str(folder),
    }


class TensorRt(Cuda):
    name = "tensorrt"

    def __init__(self, model: ModelFile, settings: BackendSettings) -> None:
        _require(TENSORRT)
        super().__init__(model, settings)
        version = nvidia.tensorrt_version()
        if (major := nvidia.tensorrt_major(version)) != nvidia.TENSORRT_MAJOR:
            raise InputError(
                f"onnxruntime needs TensorRT {nvidia.TENSORRT_MAJOR}, and this is {major}: "
                "see docs/backends.md"
            )
        self._identity = model.weights_sha256, nvidia.gpu_name(), version
        try:
            from uncert_seg_ros.perception.half_precision import to_mixed_precision
        except ImportError as error:
            raise InputError("FP16 needs the onnx package: pip install onnx") from error
        self._content = to_mixed_precision(model.content)
        # It shows that the libraries load, and builds nothing until it is run.
        open_session(self._content, [(TENSORRT, {}), (CUDA, CUDA_OPTIONS)], settings.threads)

    def _providers(self, shape: tuple[int, ...]) -> list[Provider]:
        folder = engine_folder(self._settings, *self._identity, shape)
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.glob("*.engine")):
            self.slow_step = (
                f"building a TensorRT engine for {shape[2]}x{shape[1]}: it takes minutes"
            )
        return [(TENSORRT, tensorrt_options(folder)), (CUDA, CUDA_OPTIONS)]
