"""Labelled points in the camera's optical frame."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.geometry.depth import Depth
from uncert_seg_ros.geometry.ground_view import GroundView
from uncert_seg_ros.geometry.lens import Lens, rays, same_pixels
from uncert_seg_ros.geometry.polar_grid import PolarGrid
from uncert_seg_ros.geometry.settings import CloudSettings
from uncert_seg_ros.geometry.sight import Sight
from uncert_seg_ros.geometry.sure_ground import check_classes
from uncert_seg_ros.perception.classes import UNCERTAIN_ID
from uncert_seg_ros.perception.prediction import Prediction, to_confidence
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


@lru_cache(maxsize=16)
def _polar_cells(grid: PolarGrid, lens: Lens, size: Size, stride: tuple[int, int]) -> np.ndarray:
    """The flat index on the grid of each of `rays(lens, size, stride)`; negative outside it."""
    x, y = rays(lens, size, stride)
    turn = np.reshape(grid.lens.to_rectified, (3, 3)).T @ np.reshape(lens.to_rectified, (3, 3))
    x, y, z = np.tensordot(turn, [x, y, np.ones_like(x)], 1)
    rows, columns = grid.cells_of(x / z, y / z)
    return np.asarray(rows * len(grid.bearings) + columns)


@lru_cache(maxsize=16)
def _level_metres(
    grid: PolarGrid | None, lens: Lens, size: Size, stride: tuple[int, int]
) -> np.ndarray:
    """Of each ray, for one metre of depth. Without a grid, the camera is taken to be level."""
    x, y = rays(lens, size, stride)
    if grid is None:
        return np.hypot(x, 1)
    return np.hypot(*np.tensordot(grid.to_level[:2], [x, y, np.ones_like(x)], 1)).astype(np.float32)


class Clouds:
    """A point is drivable where the map takes the ground for sure, and else an obstacle."""

    def __init__(
        self, settings: CloudSettings, class_names: Sequence[str], ignored: np.ndarray | None
    ) -> None:
        self.settings, self._class_names, self._ignored = settings, list(class_names), ignored

    def __call__(
        self, prediction: Prediction, sight: Sight, view: GroundView | None, in_odd: bool = True
    ) -> dict[str, np.ndarray]:
        """By CLOUD_NAMES. Unless `in_odd`, all is doubt. Raises InputError with the cause."""
        check_classes("drivable_classes", self.settings.drivable_classes, self._class_names)
        if sight.fault:
            raise InputError(sight.fault)
        if not in_odd:
            lowest = np.float32(min(prediction.info.score_range[0], prediction.info.gamma - 1))
            scores = np.broadcast_to(lowest, prediction.coarse_score.shape)
            prediction = replace(prediction, coarse_score=scores)
        if sight.depth is not None and sight.lens is not None:
            sight.lens.check_shape(prediction.size, "the image")
            points, is_ground = self._at_depth(prediction, sight.lens, sight.depth, view)
        elif view is not None:
            points, is_ground = self._on_ground(prediction, view, in_odd)
        else:
            raise InputError("the frame has neither depth nor a view of the ground")
        is_ground, whole = is_ground & in_odd, points.view("V16")
        parts = (whole.take(np.flatnonzero(kept)).view(POINT) for kept in (~is_ground, is_ground))
        return dict(zip(CLOUD_NAMES, (points, *parts), strict=True))

    def _at_depth(
        self, prediction: Prediction, lens: Lens, depth: Depth, view: GroundView | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """A point for each depth pixel, with the label of the image's pixel on the same ray."""
        step, size = self.settings.point_stride, prediction.coarse_labels.shape
        z, grid = depth.metres[::step, ::step], (depth.lens, depth.metres.shape, (step, step))
        places, scale = same_pixels(*grid, lens, size)
        level = z * _level_metres(view and view.camera.grid, *grid)
        wanted = np.isfinite(scale) & (z >= self.settings.min_range)
        wanted &= level <= self.settings.max_range
        if self._ignored is not None:
            wanted &= ~scale_nearest(self._ignored, size).take(places)
        if not len(kept := np.flatnonzero(wanted)):
            raise InputError(
                "no depth lies between min_range and max_range: "
                "it must be in millimetres if 16UC1, and in metres if 32FC1"
            )
        x, y = (axis.take(kept) for axis in rays(*grid))
        points = _points(prediction, places.take(kept), x, y, z.take(kept))
        if view is None:
            return points, np.zeros(len(kept), bool)
        cells = _polar_cells(view.camera.grid, *grid).take(kept)
        # A cell spans several pixels, and a thing's rim must not pass for the ground behind it.
        sure = ~cv2.dilate(view.doubted.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
        return points, (sure & view.sure).take(cells, mode="clip") & (cells >= 0)

    def _on_ground(
        self, prediction: Prediction, view: GroundView, in_odd: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """An obstacle is known to touch the ground only at its foot, so only that is marked."""
        settings, camera, size = self.settings, view.camera, prediction.coarse_labels.shape
        step = settings.point_stride  # a skipped row would be metres, far away
        grid = camera.grid.lens, size, (1, step)
        (x, y), cells = rays(*grid), _polar_cells(camera.grid, *grid)
        watched = camera.watched.cells.take(cells, mode="clip") & (cells >= 0)
        ground = watched & view.sure.take(cells, mode="clip") & in_odd
        wanted = watched & ~ground
        wanted[:-1] &= ~wanted[1:]
        wanted[::step] |= ground[::step]
        rows, columns = np.nonzero(wanted)
        x, y = x[rows, columns], y[rows, columns]
        ahead, left, up = camera.grid.to_level @ [x, y, np.ones_like(x)]
        lean = camera.lean.take(cells[rows, columns] % len(camera.lean))
        z = camera.height / np.maximum(lean * np.hypot(ahead, left) - up, 1e-6)
        kept = (z >= settings.min_range) & (z * np.hypot(ahead, left) <= camera.reach)
        places = (rows * size[1] + columns * step)[kept]
        return _points(prediction, places, x[kept], y[kept], z[kept]), ground[rows, columns][kept]


def _points(
    prediction: Prediction, places: np.ndarray, x: np.ndarray, y: np.ndarray, z: np.ndarray
) -> np.ndarray:
    """On the rays x/z and y/z, with what the network says at the flat indices `places`."""
    info, score = prediction.info, prediction.coarse_score.take(places)
    points = np.zeros(len(places), POINT)
    points["x"], points["y"], points["z"] = x * z, y * z, z
    doubt = (score < np.float32(info.gamma)).view(np.uint8) * np.uint8(UNCERTAIN_ID)
    points["label"] = np.maximum(prediction.coarse_labels.take(places), doubt)
    points["confidence"] = to_confidence(score, info.gamma, info.score_range)
    return points
