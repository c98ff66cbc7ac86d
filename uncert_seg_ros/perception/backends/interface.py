"""What every back end provides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from uncert_seg_ros.perception.model_file import ModelInfo
from uncert_seg_ros.support.errors import InferenceError
from uncert_seg_ros.support.settings import Settings, setting

INPUT_NAME = "image"
OUTPUT_NAMES = ["labels", "score", "descriptor"]
CHANCES_NAME = "chances"  # the fourth output, from version 3 of the model file on
BACKEND_NAMES = ("tensorrt", "cuda", "cpu", "torch_tensorrt", "torch")


@dataclass(frozen=True)
class BackendSettings(Settings):
    backend: str = setting("auto", "What runs the network.", choices=("auto", *BACKEND_NAMES))
    threads: int = setting(0, "CPU threads for inference; 0 takes one a core.", limits=(0, 256))
    torch_program: str = setting("", "The .pt2 file for the torch back ends. It is unpickled.")
    engine_cache: str = setting("", "Folder for TensorRT engines; empty takes ~/.cache.")


def output_names(info: ModelInfo) -> list[str]:
    return [*OUTPUT_NAMES, CHANCES_NAME] if info.has_chances else OUTPUT_NAMES


class PreparationError(InferenceError):
    """A back end could not build its engine or its buffers for a shape."""


class Backend(Protocol):
    """Several threads may call `run` at once. A GPU's calls go to its one thread."""

    name: str
    on_cpu: bool
    batch_size: int  # the most frames in one `run`
    slow_step: str  # what `run` is doing, while that is expected to take long

    def run(self, images: np.ndarray) -> Sequence[np.ndarray]:
        """N×H×W×3 uint8 to those of `output_names`, in arrays that the caller keeps."""
