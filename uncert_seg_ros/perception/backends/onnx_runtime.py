"""onnxruntime on the CPU, on CUDA and on TensorRT."""

import hashlib
import os
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from uncert_seg_ros.perception.backends import nvidia
from uncert_seg_ros.perception.backends.binding import BoundSession, Shape, bind
from uncert_seg_ros.perception.backends.gpu_thread import on_gpu_thread
from uncert_seg_ros.perception.backends.interface import (
    INPUT_NAME,
    BackendSettings,
    PreparationError,
    output_names,
)
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.support.errors import InputError, one_line

CUDA, TENSORRT = "CUDAExecutionProvider", "TensorrtExecutionProvider"
CUDA_OPTIONS = {"device_id": "0", "cudnn_conv_algo_search": "HEURISTIC"}

Provider = tuple[str, dict[str, str]]
CPU: Provider = ("CPUExecutionProvider", {})
_MAX_SHAPES = 8  # each holds memory on the GPU
_LEAST_PAUSE = 10  # seconds


def _require(provider: str) -> None:
    if provider not in onnxruntime.get_available_providers():
        raise InputError(f"this onnxruntime has no {provider}: install onnxruntime-gpu")
    if hasattr(onnxruntime, "preload_dlls"):  # finds the CUDA libraries that pip installed
        onnxruntime.preload_dlls()


def open_session(
    content: bytes,
    providers: list[Provider],
    threads: int,
    sides: Mapping[str, int] | None = None,
    is_quiet: bool = False,
) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4 if is_quiet else 3  # errors are raised as well as logged
    # Idle threads would otherwise spin on the cores that the camera and DDS need.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    for name, side in (sides or {}).items():
        options.add_free_dimension_override_by_name(name, side)
    session = onnxruntime.InferenceSession(content, options, providers=providers)
    session.disable_fallback()
    # With a library missing, onnxruntime lists the provider and then quietly takes the next.
    if session.get_providers()[0] != providers[0][0]:
        raise InputError(f"{providers[0][0]} did not load: a CUDA or TensorRT library is missing")
    return session


class Cpu:
    name, slow_step, on_cpu, batch_size = "cpu", "", True, 1

    def __init__(self, model: ModelFile, settings: BackendSettings, batch_size: int = 1) -> None:
        self._session = open_session(model.content, [CPU], settings.threads, {"batch": 1})
        self.output_names = output_names(model.info)

    def run(self, images: np.ndarray) -> Sequence[np.ndarray]:
        return list(self._session.run(self.output_names, {INPUT_NAME: images}))


class Cuda:
    name, slow_step, on_cpu = "cuda", "", False
    device, tries_cuda_graph = "cuda", True

    @on_gpu_thread
    def __init__(self, model: ModelFile, settings: BackendSettings, batch_size: int = 1) -> None:
        _require(CUDA)
        self._content, self._settings = model.content, settings
        self.output_names = output_names(model.info)
        self.batch_size = batch_size if model.info.takes_batches else 1
        self.sessions: dict[Shape, BoundSession] = {}
        self._failures: dict[Shape, tuple[float, str]] = {}

    def _open(self, shape: Shape, cuda_graph: bool) -> Any:
        options = CUDA_OPTIONS | {"enable_cuda_graph": "1"} if cuda_graph else CUDA_OPTIONS
        # With fixed sides, the arithmetic on shapes folds away. It would run on the CPU.
        sides = dict(zip(("batch", "height", "width"), shape, strict=False))
        return open_session(self._content, [(CUDA, options)], self._settings.threads, sides)

    def _prepared(self, shape: Shape) -> BoundSession:
        """A shape that failed waits for its next try, or it would hold up the other cameras."""
        next_try, cause = self._failures.get(shape, (0, ""))
        if (started := time.monotonic()) < next_try:
            raise PreparationError(cause)
        self.slow_step = f"preparing {self.name} for {shape[2]}x{shape[1]}"
        try:
            opener = partial(self._open, shape)
            return bind(opener, self.output_names, shape, self.device, self.tries_cuda_graph)
        except Exception as error:  # onnxruntime's have no common base
            cause = f"{self.name} cannot prepare for {shape[2]}x{shape[1]}: {one_line(error)}"
            pause = max(_LEAST_PAUSE, 20 * (time.monotonic() - started))
            self._failures[shape] = time.monotonic() + pause, cause
            raise PreparationError(cause) from error
        finally:
            self.slow_step = ""

    @on_gpu_thread
    def run(self, images: np.ndarray) -> Sequence[np.ndarray]:
        """A short batch is filled up, so that one engine serves however many cameras are ready."""
        count, shape = len(images), (self.batch_size, *images.shape[1:])
        if count < self.batch_size:
            images = np.resize(images, shape)
        bound = self.sessions.pop(shape) if shape in self.sessions else self._prepared(shape)
        self.sessions[shape] = bound
        if len(self.sessions) > _MAX_SHAPES:
            del self.sessions[next(iter(self.sessions))]  # the one unused for longest
        return [output[:count] for output in bound.run(images)]


def engine_folder(settings: BackendSettings, *identity: object) -> Path:
    """One folder for each model, GPU, version and shape: an engine fits nothing else."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "uncert_seg" / "engines"
    key = hashlib.sha256(repr((*identity, onnxruntime.__version__)).encode()).hexdigest()[:20]
    return Path(settings.engine_cache or default).expanduser() / key


def tensorrt_options(folder: Path, cuda_graph: bool) -> dict[str, str]:
    # No shape profile is given, so the engine is built in the first run and not in the
    # constructor. Only a run releases the GIL, which the node's status needs meanwhile.
    # No precision is asked for: any such flag ends strong typing, and with it our FP32 islands.
    return {
        "device_id": "0",
        "trt_engine_cache_enable": "True",
        "trt_engine_cache_path": str(folder),
        "trt_timing_cache_enable": "True",
        "trt_timing_cache_path": str(folder),
        "trt_cuda_graph_enable": str(cuda_graph),
    }


class TensorRt(Cuda):
    name = "tensorrt"

    @on_gpu_thread
    def __init__(self, model: ModelFile, settings: BackendSettings, batch_size: int = 1) -> None:
        _require(TENSORRT)
        super().__init__(model, settings, batch_size)
        version = nvidia.tensorrt_version()
        if (major := nvidia.tensorrt_major(version)) != nvidia.TENSORRT_MAJOR:
            raise InputError(
                f"onnxruntime needs TensorRT {nvidia.TENSORRT_MAJOR}, and this is {major}: "
                "see docs/install.md"
            )
        self._identity = model.weights_sha256, nvidia.gpu_name(), version
        try:
            from uncert_seg_ros.perception.half_precision import to_mixed_precision
        except ImportError as error:
            raise InputError("FP16 needs the onnx package: pip install onnx") from error
        self._content = to_mixed_precision(model.content)
        # It shows that the libraries load, and builds nothing until it is run.
        open_session(self._content, [(TENSORRT, {}), (CUDA, CUDA_OPTIONS)], settings.threads)

    def _open(self, shape: Shape, cuda_graph: bool) -> Any:
        folder = engine_folder(self._settings, *self._identity, shape)
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.glob("*.engine")):
            self.slow_step = (
                f"building a TensorRT engine for {shape[2]}x{shape[1]}: it takes minutes"
            )
        providers = [(TENSORRT, tensorrt_options(folder, cuda_graph)), (CUDA, CUDA_OPTIONS)]
        return open_session(self._content, providers, self._settings.threads)
