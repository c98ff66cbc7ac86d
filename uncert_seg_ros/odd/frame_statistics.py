"""The few numbers of a Prediction that the monitor needs."""

import hashlib
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from uncert_seg_ros.odd.appearance import appearance, black_bars
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.signals.featureless import contrast
from uncert_seg_ros.odd.signals.signal import View
from uncert_seg_ros.odd.signals.table import SIGNALS
from uncert_seg_ros.perception.image_files import open_image
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.scaling import Size, scale_nearest
from uncert_seg_ros.support.errors import InputError


@dataclass(frozen=True)
class FrameStatistics:
    descriptor: np.ndarray
    measured: dict[str, float]  # by each signal's name
    checksum: int
    thumbnail: np.ndarray
    picture: np.ndarray  # as the network saw it

    @cached_property
    def contrast(self) -> float:
        return contrast(self.thumbnail)

    @cached_property
    def appearance(self) -> np.ndarray:
        return appearance(self.picture)

    @property
    def uncertain_fraction(self) -> float:
        return self.measured["uncertain_fraction"]


def thumbnail(rgb: np.ndarray) -> np.ndarray:
    """32×18 grey levels, each a mean, so that sensor noise all but vanishes."""
    sampled = cv2.cvtColor(cv2.resize(rgb, (128, 72)), cv2.COLOR_RGB2GRAY)
    return cv2.resize(sampled, (32, 18), interpolation=cv2.INTER_AREA).astype(np.float32)


def is_near_copy(thumbnails: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Within three grey levels on average, with the darker exposed like the brighter."""
    levels, level = thumbnails.mean(axis=(-2, -1), keepdims=True) + 1, other.mean() + 1
    gaps = np.abs(thumbnails / levels - other / level) * np.maximum(levels, level)
    return np.asarray(gaps.mean(axis=(-2, -1)) <= 3)


def read_ignore_mask(path: str) -> np.ndarray | None:
    if not path:
        return None
    with open_image(Path(path).expanduser()) as image:
        rgba = np.asarray(image.convert("RGBA"))
    # Half of the peak suits masks of 0 and 1, and the soft edges of a brush or a JPEG.
    strength = rgba[..., :3].max(axis=2) * (rgba[..., 3] / 255)
    ignored = strength > strength.max() / 2
    if not 0 < ignored.mean() < 0.95:
        raise InputError(f"{path} must be white where pixels are ignored, and black elsewhere")
    return np.asarray(ignored)


class FrameMeter:
    def __init__(self, settings: MonitorSettings, ignored: np.ndarray | None) -> None:
        self.ignored, self._corners = ignored, settings.corridor_corners()
        self._size: Size | None = None

    @property
    def mask_sha256(self) -> str | None:
        return None if self.ignored is None else hashlib.sha256(self.ignored.tobytes()).hexdigest()

    def _fit_to(self, size: Size) -> None:
        self._size = size
        self._watched = np.ones(size, np.uint8)
        if self.ignored is not None:
            self._watched[scale_nearest(self.ignored, size)] = 0
        self._corridor = np.zeros(size, np.uint8)
        if self._corners is not None:
            corners = np.round(self._corners * size[::-1] - 0.5).astype(np.int32)
            cv2.fillPoly(self._corridor, [corners], (1,))
            self._corridor &= self._watched

    def __call__(self, prediction: Prediction) -> FrameStatistics:
        height, width = prediction.coarse_labels.shape
        if (height, width) != self._size:
            self._fit_to((height, width))
        info, watched = prediction.info, self._watched
        # A model with an accuracy map was taught to doubt what is blank, and bars are no scene.
        if info.accuracy_map and any(bars := black_bars(prediction.coarse_image)):
            inside = np.s_[bars[0] : height - bars[0], bars[1] : width - bars[1]]
            watched = np.zeros_like(watched)
            watched[inside] = self._watched[inside]
        uncertain = prediction.coarse_uncertain.view(np.uint8) & watched
        picture = prediction.coarse_image
        view = View(prediction, thumbnail(picture), watched, uncertain, self._corridor)
        measured = {signal.name: signal.measure(view) for signal in SIGNALS}
        checksum = zlib.crc32(picture.data)
        return FrameStatistics(prediction.descriptor, measured, checksum, view.thumbnail, picture)
