"""Measuring a drive for calibration, in one pass and little memory."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from uncert_seg_ros.odd.frame_statistics import FrameMeter, is_near_copy
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.synthetic.harmless import VARIANTS

_MAX_DISTINCT, _MAX_PICTURES = 3000, 8


@dataclass(frozen=True)
class Footage:
    """One drive. Of each run of near copies one frame is `distinct`, and has variants too."""

    elapsed: np.ndarray  # N
    descriptors: np.ndarray  # N×D
    fractions: np.ndarray  # N
    accuracies: np.ndarray  # N, as expected
    blobs: np.ndarray  # N, in the corridor; NaN without one
    numbers: np.ndarray  # N: each frame's place in the drive
    distinct: np.ndarray  # M indices
    variant_descriptors: np.ndarray  # M×V×D
    variant_fractions: np.ndarray  # M×V
    appearances: np.ndarray  # M×4
    name: str = ""
    pictures: dict[int, np.ndarray] = field(default_factory=dict)  # a few, by their number
    left_out: dict[str, list[int]] = field(default_factory=dict)  # frames' numbers, by cause

    def distinct_with_variants(self) -> tuple[np.ndarray, np.ndarray]:
        """M×(1+V)×D descriptors and M×(1+V) fractions."""
        descriptors = [self.descriptors[self.distinct, None], self.variant_descriptors]
        fractions = [self.fractions[self.distinct, None], self.variant_fractions]
        return np.concatenate(descriptors, axis=1), np.concatenate(fractions, axis=1)

    def without(self, unwanted: np.ndarray, cause: str) -> "Footage":
        if not unwanted.any():
            return self
        kept, gone = ~unwanted, self.numbers[unwanted].tolist()
        still = kept[self.distinct]
        return replace(
            self,
            **{name: getattr(self, name)[kept] for name in _OF_EACH_FRAME},
            **{name: getattr(self, name)[still] for name in _OF_EACH_DISTINCT},
            distinct=(kept.cumsum() - 1)[self.distinct[still]],
            pictures={n: rgb for n, rgb in self.pictures.items() if n not in set(gone)},
            left_out=self.left_out | {cause: sorted(self.left_out.get(cause, []) + gone)},
        )


_OF_EACH_FRAME = ("elapsed", "descriptors", "fractions", "accuracies", "blobs", "numbers")
_OF_EACH_DISTINCT = ("variant_descriptors", "variant_fractions", "appearances")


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
    distinct: list[tuple[int, np.ndarray, list[float], np.ndarray]] = []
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
        signals = frame.uncertain_fraction, frame.expected_accuracy, frame.corridor_blob
        figures.extend((seconds, *signals, number))
        count += 1
        if last_kept is not None and is_near_copy(frame.thumbnail, last_kept):
            continue
        if changes % thinning == 0:
            varied = [meter(segmenter(change(frame.picture, rng))) for change in VARIANTS]
            rows, fractions = (
                np.array([v.descriptor for v in varied]),
                [v.uncertain_fraction for v in varied],
            )
            distinct.append((count - 1, rows, fractions, frame.appearance))
            if len(distinct) > _MAX_DISTINCT:
                distinct, thinning = distinct[::2], 2 * thinning
        if changes % picture_gap == 0:
            pictures[number] = frame.picture.copy()
            if len(pictures) > _MAX_PICTURES:
                pictures, picture_gap = dict(list(pictures.items())[::2]), 2 * picture_gap
        last_kept, changes = frame.thumbnail, changes + 1
    elapsed, uncertain, accuracies, blobs, numbers = np.reshape(figures, (count, 5)).T
    shape = len(distinct), len(VARIANTS)
    return Footage(
        elapsed,
        np.frombuffer(descriptors, np.float32).reshape(count, width),
        uncertain,
        accuracies,
        blobs,
        numbers.astype(int),
        np.array([entry[0] for entry in distinct], int),
        np.reshape([entry[1] for entry in distinct], (*shape, width)),
        np.reshape([entry[2] for entry in distinct], shape),
        np.reshape([entry[3] for entry in distinct], (len(distinct), 4)),
        name,
        pictures,
        dict(left_out),
    )
