"""`uncert-seg doctor`: what is wrong with this install, and the mend."""

import argparse
import re
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from typing import Literal

from uncert_seg_ros.perception.backends import nvidia
from uncert_seg_ros.support.errors import InputError

_RUNTIMES = ("onnxruntime", "onnxruntime-gpu")
_NUMPY_SIGNS = ("_ARRAY_API", "multiarray", "NumPy 1.x", "numpy.dtype size", "API version")
_TRY_BACKEND = "from uncert_seg_ros import Segmenter; Segmenter.load(backend={!r})"
_TRY_TENSORRT = (
    "from uncert_seg_ros.perception.backends import nvidia; print(nvidia.tensorrt_version())"
)
# A build names its own CUDA, which also covers Jetson's.
_TRY_CUDA = "from onnxruntime.capi import build_and_package_info as b; print(b.cuda_version)"
_OLDEST_GPU_RUNTIME = (1, 20)


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "note", "FAULT"]
    text: str

    def __str__(self) -> str:
        return f"{self.level:6}{self.text}"


def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def _try(code: str) -> tuple[bool, str]:
    """In a process of its own, because a broken library may crash it."""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    return done.returncode == 0, (done.stdout if done.returncode == 0 else done.stderr).strip()


def _last_line(output: str) -> str:
    return output.rpartition("\n")[2] or "it crashed"


def _runtimes() -> Iterator[Finding]:
    if all(map(_version, _RUNTIMES)):
        yield Finding(
            "FAULT",
            "onnxruntime and onnxruntime-gpu overwrite each other: "
            "pip uninstall both, then install one",
        )


def _libraries() -> Iterator[Finding]:
    for module, required in (
        ("numpy", True),
        ("cv2", True),
        ("onnxruntime", True),
        ("cv_bridge", False),
    ):
        works, output = _try(f"import {module} as m; print(getattr(m, '__version__', ''))")
        if works:
            yield Finding("ok", f"{module} {output}")
        elif any(sign in output for sign in _NUMPY_SIGNS):
            yield Finding(
                "FAULT",
                f"{module} was built for another NumPy than {_version('numpy')}: "
                "pip uninstall numpy to use the system's, or pip install 'numpy<2'",
            )
        elif required:
            yield Finding(
                "FAULT", f"{module} cannot be imported ({_last_line(output)}): reinstall it"
            )


def _gpu_versions(runtime: str) -> Iterator[Finding]:
    if tuple(map(int, re.findall(r"\d+", runtime)[:2])) < _OLDEST_GPU_RUNTIME:
        yield Finding("FAULT", f"onnxruntime-gpu {runtime} is too old: install 1.20 or later")
    known, cuda = _try(_TRY_CUDA)
    if known and (needed := int(cuda.partition(".")[0] or 0)) > (driver := nvidia.driver_cuda()):
        yield Finding(
            "FAULT",
            f"onnxruntime-gpu {runtime} needs CUDA {needed}, and the driver runs {driver}: "
            "update the driver, or install onnxruntime-gpu==1.23.2 for CUDA 12",
        )
    found, version = _try(_TRY_TENSORRT)
    if found and (major := nvidia.tensorrt_major(int(version or 0))) != nvidia.TENSORRT_MAJOR:
        package = f"tensorrt-cu{cuda.partition('.')[0] if known else 12}-libs"
        yield Finding(
            "FAULT",
            f"onnxruntime-gpu {runtime} cannot load TensorRT {major}: "
            f"pip install '{package}>=10,<11'",
        )


def _backends() -> Iterator[Finding]:
    names = ["cpu"]
    try:
        gpu = nvidia.gpu_name()
    except InputError as error:
        level: Literal["note", "FAULT"] = "FAULT" if _version("onnxruntime-gpu") else "note"
        yield Finding(level, f"no GPU can be used ({error}): if there is one, install its driver")
    else:
        yield Finding("ok", f"GPU: {gpu}")
        if runtime := _version("onnxruntime-gpu"):
            yield from _gpu_versions(runtime)
            names += ["cuda", "tensorrt"]
        else:
            yield Finding("note", "the GPU is idle: replace onnxruntime by onnxruntime-gpu")
    for name in names:
        works, output = _try(_TRY_BACKEND.format(name))
        if works:
            yield Finding(
                "ok",
                f"back end {name} {'loads' if name == 'tensorrt' else 'runs'} the shipped model",
            )
        elif missing := re.search(r"(lib[\w.]+): cannot open shared object", output):
            mend = "install it, or add its folder to LD_LIBRARY_PATH"
            yield Finding("FAULT", f"back end {name} lacks {missing[1]}: {mend}")
        else:
            yield Finding("FAULT", _last_line(output).partition("Error: ")[2] or _last_line(output))


def _ros() -> Iterator[Finding]:
    works, output = _try("import rclpy, sensor_msgs.msg, diagnostic_msgs.msg")
    if works:
        yield Finding("ok", "ROS 2")
    else:
        mend = "source /opt/ros/<distribution>/setup.bash, in the Python that it was built for"
        yield Finding(
            "note", f"no ROS 2 is sourced ({_last_line(output)}); the node needs it: {mend}"
        )


def examine() -> list[Finding]:
    return [finding for check in (_runtimes, _libraries, _backends, _ros) for finding in check()]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(args: Namespace) -> int:
    findings = examine()
    print(*findings, sep="\n")
    return int(any(finding.level == "FAULT" for finding in findings))
