"""Labelled points in the camera's optical frame."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from uncert_seg_ros.geometry.depth import in_metres, stored_depth
from uncert_seg_ros.geometry.lens import Lens, rays, same_pixels
from uncert_seg_ros.geometry.settings import CloudSettings
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.scaling import Size, scale_nearest
from uncert_seg_ros.support.errors import InputError

CLOUD_NAMES = ("points", "obstacle_points", "drivable_points")
POINT = np.dtype(
    {
        "names": ["x", "y", "z", "label", "confidence"],
        "formats": ["<f4", "<f4", "<f4", "u1", "u1"],
        "itemsize": 16,
    }
)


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


class Clouds:
    """Each method raises InputError, with the cause, where its messages do not fit together."""

    def __init__(
        self, settings: CloudSettings, class_names: Sequence[str], ignored: np.ndarray | None
    ) -> None:
        self.settings, self._ignored = settings, ignored
        self._class_names = class_names
        self._strange = [name for name in settings.drivable_classes if name not in class_names]
        self._drivable = np.zeros(256, bool)
        self._drivable[: len(class_names)] = [n in settings.drivable_classes for n in class_names]

    def __call__(
        self, prediction: Prediction, info: Any, depth: Any, in_odd: bool = True
    ) -> dict[str, np.ndarray]:
        """By CLOUD_NAMES. Without `depth`, the ground is flat. Unless `in_odd`, all is doubt."""
        if self._strange:
            raise InputError(
                f"drivable_classes names '{self._strange[0]}', which the model lacks; "
                f"its classes are {', '.join(self._class_names)}"
            )
        if not in_odd:
            lowest = np.float32(min(prediction.info.score_range[0], prediction.info.gamma - 1))
            scores = np.broadcast_to(lowest, prediction.coarse_score.shape)
            prediction = replace(prediction, coarse_score=scores)
        lens = Lens.of(info, self.settings.rectified)
        lens.check_shape(prediction.size, "the image")
        points = (
            self._on_ground(prediction, lens)
            if depth is None
            else self._at_depth(prediction, lens, Lens.of(info, rectified=True), depth)
        )
        is_ground, whole = self._drivable.take(points["label"]), points.view("V16")
        parts = (whole.take(np.flatnonzero(kept)).view(POINT) for kept in (~is_ground, is_ground))
        return dict(zip(CLOUD_NAMES, (points, *parts), strict=True))

    def _watched(self, size: Size) -> np.ndarray:
        return np.ones(size, bool) if self._ignored is None else ~scale_nearest(self._ignored, size)

    def _at_depth(
        self, prediction: Prediction, lens: Lens, depth_lens: Lens, depth: Any
    ) -> np.ndarray:
        """A point for each depth pixel, with the label of the image's pixel on the same ray."""
        stored, step = stored_depth(depth), self.settings.point_stride
        depth_lens.check_shape(stored.shape, "the depth")
        z, grid = in_metres(stored[::step, ::step]), (depth_lens, stored.shape, (step, step))
        places, scale = same_pixels(*grid, lens, size := prediction.coarse_labels.shape)
        labels, score = prediction.coarse_labels.take(places), prediction.coarse_score.take(places)
        sampled = replace(prediction, coarse_labels=labels, coarse_score=score, size=labels.shape)
        wanted = np.isfinite(scale)
        if self._ignored is not None:
            wanted &= self._watched(size).take(places)
        points = self._points(sampled, *rays(*grid), z, wanted)
        if not len(points):
            raise InputError(
                "no depth lies between min_range and max_range: "
                "it must be in millimetres if 16UC1, and in metres if 32FC1"
            )
        return points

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
        watched = self._watched(size)[every] & np.isfinite(x)
        ground = self._drivable.take(sampled.certain_labels)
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
