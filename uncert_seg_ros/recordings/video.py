"""Video files, read and written through OpenCV."""

import itertools
import math
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from uncert_seg_ros.perception.scaling import check_size, scale_image
from uncert_seg_ros.recordings.recording import Frame, Recording
from uncert_seg_ros.support.errors import InputError

# H.264 or H.265 with no container, and JPEG after JPEG.
_BARE_STREAMS = (b"\0\0\0\1", b"\0\0\1\x67", b"\0\0\1\x40", b"\0\0\1\x09", b"\xff\xd8")


def _capture(path: Path) -> cv2.VideoCapture:
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # we name the fault ourselves, once
    capture = cv2.VideoCapture(str(path.resolve()))
    if not capture.isOpened():
        raise InputError(f"{path} is cut off, or is not a bag, a video or an image")
    check_size(
        *(int(capture.get(p)) for p in (cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FRAME_WIDTH))
    )
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # a phone's turn; some versions leave it off
    return capture


def open_video(path: Path, fps: float | None) -> Recording:
    capture = _capture(path)
    rate, count = capture.get(cv2.CAP_PROP_FPS), int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    capture.release()
    with path.open("rb") as file:
        is_bare = file.read(5).startswith(_BARE_STREAMS)
    if not fps and (is_bare or not rate > 0):
        raise InputError(f"{path} has no times, so its frame rate is unknown: give --fps")

    def frames() -> Iterator[Frame]:
        capture, first, time = _capture(path), None, -math.inf
        for index in itertools.count():
            found, bgr = capture.read()
            if not found:
                break
            own = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            first = own if first is None else first
            # Old OpenCV gives no time for the frames that it flushes at the end.
            time = own - first if own - first > time else time + 1 / rate
            stamp = index / fps if fps else round(time, 6)
            yield Frame(stamp, stamp, partial(cv2.cvtColor, bgr, cv2.COLOR_BGR2RGB))
        # Some containers only estimate the count, from the length and a nominal rate.
        if not is_bare and index < count - 1 and (max(time, 0) + (first or 0)) * rate < count - 2.5:
            recording.notes.append(f"the video ends after {index} of its {count} frames")

    recording = Recording(path.name, frames, count if count > 0 else None, is_video=True)
    return recording


class VideoWriter:
    """VP8 in WebM, which every browser plays. Frames are held or skipped to keep real time."""

    _RATE = 15

    def __init__(self, path: Path) -> None:
        self._path, self._written = path, 0
        self._writer: cv2.VideoWriter | None = None
        self._offset = 0.0

    def write(self, rgb: np.ndarray, time: float) -> None:
        if self._writer is None:
            self._size = rgb.shape[0] // 2 * 2, max(2, rgb.shape[1] // 2 * 2)
            codec = int.from_bytes(b"VP80", "little")
            self._writer = cv2.VideoWriter(str(self._path), codec, self._RATE, self._size[::-1])
            if not self._writer.isOpened():
                raise InputError("this OpenCV cannot write VP8 video: leave out --video")
        bgr = cv2.cvtColor(scale_image(rgb, self._size), cv2.COLOR_RGB2BGR)
        self._offset = max(self._offset, time - self._written / self._RATE - 2)  # cuts long gaps
        while self._written <= (time - self._offset) * self._RATE + 1e-6:
            self._writer.write(bgr)
            self._written += 1

    def close(self) -> None:
        if self._writer is not None:
            self._writer.release()
