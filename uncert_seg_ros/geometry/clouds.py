"""Labelled points in the camera's optical frame."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.geometry.rays import Lens, rays
from uncert_seg_ros.geometry.settings import CloudSettings
from uncert_seg_ros.perception.decoding import spare_rows, stored_rows
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.scaling import Size, check_size, scale_nearest

CLOUD_NAMES = ("points", "obstacle_points")
POINT = np.dtype(
    {
        "names": ["x", "y", "z", "label", "confidence"],
        "formats": ["<f4", "<f4", "<f4", "u1", "u1"],
        "itemsize": 16,
    }
)
_METRES = {"16UC1": ("u2", 0.001), "mono16": ("u2", 0.001), "32FC1": ("f4", 1.0)}


def cloud_fields(points: np.ndarray) -> dict[str, Any]:
    """Those of a sensor_msgs/PointCloud2, less its header and data; `fields` are still dicts."""
    fields = [
        {"name": name, "offset": offset, "datatype": 7 if kind.kind == "f" else 2, "count": 1}
        for name, (kind, offset, *_) in (POINT.fields or {}).items()
    ]
    sizes = {"height": 1, "width": len(points), "point_step": POINT.itemsize}
    return sizes | {
        "row_step": points.nbytes,
        "fields": fields,
        "is_bigendian": False,
        "is_dense": True,
    }


def _metres(depth: Any, stride: int) -> np.ndarray:
    if depth.encoding not in _METRES:
        raise InputError(f"the depth is {depth.encoding}, and neither 16UC1 nor 32FC1")
    check_size(depth.height, depth.width)
    kind, unit = _METRES[depth.encoding]
    rows = stored_rows(depth, depth.height, depth.width * int(kind[1]), spare_rows(depth.height))
    stored = np.ascontiguousarray(rows[::stride]).view("<>"[bool(depth.is_bigendian)] + kind)
    metres = stored[:, ::stride].astype(np.float32) * np.float32(unit)
    if kind == "u2":
        metres[stored[:, ::stride] == 65535] = 0  # some cameras' mark for no return
    return metres


class Clouds:
    """Each method raises InputError, with the cause, where its messages do not fit together."""

    def __init__(
        self, settings: CloudSettings, class_names: Sequence[str], ignored: np.ndarray | None
    ) -> None:
        self.settings, self._ignored = settings, ignored
        self._strange = [name for name in settings.drivable_classes if name not in class_names]
        self._drivable = np.zeros(256, bool)
        self._drivable[: len(class_names)] = [n in settings.drivable_classes for n in class_names]

    def __call__(self, prediction: Prediction, info: Any, depth: Any) -> dict[str, np.ndarray]:
        """By CLOUD_NAMES. Without `depth`, the ground is taken to be flat."""
        if self._strange:
            raise InputError(f"drivable_classes has {', '.join(self._strange)}, and the model not")
        lens = Lens.of(info, self.settings.rectified)
        lens.check_shape(prediction.size, "the image")
        points = (
            self._on_ground(prediction, lens)
            if depth is None
            else self._at_depth(prediction, lens, depth)
        )
        obstacles = np.flatnonzero(~self._drivable.take(points["label"]))
        return {"points": points, "obstacle_points": points.view("V16").take(obstacles).view(POINT)}

    def _watched(self, size: Size) -> np.ndarray:
        return np.ones(size, bool) if self._ignored is None else ~scale_nearest(self._ignored, size)

    def _at_depth(self, prediction: Prediction, lens: Lens, depth: Any) -> np.ndarray:
        stride, size = self.settings.point_stride, (depth.height, depth.width)
        z = _metres(depth, stride)
        lens.check_shape(size, "the depth")
        rows, columns = (
            (2 * np.arange(0, new, stride) + 1) * old // (2 * new)
            for new, old in zip(size, prediction.coarse_labels.shape, strict=True)
        )
        labels, score = (
            plane.take(rows, 0).take(columns, 1)
            for plane in (prediction.coarse_labels, prediction.coarse_score)
        )
        sampled = replace(prediction, coarse_labels=labels, coarse_score=score, size=labels.shape)
        wanted = self._watched(size)[::stride, ::stride]
        return self._points(sampled, *rays(lens, size, (stride, stride)), z, wanted)

    def _on_ground(self, prediction: Prediction, lens: Lens) -> np.ndarray:
        """An obstacle is known to touch the ground only at its foot, so only that is marked."""
        settings, size = self.settings, prediction.coarse_labels.shape
        every = np.s_[:, :: settings.point_stride]  # a skipped row would be metres, far away
        labels, score = prediction.coarse_labels[every], prediction.coarse_score[every]
        sampled = replace(prediction, coarse_labels=labels, coarse_score=score, size=labels.shape)
        x, y = rays(lens, size, (1, settings.point_stride))
        fall = y * np.float32(np.cos(settings.camera_pitch)) + np.float32(
            np.sin(settings.camera_pitch)
        )
        z = np.float32(settings.camera_height) / np.maximum(fall, np.float32(1e-6))
        watched, ground = self._watched(size)[every], self._drivable.take(sampled.certain_labels)
        obstacle = watched & ~ground
        wanted = obstacle.copy()
        wanted[:-1] &= ~obstacle[1:]
        wanted[:: settings.point_stride] |= (watched & ground)[:: settings.point_stride]
        return self._points(sampled, x, y, z, wanted)

    def _points(
        self, sampled: Prediction, x: np.ndarray, y: np.ndarray, z: np.ndarray, wanted: np.ndarray
    ) -> np.ndarray:
        settings = self.settings
        kept = np.flatnonzero(
            wanted & (z > 0) & (z >= settings.min_range) & (z <= settings.max_range)
        )
        points, z = np.zeros(len(kept), POINT), z.take(kept)
        points["x"], points["y"], points["z"] = x.take(kept) * z, y.take(kept) * z, z
        points["label"] = sampled.certain_labels.take(kept)
        points["confidence"] = sampled.confidence.take(kept)
        return points
