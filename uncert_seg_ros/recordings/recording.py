"""The one shape that every input takes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from uncert_seg_ros.recordings.bags import Bag


@dataclass(frozen=True)
class ReadOptions:
    topic: str | None = None
    fps: float | None = None  # times images, and replaces a video's own times
    channel_order: str = "unset"
    bit_depth: int = 0
    labels: str | None = None  # a topic or a folder, which holds no frames


@dataclass(frozen=True)
class Frame:
    stamp: float  # the camera's, in seconds
    arrival: float  # when it was recorded
    read: Callable[[], np.ndarray]  # RGB; raises InputError for a damaged frame
    name: str = ""
    header: Any = None  # a bag's own


@dataclass
class Recording:
    """`notes` grows while `frames` is read: it tells of damage."""

    name: str
    frames: Callable[[], Iterator[Frame]]
    count: int | None = None
    topic: str | None = None
    notes: list[str] = field(default_factory=list)
    bag: Bag | None = None
    files: list[Path] = field(default_factory=list)  # of an image folder
    is_video: bool = False
