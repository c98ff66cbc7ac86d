"""The model file: one ONNX graph, with all that the node needs in its metadata."""

import hashlib
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from google.protobuf.message import DecodeError

from uncert_seg_ros.perception import onnx_envelope
from uncert_seg_ros.perception.classes import UNCERTAIN_ID, Colour
from uncert_seg_ros.perception.scaling import Size, network_size
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import shipped, staged

MODEL_FORMAT_VERSION = 3
METADATA_KEY = "uncert_seg"
DEFAULT_MODEL = "models/street.onnx"
_MAX_BYTES = 2**31  # protobuf's own limit
_SINCE_VERSION = {
    **dict.fromkeys(("accuracy_map", "other_sizes", "fixed_size"), 2),
    **dict.fromkeys(("has_chances", "has_unknown", "takes_batches"), 3),
}


@dataclass(frozen=True)
class ModelInfo:
    class_names: list[str]
    class_colours: list[Colour]
    input_size: int  # of the shorter side
    multiple: int
    score_kind: Literal["cosine", "probability"]
    gamma: float
    score_range: tuple[float, float]  # of nearly all scores; it spreads the uint8 confidence
    training: dict[str, Any] = field(default_factory=dict)
    calibration: dict[str, Any] | None = None
    torch_program_sha256: str | None = None
    accuracy_map: list[list[float]] | None = None  # rising scores, and the chance of being right
    other_sizes: dict[str, dict[str, Any]] | None = None  # each one's calibration and accuracy map
    fixed_size: list[int] | None = None  # of an adopted graph that takes no other
    has_chances: bool = False  # the graph has the output `chances`, with a plane for each class
    has_unknown: bool = False  # and a last plane for an unknown thing
    takes_batches: bool = False

    def __post_init__(self) -> None:
        if not 2 <= len(self.class_names) == len(self.class_colours) <= UNCERTAIN_ID:
            raise ValueError(f"it needs 2 to {UNCERTAIN_ID} classes, each with a colour")
        if not 0 < self.multiple <= self.input_size <= 4096:
            raise ValueError("its input size is out of range")
        if not all(map(math.isfinite, (self.gamma, *self.score_range))):
            raise ValueError("its γ or score range is not finite")
        if self.has_unknown and not self.has_chances:
            raise ValueError("it has a chance of an unknown thing, but none of the classes")
        if self.accuracy_map is not None:
            scores, chances = np.array(self.accuracy_map, float)
            if not ((np.diff(scores) > 0).all() and 0 <= chances.min() <= chances.max() <= 1):
                raise ValueError("its map from the score to the accuracy is out of order")

    def network_size(self, frame: Size) -> Size:
        free = network_size(frame, self.input_size, self.multiple)
        return (self.fixed_size[0], self.fixed_size[1]) if self.fixed_size else free

    def class_ids(self, names: Iterable[str]) -> list[int]:
        """Each once, in order."""
        wanted = list(names)
        if strange := [name for name in wanted if name not in self.class_names]:
            raise InputError(
                f"the model has no class {strange[0]!r}; its classes are "
                + ", ".join(self.class_names)
            )
        return [index for index, name in enumerate(self.class_names) if name in wanted]

    def chance_of_being_right(self, score: np.ndarray) -> np.ndarray:
        """NaN for a model whose export fitted no such map."""
        if self.accuracy_map is None:
            return np.full(score.shape, np.nan)
        return np.asarray(np.interp(score, self.accuracy_map[0], self.accuracy_map[1]))


@dataclass(frozen=True)
class ModelFile:
    content: bytes = field(repr=False)
    info: ModelInfo
    weights_sha256: str

    @classmethod
    def from_graph(cls, content: bytes, info: ModelInfo) -> "ModelFile":
        return cls(content, info, hashlib.sha256(onnx_envelope.split(content)[0]).hexdigest())

    @classmethod
    def read(cls, path: str | Path | None = None) -> "ModelFile":
        """The shipped model, unless `path` names another."""
        path = Path(path).expanduser() if path else shipped(DEFAULT_MODEL)
        if not path.is_file():
            raise InputError(f"the model file {path} does not exist")
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is over 2 GB, so it is not an ONNX file")
        content = path.read_bytes()
        try:
            graph, metadata = onnx_envelope.split(content)
        except DecodeError as error:
            raise InputError(f"{path} is cut off or is not an ONNX file: copy it again") from error
        if METADATA_KEY not in metadata:
            raise InputError(
                f"{path} has no uncert_seg metadata: it is cut off, or was not written by "
                "python -m training.export. `uncert-seg adopt` makes a model file of any other"
            )
        return cls(content, _parse(metadata[METADATA_KEY], path), hashlib.sha256(graph).hexdigest())

    def changed(self, **changes: Any) -> "ModelFile":
        return replace(self, info=replace(self.info, **changes))

    def at_size(self, input_size: int | None) -> "ModelFile":
        """With that size's own calibration. Any other does not fit, and the monitor says so."""
        info = self.info
        if not input_size or input_size == info.input_size:
            return self
        if info.fixed_size:
            raise InputError("this model takes one size only: leave out input_size")
        if not info.multiple <= input_size <= 4096:
            raise InputError(f"input_size must be from {info.multiple} to 4096, not {input_size}")
        fitted = (info.other_sizes or {}).get(str(input_size), {})
        return self.changed(input_size=input_size, other_sizes=None, **fitted)

    @property
    def _metadata(self) -> str:
        """In the oldest version that holds it, so that an old file keeps its hash."""
        stored = {k: v for k, v in vars(self.info).items() if v or k not in _SINCE_VERSION}
        version = max(_SINCE_VERSION.get(key, 1) for key in stored)
        if (self.info.calibration or {}).get("version"):  # earlier releases cannot read it
            version = 3
        return json.dumps({"format_version": version, **stored}, sort_keys=True)

    @property
    def sha256(self) -> str:
        """Of the weights and all the metadata: equal models give equal verdicts."""
        return hashlib.sha256((self.weights_sha256 + self._metadata).encode()).hexdigest()

    def write(self, path: Path) -> None:
        with staged(path) as draft:
            draft.write_bytes(onnx_envelope.with_entry(self.content, METADATA_KEY, self._metadata))


def _parse(text: str, path: Path) -> ModelInfo:
    try:
        stored = json.loads(text)
        version = stored.pop("format_version")
        if version <= MODEL_FORMAT_VERSION:
            stored["class_colours"] = [tuple(colour) for colour in stored["class_colours"]]
            stored["score_range"] = tuple(stored["score_range"])
            return ModelInfo(**stored)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"{path} has damaged metadata ({error}): export it again") from error
    raise InputError(
        f"{path} has format version {version}, newer than this release's "
        f"{MODEL_FORMAT_VERSION}: upgrade uncert_seg_ros"
    )
