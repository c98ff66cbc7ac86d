"""Measuring a drive for calibration, in one pass and little memory."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from uncert_seg_ros.odd.frame_statistics import FrameMeter, is_near_copy
from uncert_seg_ros.odd.places import Places
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.signals.signal import Reading
from uncert_seg_ros.odd.signals.table import SIGNALS
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.synthetic.harmless import VARIANTS

_MAX_DISTINCT, _MAX_PICTURES = 3000, 8


@dataclass(frozen=True)
class Footage:
    """One drive. Of each run of near copies one frame is `distinct`, and has variants too."""

    columns: dict[str, np.ndarray]  # N of each signal, of `elapsed`, and of the frame's `number`
    descriptors: np.ndarray  # N×D
    distinct: np.ndarray  # M indices
    varied: dict[str, np.ndarray]  # M×V of each signal; the first of the V is the frame itself
    varied_descriptors: np.ndarray  # M×V×D
    appearances: np.ndarray  # M×4
    name: str = ""
    pictures: dict[int, np.ndarray] = field(default_factory=dict)  # a few, by their number
    left_out: dict[str, list[int]] = field(default_factory=dict)  # frames' numbers, by cause

    def __len__(self) -> int:
        return len(self.descriptors)

    def reading(self, places: Places) -> Reading:
        return self.columns | places.locate(self.descriptors)

    def without(self, unwanted: np.ndarray, cause: str) -> "Footage":
        if not unwanted.any():
            return self
        kept, gone = ~unwanted, self.columns["number"][unwanted].astype(int).tolist()
        still = kept[self.distinct]
        return Footage(
            {name: values[kept] for name, values in self.columns.items()},
            self.descriptors[kept],
            (kept.cumsum() - 1)[self.distinct[still]],
            {name: values[still] for name, values in self.varied.items()},
            self.varied_descriptors[still],
            self.appearances[still],
            self.name,
            {n: rgb for n, rgb in self.pictures.items() if n not in set(gone)},
            self.left_out | {cause: sorted(self.left_out.get(cause, []) + gone)},
        )


def measure_footage(
    frames: Iterable[tuple[int, np.ndarray, float]],
    segmenter: Segmenter,
    meter: FrameMeter,
    settings: MonitorSettings,
    name: str = "",
) -> Footage:
    """`frames` are each a number, an RGB picture, and the seconds since the one before."""
    rng, last_kept, last_checksum = np.random.default_rng(0), None, None
    descriptors, figures, left_out = array("f"), array("d"), defaultdict(list)
    distinct: list[tuple[int, np.ndarray, list[list[float]], np.ndarray]] = []
    pictures: dict[int, np.ndarray] = {}
    count = changes = width = 0
    thinning = picture_gap = 1
    for number, rgb, seconds in frames:
        frame = meter(segmenter(rgb))
        repeated, last_checksum, width = (
            frame.checksum == last_checksum,
            frame.checksum,
            len(frame.descriptor),
        )
        if frame.contrast < settings.min_contrast or repeated:
            left_out["repeated" if frame.contrast >= settings.min_contrast else "blank"].append(
                number
            )
            continue
        descriptors.frombytes(frame.descriptor.astype(np.float32).tobytes())
        figures.extend((seconds, number, *frame.measured.values()))
        count += 1
        if last_kept is not None and is_near_copy(frame.thumbnail, last_kept):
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
    columns = np.reshape(figures, (count, 2 + len(names))).T
    of_varied = np.reshape([entry[2] for entry in distinct], (*shape, len(names)))
    return Footage(
        dict(zip(("elapsed", "number", *names), columns, strict=True)),
        np.frombuffer(descriptors, np.float32).reshape(count, width),
        np.array([entry[0] for entry in distinct], int),
        dict(zip(names, np.moveaxis(of_varied, 2, 0), strict=True)),
        np.reshape([entry[1] for entry in distinct], (*shape, width)),
        np.reshape([entry[3] for entry in distinct], (len(distinct), 4)),
        name,
        pictures,
        dict(left_out),
    )
