"""From an RGB frame to a Prediction."""

from pathlib import Path

import numpy as np

from uncert_seg_ros.errors import InferenceError, InputError, one_line
from uncert_seg_ros.perception.backends.choice import open_backend
from uncert_seg_ros.perception.backends.interface import Backend, BackendSettings
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.scaling import scale_image


class Segmenter:
    def __init__(self, model: ModelFile, backend: Backend) -> None:
        self.model, self.backend = model, backend

    @classmethod
    def load(
        cls,
        path: str | Path | None = None,
        backend: str = "auto",
        *,
        threads: int = 0,
        torch_program: str | Path = "",
        engine_cache: str | Path = "",
        input_size: int | None = None,
    ) -> "Segmenter":
        """The shipped model, unless `path` names another. docs/backends.md explains the rest."""
        model = ModelFile.read(path).at_size(input_size)
        settings = BackendSettings(backend, threads, str(torch_program), str(engine_cache))
        return cls(model, open_backend(model, settings))

    def __call__(self, rgb: np.ndarray) -> Prediction:
        """Raises InputError for anything but H×W×3 uint8, and InferenceError if the pass fails."""
        if not isinstance(rgb, np.ndarray) or rgb.dtype != np.uint8 or rgb.shape[2:] != (3,):
            found = (
                f"{rgb.shape} {rgb.dtype}" if isinstance(rgb, np.ndarray) else type(rgb).__name__
            )
            raise InputError(f"a frame must be an H×W×3 uint8 RGB array, not {found}")
        size = rgb.shape[0], rgb.shape[1]
        image = np.ascontiguousarray(scale_image(rgb, self.model.info.network_size(size)))
        try:
            labels, score, descriptor = self.backend.run(image[None])
        except Exception as error:  # each runtime has its own, with no common base
            raise InferenceError(f"inference failed: {one_line(error)}") from error
        if not (np.isfinite(score).all() and np.isfinite(descriptor).all()):
            raise InferenceError("inference gave NaN or infinite scores")
        return Prediction(image, labels[0], score[0], descriptor[0], self.model.info, size)
