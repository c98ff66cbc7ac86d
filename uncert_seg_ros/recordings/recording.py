"""The one shape that every input takes."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from tqdm import tqdm

from uncert_seg_ros.odd.frame_clock import FrameClock
from uncert_seg_ros.pipeline.frame import Frame as Frame
from uncert_seg_ros.recordings.bags import Bag


@dataclass(frozen=True)
class ReadOptions:
    topic: str | None = None
    fps: float | None = None  # times images, and replaces a video's own times
    channel_order: str = "unset"
    bit_depth: int = 0
    labels: str | None = None  # a topic or a folder, which holds no frames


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

    def timed(self, start: float = 0.0, end: float = math.inf) -> Iterator[Frame]:
        """The frames of a stretch, with their number and time in the whole recording."""
        clock, time = FrameClock(), 0.0
        frames = tqdm(self.frames(), self.name, self.count, leave=False, disable=None)
        for index, frame in enumerate(frames):
            if not math.isnan(frame.stamp):
                time += clock.advance(frame.stamp, frame.arrival)[0]
            if time > end:
                return
            if time >= start:
                yield replace(frame, index=index, time=time, encoded=self.is_video)
