"""A rolling buffer that saves the frames around each ODD exit, so that replay can repeat it."""

import json
import shutil
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np

from uncert_seg_ros.errors import InputError, one_line
from uncert_seg_ros.files import staged, write_json
from uncert_seg_ros.perception.image_files import write_rgb
from uncert_seg_ros.recordings.bag_writer import BagWriter, check_bag_path, header, image_message

INCIDENT_FORMAT_VERSION = 2
INCIDENT_FILE = "incident.json"
_MASK_FILE = "ignore_mask.png"
_MAX_BUFFER_BYTES = 200 * 10**6
_OVERHEAD = 1.05  # of the bag over its pixels


@dataclass(frozen=True)
class SeenFrame:
    image: np.ndarray  # as the network saw it
    stamp_nanoseconds: int
    frame_id: str
    arrival: float
    watch_before: dict[str, Any]
    moving: bool | None = None


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())


class IncidentRecorder:
    """Not thread-safe; only the writing runs on a thread of its own."""

    def __init__(
        self,
        folder: Path,
        before: float,
        after: float,
        cap_bytes: int,
        log: Callable[[str], object],
    ) -> None:
        check_bag_path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._before, self._after, self._cap = folder, before, after, cap_bytes
        self._log, self._writer = log, ThreadPoolExecutor(1)
        self._frames: deque[SeenFrame] = deque()
        self._bytes = 0
        self._exit: tuple[float, dict[str, Any], np.ndarray | None] | None = None

    def add(self, frame: SeenFrame) -> None:
        room = min(_MAX_BUFFER_BYTES, (self._cap - 100_000) / _OVERHEAD)
        self._frames.append(frame)
        self._bytes += frame.image.nbytes
        oldest_wanted = (self._exit[0] if self._exit else frame.arrival) - self._before
        while self._frames and (self._bytes > room or self._frames[0].arrival < oldest_wanted):
            if self._exit and self._frames[0].arrival >= self._exit[0]:
                self.flush()  # no room for more without losing the exit itself
            self._bytes -= self._frames.popleft().image.nbytes

    def mark_exit(self, now: float, about: dict[str, Any], ignored: np.ndarray | None) -> None:
        self._exit = self._exit or (now, about, ignored)

    def tick(self, now: float) -> None:
        if self._exit and now - self._exit[0] >= self._after:
            self.flush()

    def flush(self) -> None:
        if self._exit and self._frames:
            self._writer.submit(self._save, list(self._frames), *self._exit)
        self._exit = None

    def restart(self) -> None:
        """Frames judged under other settings could not be replayed with the new ones."""
        self.flush()
        self._frames.clear()
        self._bytes = 0

    def close(self) -> None:
        self.flush()
        self._writer.shutdown()

    def _make_room(self, needed: float) -> None:
        saved = sorted(path.parent for path in self._folder.glob(f"incident_*/{INCIDENT_FILE}"))
        used = sum(map(_size, saved))
        while saved and used + needed > self._cap:
            used -= _size(saved[0])
            shutil.rmtree(saved.pop(0))

    def _save(
        self,
        frames: list[SeenFrame],
        when: float,
        about: dict[str, Any],
        ignored: np.ndarray | None,
    ) -> None:
        name = f"incident_{datetime.fromtimestamp(when, timezone.utc):%Y%m%dT%H%M%S_%f}"
        try:
            self._make_room(_OVERHEAD * sum(frame.image.nbytes for frame in frames) + 100_000)
            with staged(self._folder / name) as draft:
                with closing(BagWriter(draft)) as bag:
                    for frame in frames:
                        stamped = header(frame.stamp_nanoseconds, frame.frame_id)
                        bag.write("/image", frame.arrival, image_message(frame.image, stamped))
                if ignored is not None:
                    write_rgb(draft / _MASK_FILE, ignored.astype(np.uint8) * 255)
                state = {
                    "format_version": INCIDENT_FORMAT_VERSION,
                    "watch": frames[0].watch_before,
                    "moving": [frame.moving for frame in frames],
                }
                write_json(draft / INCIDENT_FILE, about | state)
            self._log(f"saved the frames around the ODD exit to {self._folder / name}")
        except Exception as error:  # a full disk must not stop the node, nor go unnoticed
            self._log(f"the incident could not be saved: {one_line(error)}")


def read_incident(bag: Path) -> dict[str, Any] | None:
    path = bag / INCIDENT_FILE
    if not path.is_file():
        return None
    try:
        incident: dict[str, Any] = json.loads(path.read_bytes())
        version, settings = int(incident["format_version"]), incident["monitor"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: move it away to replay the frames alone") from error
    if version > INCIDENT_FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer release: upgrade uncert_seg_ros")
    if settings.get("ignore_mask"):
        settings["ignore_mask"] = str(bag / _MASK_FILE)
    return incident
