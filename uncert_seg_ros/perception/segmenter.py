"""From an RGB frame to a Prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from uncert_seg_ros.perception.backends.choice import open_backend
from uncert_seg_ros.perception.backends.interface import Backend, BackendSettings
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.scaling import Size, scale_image
from uncert_seg_ros.support.errors import InferenceError, InputError, one_line

Outputs = Sequence[np.ndarray]  # the graph's, for one frame


@dataclass(frozen=True, eq=False)
class Prepared:
    image: np.ndarray = field(repr=False)  # at the network's size
    size: Size  # of the frame


class Segmenter:
    """It keeps no state, so threads and cameras can share one, and can overlap its stages."""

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
        """The shipped model, unless `path` names another. docs/install.md explains the rest."""
        model = ModelFile.read(path).at_size(input_size)
        settings = BackendSettings(backend, threads, str(torch_program), str(engine_cache))
        return cls(model, open_backend(model, settings))

    def __call__(self, rgb: np.ndarray) -> Prediction:
        """Raises InputError for anything but H×W×3 uint8, and InferenceError if the pass fails."""
        frame = self.prepare(rgb)
        return self.finish(frame, self.run(frame))

    def prepare(self, rgb: np.ndarray) -> Prepared:
        if not isinstance(rgb, np.ndarray) or rgb.dtype != np.uint8 or rgb.shape[2:] != (3,):
            found = (
                f"{rgb.shape} {rgb.dtype}" if isinstance(rgb, np.ndarray) else type(rgb).__name__
            )
            raise InputError(f"a frame must be an H×W×3 uint8 RGB array, not {found}")
        size = rgb.shape[0], rgb.shape[1]
        image = scale_image(rgb, self.model.info.network_size(size))
        return Prepared(np.ascontiguousarray(image), size)

    def run(self, frame: Prepared) -> Outputs:
        return self.run_batch([frame])[0]

    def run_batch(self, frames: Sequence[Prepared]) -> list[Outputs]:
        """One pass, for frames of one shape, up to the back end's `batch_size`."""
        images = frames[0].image[None] if len(frames) == 1 else np.stack([x.image for x in frames])
        try:
            return list(zip(*self.backend.run(images), strict=True))
        except Exception as error:  # each runtime has its own, with no common base
            raise InferenceError(f"inference failed: {one_line(error)}") from error

    def finish(self, frame: Prepared, outputs: Outputs) -> Prediction:
        if not all(np.isfinite(output).all() for output in outputs[1:]):
            raise InferenceError("inference gave NaN or infinite scores")
        labels, score, descriptor, *chances = outputs
        info = self.model.info
        return Prediction(frame.image, labels, score, descriptor, info, frame.size, *chances)
