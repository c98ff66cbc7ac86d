"""Reading the frames that the node saved around an exit from the ODD."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from uncert_seg_ros.perception.image_files import read_rgb
from uncert_seg_ros.perception.scaling import Size, network_size, scale_image
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.bag_storage import storage_files
from uncert_seg_ros.recordings.recording import Frame, Recording
from uncert_seg_ros.support.errors import InputError, one_line

INCIDENT_FORMAT_VERSION = 4
INCIDENT_FILE, MASK_FILE, FULL_SIZE_FILES = "incident.json", "ignore_mask.png", "frames/{:06d}.jpg"


@dataclass(frozen=True)
class Incident:
    """What incident.json holds. Version 1 had only the first four."""

    model_sha256: str
    monitor: dict[str, Any]  # its settings
    reason: str
    watch: dict[str, Any]  # the monitor's state before the first frame
    driving: dict[str, Any] = field(default_factory=dict)  # and the speed limit's
    parameters: dict[str, Any] = field(default_factory=dict)
    input_size: int = 0
    frame_size: Size | None = None
    had_depth: bool = False
    moving: list[bool | None] = field(default_factory=list)  # these two have one for each frame
    ages: list[tuple[float, float]] = field(default_factory=list)  # on arrival, and at the verdict

    def __post_init__(self) -> None:
        Parameters.of(self.settings)
        ages = np.array(self.ages, float).reshape(len(self.ages), 2)
        if not np.isfinite(ages).all() or not set(self.moving) <= {True, False, None}:
            raise ValueError("the figures of its frames are wrong")
        if self.frame_size is not None:
            network_size(self.frame_size, 1, 1)

    @property
    def settings(self) -> dict[str, Any]:
        return {**self.parameters, **self.monitor, "input_size": self.input_size}


def damaged(folder: Path, error: Exception) -> InputError:
    return InputError(
        f"{folder / INCIDENT_FILE} is damaged ({one_line(error)}): "
        "move it away to replay the frames alone"
    )


def read_incident(folder: Path) -> Incident | None:
    if not (path := folder / INCIDENT_FILE).is_file():
        return None
    try:
        stored = json.loads(path.read_bytes())
        if int(stored["format_version"]) <= INCIDENT_FORMAT_VERSION:
            if stored["monitor"].get("ignore_mask"):
                stored["monitor"]["ignore_mask"] = str(folder / MASK_FILE)
            return Incident(
                **{x.name: stored[x.name] for x in fields(Incident) if x.name in stored}
            )
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise damaged(folder, error) from error
    raise InputError(f"{path} was written by a newer release: upgrade uncert_seg_ros")


def each_drive(paths: Sequence[Path]) -> list[Path]:
    """A folder of incidents, or of robots' or cameras' folders of them, stands for them all."""
    drives = []
    for path in (path.expanduser() for path in paths):
        files = (
            sorted(path.rglob(INCIDENT_FILE)) if path.is_dir() and not storage_files(path) else []
        )
        shown = (x for x in files if not any(p[0] == "." for p in x.relative_to(path).parts))
        drives += [file.parent for file in shown] or [path]
    return drives


def as_the_camera_saw(recording: Recording, path: Path) -> Recording:
    """An incident with its JPEG frames, or else with the network's ones in the camera's shape."""
    incident = read_incident(path)
    size = incident.frame_size if incident else None
    has_jpeg = bool(incident) and (path / FULL_SIZE_FILES).parent.is_dir()
    if not has_jpeg and not size:
        return recording

    def read(index: int, frame: Frame) -> np.ndarray:
        if has_jpeg or not size:
            return read_rgb(path / FULL_SIZE_FILES.format(index))
        rgb = frame.read()
        return scale_image(rgb, network_size(size, min(rgb.shape[:2]), 1))

    def frames() -> Iterator[Frame]:
        for index, frame in enumerate(recording.frames()):
            yield replace(frame, read=partial(read, index, frame))

    return replace(recording, frames=frames)
