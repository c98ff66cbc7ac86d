"""A rolling buffer that saves the frames around each ODD exit, so that replay can repeat it."""

import json
import math
import re
import shutil
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rosbags.interfaces import Nodetype

from uncert_seg_ros.perception.image_files import read_rgb, write_rgb
from uncert_seg_ros.perception.scaling import network_size, scale_image
from uncert_seg_ros.recordings.bag_storage import storage_files
from uncert_seg_ros.recordings.bag_writer import (
    BagWriter,
    check_bag_path,
    header,
    image_message,
    message,
)
from uncert_seg_ros.recordings.message_types import typestore
from uncert_seg_ros.recordings.recording import Frame, Recording
from uncert_seg_ros.support.errors import InputError, one_line
from uncert_seg_ros.support.files import remove_drafts, staged, write_json

INCIDENT_FORMAT_VERSION = 3
INCIDENT_FILE = "incident.json"
ODOMETRY_TOPIC, CAMERA_INFO_TOPIC = "/odom", "/camera_info"
_MASK_FILE = "ignore_mask.png"
_FULL_SIZE = "frames/{:06d}.jpg"
_OWN_FILES = re.compile(
    r"incident\.json|metadata\.yaml|incident_\w+\.db3|ignore_mask\.png|frames/\d{6}\.jpg"
)
_JPEG_QUALITY = 92
_MAX_BUFFER_BYTES = 200 * 10**6
_MESSAGE_BYTES = 2000  # of a frame's other topics
_OVERHEAD = 1.05  # of the bag over its pixels


@dataclass(frozen=True)
class SeenFrame:
    image: np.ndarray  # as the network saw it
    stamp_nanoseconds: int
    frame_id: str
    arrival: float
    watch_before: dict[str, Any]
    moving: bool | None = None
    jpeg: bytes = b""  # at the camera's size
    odometry: Any = None
    camera_info: Any = None
    speed_limit: float = math.nan
    driving_before: dict[str, Any] = field(default_factory=dict)
    transit: float = 0.0  # its age on arrival, in seconds
    age: float = 0.0  # and at its verdict

    @property
    def size(self) -> int:
        return self.image.nbytes + len(self.jpeg) + _MESSAGE_BYTES


def full_size_jpeg(rgb: np.ndarray) -> bytes:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()


def _for_bag(kind: str, live: Any) -> Any:
    """A node's message as the bag's writer takes it. Its arrays, if any, are of float64."""
    fields = {}
    for name, (node, inner) in typestore().fielddefs[kind][1]:
        fields[name] = value = getattr(live, name)
        if node == Nodetype.NAME:
            fields[name] = _for_bag(inner, value)
        elif node != Nodetype.BASE:
            fields[name] = np.array(value, np.float64)
    return typestore().types[kind](**fields)


def _write_frame(bag: BagWriter, frame: SeenFrame) -> None:
    """All that belongs to a frame is recorded at the frame's own time."""
    write = partial(bag.write, seconds=frame.arrival)
    stamped = header(frame.stamp_nanoseconds, frame.frame_id)
    write("/image", content=image_message(frame.image, stamped))
    if frame.odometry is not None:
        write(ODOMETRY_TOPIC, content=_for_bag("nav_msgs/msg/Odometry", frame.odometry))
    if frame.camera_info is not None:
        write(CAMERA_INFO_TOPIC, content=_for_bag("sensor_msgs/msg/CameraInfo", frame.camera_info))
    if not math.isnan(frame.speed_limit):
        write("/speed_limit", content=message("std_msgs/Float32", data=frame.speed_limit))


def _incidents_in(folder: Path) -> list[Path]:
    return sorted(file.parent for file in folder.glob(f"incident_*/{INCIDENT_FILE}"))


def _removable_size(incident: Path) -> int:
    """0 for one that also holds a user's files, such as labels: that one is no longer ours."""
    files = [path for path in incident.rglob("*") if not path.is_dir()]
    is_ours = all(_OWN_FILES.fullmatch(file.relative_to(incident).as_posix()) for file in files)
    return sum(file.stat().st_size for file in files) if is_ours else 0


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
        remove_drafts(folder)
        self._folder, self._before, self._after, self._cap = folder, before, after, cap_bytes
        self._log, self._writer = log, ThreadPoolExecutor(1)
        self._frames: deque[SeenFrame] = deque()
        self._bytes = 0
        self._exit: tuple[float, dict[str, Any], np.ndarray | None] | None = None

    def add(self, frame: SeenFrame) -> None:
        room = min(_MAX_BUFFER_BYTES, (self._cap - 100_000) / _OVERHEAD)
        self._frames.append(frame)
        self._bytes += frame.size
        oldest_wanted = (self._exit[0] if self._exit else frame.arrival) - self._before
        while self._frames and (self._bytes > room or self._frames[0].arrival < oldest_wanted):
            if self._exit and self._frames[0].arrival >= self._exit[0]:
                self.flush()  # no room for more without losing the exit itself
            self._bytes -= self._frames.popleft().size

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
        sizes = {incident: _removable_size(incident) for incident in _incidents_in(self._folder)}
        used = sum(sizes.values())
        for oldest, size in sizes.items():
            if size and used + needed > self._cap:
                shutil.rmtree(oldest)
                used -= size

    def _save(
        self,
        frames: list[SeenFrame],
        when: float,
        about: dict[str, Any],
        ignored: np.ndarray | None,
    ) -> None:
        name = f"incident_{datetime.fromtimestamp(when, timezone.utc):%Y%m%dT%H%M%S_%f}"
        try:
            self._make_room(_OVERHEAD * sum(frame.size for frame in frames) + 100_000)
            with staged(self._folder / name) as draft:
                with closing(BagWriter(draft)) as bag:
                    for index, frame in enumerate(frames):
                        _write_frame(bag, frame)
                        if frame.jpeg:
                            (file := draft / _FULL_SIZE.format(index)).parent.mkdir(exist_ok=True)
                            file.write_bytes(frame.jpeg)
                if ignored is not None:
                    write_rgb(draft / _MASK_FILE, ignored.astype(np.uint8) * 255)
                state = {
                    "format_version": INCIDENT_FORMAT_VERSION,
                    "watch": frames[0].watch_before,
                    "driving": frames[0].driving_before,
                    "moving": [frame.moving for frame in frames],
                    "ages": [(frame.transit, frame.age) for frame in frames],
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
    incident = read_incident(path) or {}
    has_jpeg = bool(incident) and (path / _FULL_SIZE).parent.is_dir()
    if not has_jpeg and "frame_size" not in incident:
        return recording

    def read(index: int, frame: Frame) -> np.ndarray:
        if has_jpeg:
            return read_rgb(path / _FULL_SIZE.format(index))
        rgb = frame.read()
        return scale_image(rgb, network_size(incident["frame_size"], min(rgb.shape[:2]), 1))

    def frames() -> Iterator[Frame]:
        for index, frame in enumerate(recording.frames()):
            yield replace(frame, read=partial(read, index, frame))

    return replace(recording, frames=frames)
