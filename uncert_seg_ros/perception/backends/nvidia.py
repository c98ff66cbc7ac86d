"""Asking NVIDIA's own libraries what is installed."""

import ctypes
from contextlib import suppress
from ctypes.util import find_library
from importlib.util import find_spec
from pathlib import Path

from uncert_seg_ros.support.errors import InputError

TENSORRT_MAJOR = 10  # the one that onnxruntime-gpu is linked against
_TENSORRT_LIBRARIES = ("nvinfer", "nvinfer_plugin", "nvonnxparser")
_DEVICE_FILES = ("nvidiactl", "nvgpu", "nvhost-gpu")  # the last two are a Jetson's


def load_library(name: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(find_library(name) or f"lib{name}.so")
    except OSError as error:
        raise InputError(f"lib{name} is not on the library path") from error


def gpu_name() -> str:
    driver, name, device = load_library("cuda"), ctypes.create_string_buffer(256), ctypes.c_int()
    if (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDeviceGetName(name, len(name), device)
    ):
        raise InputError("the NVIDIA driver finds no GPU")
    return name.value.decode()


def has_gpu() -> bool:
    """By the driver's device files, so also where its library cannot be loaded."""
    return any(Path("/dev", name).exists() for name in _DEVICE_FILES)


def _pip_tensorrt() -> list[Path]:
    spec = find_spec("tensorrt_libs")
    folders = [Path(folder) for folder in (spec and spec.submodule_search_locations) or ()]
    names = (f"lib{name}.so.*" for name in _TENSORRT_LIBRARIES)
    return [path for name in names for folder in folders for path in sorted(folder.glob(name))[:1]]


def tensorrt_version() -> int:
    """Loads TensorRT, so that onnxruntime finds one that pip put off the library path."""
    with suppress(OSError):  # the system's, if it is the right one, whatever else is installed
        return int(ctypes.CDLL(f"libnvinfer.so.{TENSORRT_MAJOR}").getInferLibVersion())
    try:
        loaded = [ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL) for path in _pip_tensorrt()]
    except OSError as error:
        raise InputError(f"pip's TensorRT cannot be loaded: {error}") from error
    return int((loaded[0] if loaded else load_library("nvinfer")).getInferLibVersion())


def tensorrt_major(version: int) -> int:
    return version // (10_000 if version >= 100_000 else 1000)


def driver_cuda() -> int:
    """The newest major version of CUDA that the driver runs."""
    version = ctypes.c_int()
    load_library("cuda").cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000
