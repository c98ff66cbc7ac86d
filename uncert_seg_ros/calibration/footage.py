"""Measuring a drive for calibration, in one pass and little memory."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from uncert_seg_ros.odd.camera.table import CameraHealth
from uncert_seg_ros.odd.frame_statistics import FrameMeter, FrameStatistics, is_near_copy
from uncert_seg_ros.odd.places import Places
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.signals.signal import Reading
from uncert_seg_ros.odd.signals.table import SIGNALS
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.pipeline.overlap import segmented
from uncert_seg_ros.synthetic.harmless import VARIANTS

_MAX_DISTINCT, _MAX_PICTURES = 3000, 8
_CONTINUOUS = 0.85  # the correlation of a frame with the one before, in most frames of a video
# `elapsed` is the seconds since the frame before, and `number` its place in the drive.
_ABOUT_A_FRAME = ("elapsed", "number", "is_blank", "is_repeated", "has_camera_fault")


@dataclass(frozen=True)
class Footage:
    """One drive. Of each run of near copies one frame is `distinct`, and has variants too."""

    columns: dict[str, np.ndarray]  # N of each signal, and of each of _ABOUT_A_FRAME
    descriptors: np.ndarray  # N×D
    distinct: np.ndarray  # M indices
    varied: dict[str, np.ndarray]  # M×V of each signal; the first of the V is the frame itself
    varied_descriptors: np.ndarray  # M×V×D
    appearances: np.ndarray  # M×4
    name: str = ""
    is_continuous: bool = True  # unrelated stills have no alarms to count
    pictures: dict[int, np.ndarray] = field(default_factory=dict)  # a few, by their number
    left_out: dict[str, list[int]] = field(default_factory=dict)  # frames' numbers, by cause

    def __len__(self) -> int:
        return len(self.descriptors)

    @property
    def hours(self) -> float:
        """Of continuous video."""
        return float(self.columns["elapsed"].sum()) / 3600 * self.is_continuous

    def reading(self, places: Places) -> Reading:
        return self.columns | places.locate(self.descriptors)

    def folds(self, count: int, first: int) -> np.ndarray:
        """Each frame's fold. A fold is one stretch, and they hold alike many distinct frames."""
        runs = np.searchsorted(self.distinct, np.arange(len(self)), side="right") - 1
        return np.asarray((runs.clip(0) * count // max(1, len(self.distinct)) + first) % count)

    def part(self, kept: np.ndarray) -> "Footage":
        still, numbers = kept[self.distinct], self.columns["number"][kept]
        return replace(
            self,
            columns={name: values[kept] for name, values in self.columns.items()},
            descriptors=self.descriptors[kept],
            distinct=(kept.cumsum() - 1)[self.distinct[still]],
            varied={name: values[still] for name, values in self.varied.items()},
            varied_descriptors=self.varied_descriptors[still],
            appearances=self.appearances[still],
            pictures={number: rgb for number, rgb in self.pictures.items() if number in numbers},
        )

    def without(self, unwanted: np.ndarray, cause: str) -> "Footage":
        if not unwanted.any():
            return self
        gone = self.columns["number"][unwanted].astype(int).tolist()
        return replace(self.part(~unwanted), left_out=self.left_out | {cause: gone})


def _follows(frame: FrameStatistics, last: FrameStatistics) -> bool:
    likeness = cv2.matchTemplate(frame.thumbnail, last.thumbnail, cv2.TM_CCOEFF_NORMED)
    return bool(likeness[0, 0] >= _CONTINUOUS)


def measure_footage(
    frames: Iterable[tuple[int, np.ndarray, float]],
    segmenter: Segmenter,
    meter: FrameMeter,
    settings: MonitorSettings,
    name: str = "",
    is_video: bool = False,
) -> Footage:
    """`frames` are each a number, an RGB picture, and the seconds since the one before."""
    rng, camera = np.random.default_rng(0), CameraHealth(is_video)
    descriptors, figures = array("f"), array("d")
    distinct: list[tuple[int, np.ndarray, list[list[float]], np.ndarray]] = []
    pictures: dict[int, np.ndarray] = {}
    last = last_kept = None
    count = changes = following = width = 0
    thinning = picture_gap = 1
    for (number, _, seconds), prediction in segmented(segmenter, frames, lambda item: item[1]):
        frame = meter(prediction)
        is_blank = frame.contrast < settings.min_contrast
        is_repeated = not is_blank and last is not None and frame.checksum == last.checksum
        has_fault = bool(camera.fault(frame, seconds, None, settings))
        figures.extend(
            (seconds, number, is_blank, is_repeated, has_fault, *frame.measured.values())
        )
        descriptors.frombytes(frame.descriptor.astype(np.float32).tobytes())
        following += last is not None and _follows(frame, last)
        last, count, width = frame, count + 1, len(frame.descriptor)
        if is_blank or (last_kept is not None and is_near_copy(frame.thumbnail, last_kept)):
            continue
        if changes % thinning == 0:
            varied = [frame, *(meter(segmenter(change(frame.picture, rng))) for change in VARIANTS)]
            rows = np.array([v.descriptor for v in varied])
            measured = [list(v.measured.values()) for v in varied]
            distinct.append((count - 1, rows, measured, frame.appearance))
            if len(distinct) > _MAX_DISTINCT:
                distinct, thinning = distinct[::2], 2 * thinning
        if changes % picture_gap == 0:
            pictures[number] = frame.picture.copy()
            if len(pictures) > _MAX_PICTURES:
                pictures, picture_gap = dict(list(pictures.items())[::2]), 2 * picture_gap
        last_kept, changes = frame.thumbnail, changes + 1
    names, shape = [signal.name for signal in SIGNALS], (len(distinct), 1 + len(VARIANTS))
    columns = np.reshape(figures, (count, len(_ABOUT_A_FRAME) + len(names))).T
    of_varied = np.reshape([entry[2] for entry in distinct], (*shape, len(names)))
    return Footage(
        dict(zip((*_ABOUT_A_FRAME, *names), columns, strict=True)),
        np.frombuffer(descriptors, np.float32).reshape(count, width),
        np.array([entry[0] for entry in distinct], int),
        dict(zip(names, np.moveaxis(of_varied, 2, 0), strict=True)),
        np.reshape([entry[1] for entry in distinct], (*shape, width)),
        np.reshape([entry[3] for entry in distinct], (len(distinct), 4)),
        name,
        2 * following >= count,
        pictures,
    )
