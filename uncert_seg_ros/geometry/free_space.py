"""For each bearing, the range at which the ground stops being surely drivable."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.geometry.depth import misfit, registered_depth
from uncert_seg_ros.geometry.lens import Lens
from uncert_seg_ros.geometry.polar_view import PolarView, pinhole, polar_view
from uncert_seg_ros.geometry.settings import STREET_PEOPLE, CloudSettings, FreeSpaceSettings
from uncert_seg_ros.perception.model_file import ModelInfo
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.support.errors import InputError

DEFAULT_DRIVABLE_CHANCE = 0.8
LOOMING = 1.5  # a thing looms if it hides the ground from the lower edge to this times as far
_RANGE_MIN = 0.01  # Nav2 passes over anything nearer, so it is nearer than any ground


def ground_chance(
    prediction: Prediction, classes: tuple[str, ...], max_unknown_chance: float
) -> np.ndarray:
    """The chance of drivable ground on the model's grid, and 0 where an unknown thing may be.

    Smoothing keeps single noisy cells from ending a lane. `unknown` is not smoothed, so that a
    small thing of which the model is sure still does.
    """
    chance = cv2.GaussianBlur(prediction.grid_chance_of(*classes), (3, 3), 0)
    unknown = prediction.grid_unknown
    return chance if unknown is None else chance * (unknown <= max_unknown_chance)


@dataclass(frozen=True, eq=False)
class FreeSpace:
    """Each array has one value a bearing. Ranges are level metres from the camera."""

    view: PolarView = field(repr=False)
    ranges: np.ndarray  # where the sure ground ends; 0 if nothing was measured
    nearest: np.ndarray  # where the view begins; infinite if nothing was measured
    blocked: np.ndarray  # something ends the ground, not max_range or the picture's edge
    cut_off: np.ndarray  # it reaches under the lower edge, so it may be nearer than it seems
    looming: np.ndarray
    ground_behind: np.ndarray  # sure ground shows again beyond what blocks it
    max_range: float
    ground_ranges: np.ndarray = field(repr=False)  # on the polar grid
    person_distance: float = math.inf

    def scan_fields(self) -> dict[str, Any]:
        """A sensor_msgs/LaserScan's, less its header. Free is +inf and unseen NaN (REP 117)."""
        unblocked = np.where(self.ranges >= self.max_range, np.inf, np.nan)
        ranges = np.where(self.blocked, np.maximum(self.ranges, _RANGE_MIN), unblocked)
        return {
            "angle_min": float(self.view.bearings[0]),
            "angle_max": float(self.view.bearings[-1]),
            "angle_increment": self.view.step,
            "time_increment": 0.0,
            "scan_time": 0.0,
            "range_min": _RANGE_MIN,
            "range_max": self.max_range,
            "ranges": ranges.astype(np.float32),
            "intensities": np.zeros(0, np.float32),
        }

    def blanked(self) -> "FreeSpace":
        """With no ground sure, so that its scan clears nothing in a costmap."""
        seen = self.nearest < self.max_range
        ranges = np.where(seen, self.nearest, 0.0)
        ranges = np.where(self.blocked, np.minimum(ranges, self.ranges), ranges)
        return replace(self, ranges=ranges, blocked=seen, cut_off=seen)

    def in_picture(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """N×2 shares of the picture for points on the ground. Those out of view are dropped."""
        columns, inside = self.view.column(x, y)
        ranges = np.hypot(x, y)
        inside &= ranges >= 0.95 * self.nearest[columns]
        return self._places(columns[inside], ranges[inside])

    @cached_property
    def outline(self) -> np.ndarray:
        """The far edge from right to left, as N×2 shares of the picture."""
        columns = np.flatnonzero(self.ranges)
        return self._places(columns, self.ranges[columns])

    def _places(self, columns: np.ndarray, ranges: np.ndarray) -> np.ndarray:
        reached = np.maximum.accumulate(self.ground_ranges[:, columns], axis=0)
        rows = (reached < np.minimum(ranges, reached[-1])).sum(axis=0)
        return np.asarray(self.view.places[rows, columns].clip(0, 1))


def _drop_specks(
    view: PolarView, doubted: np.ndarray, watched: np.ndarray, ranges: np.ndarray, size: float
) -> None:
    """Clears each patch that would be under `size` metres wide and high if it stood upright."""
    _, patches, boxes, _ = cv2.connectedComponentsWithStats(
        doubted.view(np.uint8), ltype=cv2.CV_16U
    )
    for patch, (left, foot, width, rows, _) in enumerate(boxes[1:].tolist(), 1):
        box = np.s_[foot : foot + rows, left : left + width]
        around = watched[max(0, foot - 1) : foot + rows + 1, max(0, left - 1) : left + width + 1]
        if around.sum() < (rows + 2) * (width + 2):  # more of it may be out of view
            continue
        height = view.slopes[foot] - view.slopes[foot + rows]
        if 0 < max(height, width * view.step) * ranges[foot, left + width // 2] < size:
            doubted[box] &= patches[box] != patch


def _scan(
    view: PolarView,
    doubted: np.ndarray,
    watched: np.ndarray,
    ranges: np.ndarray,
    max_range: float,
    is_flat: bool,
) -> FreeSpace:
    """Goes out along each bearing to its first doubted cell. An unmeasured cell's range is 0."""
    rows, columns = np.arange(len(ranges))[:, None], np.arange(ranges.shape[1])
    measured = ranges > 0
    first, foot = measured.argmax(axis=0), doubted.argmax(axis=0)
    start, blocked = ranges[first, columns], doubted[foot, columns]
    cut_off, before = blocked & (foot <= first), rows < np.where(blocked, foot, len(ranges))
    reach = np.where(cut_off, start, (ranges * before).max(axis=0))
    if is_flat:  # the edge lies between the last free row and the next
        beyond = np.where(blocked, ranges[foot, columns], reach)
        reach = np.where(blocked, 2 * reach * beyond / np.maximum(reach + beyond, 1e-6), reach)
    else:  # a lorry's tail is nearer than the end of the road under it
        things = doubted & measured & ((view.slopes >= 0)[:, None] | (rows == foot))
        reach = np.minimum(reach, np.where(things, ranges, np.inf).min(axis=0))
        if (unmeasured := blocked & (reach == 0)).any():  # as near as anything beside its foot
            beside = np.where(measured, ranges, np.inf).min(axis=1)
            beside = np.minimum.accumulate(beside[::-1])[::-1][foot]
            reach = np.where(unmeasured & (beside < np.inf), beside, reach)
            cut_off |= unmeasured & (foot == watched.argmax(axis=0))
    top = (doubted | ~watched | before).argmin(axis=0)  # 0 if no ground shows behind it
    return FreeSpace(
        view,
        ranges=np.minimum(reach, max_range, dtype=float),
        nearest=np.where(start > 0, start, np.inf),
        blocked=blocked & (reach > 0) & (reach < max_range),
        cut_off=cut_off,
        looming=cut_off & ((top == 0) | (view.slopes[top] * LOOMING <= view.slopes[foot])),
        ground_behind=blocked & (top > 0),
        max_range=max_range,
        ground_ranges=ranges,
    )


def _calibrated_chance(
    clouds: CloudSettings, settings: FreeSpaceSettings, info: ModelInfo
) -> float:
    bound = (info.calibration or {}).get("miss_rate")
    if bound is None:
        return DEFAULT_DRIVABLE_CHANCE
    if (
        set(bound["drivable_classes"]) != set(clouds.drivable_classes)
        or bound["max_unknown_chance"] < settings.max_unknown_chance
    ):
        names = ", ".join(bound["drivable_classes"])
        raise InputError(
            f"the model's miss rate holds for drivable_classes {names}"
            f" and max_unknown_chance up to {bound['max_unknown_chance']}: run calibrate "
            "--miss-rate with the present parameters, or set min_drivable_chance"
        )
    return float(bound["min_drivable_chance"])


class FreeSpaceFinder:
    """Pixels of `ignored` neither end the free space nor start it."""

    def __init__(
        self,
        clouds: CloudSettings,
        settings: FreeSpaceSettings,
        model_info: ModelInfo,
        ignored: np.ndarray | None = None,
    ) -> None:
        self._clouds, self._settings, self._info = clouds, settings, model_info
        self._ignored = None if ignored is None else ignored.astype(np.uint8)
        self._watched: tuple[PolarView, np.ndarray, np.ndarray, np.ndarray] | None = None

    def lacks(self, camera_info: Any, depth: Any) -> str:
        """What must be given before the ground can be measured."""
        if camera_info is None and depth is not None:
            return "there is no camera_info, which depth needs"
        if camera_info is None and not self._settings.camera_fov:
            return "there is no camera_info: publish it, or set camera_fov"
        if depth is None and not self._clouds.camera_height:
            return "there is no depth: publish it, or set camera_height"
        return ""

    def __call__(self, prediction: Prediction, camera_info: Any, depth: Any) -> FreeSpace:
        """Raises InputError, with the cause, where the settings and messages do not fit."""
        if lack := self.lacks(camera_info, depth):
            raise InputError(lack)
        clouds, settings = self._clouds, self._settings
        drivable, people = self._classes()
        least = settings.min_drivable_chance or _calibrated_chance(clouds, settings, self._info)
        view = self._view(prediction, camera_info, depth)
        watched, ranges, range_per_depth = self._cells(view)
        if depth is not None:
            height, width = prediction.coarse_labels.shape
            size = height // 3 + 1, width // 4 + 1
            metres = registered_depth(depth, camera_info, size, (1, 1), clouds.rectified)
            ranges = cv2.patchNaNs(view.sample(metres, cv2.INTER_NEAREST), 0) * range_per_depth

        chance = ground_chance(prediction, drivable, settings.max_unknown_chance)
        doubted = watched & ~(view.sample(chance) >= least)
        _drop_specks(view, doubted, watched, ranges, settings.min_obstacle_size)
        free = _scan(view, doubted, watched, ranges, clouds.max_range, is_flat=depth is None)
        chance = prediction.grid_chance_of(*people)
        if chance.max() > 0.5 and (feet := watched & (view.sample(chance) > 0.5)).any():
            there = np.flatnonzero(feet.any(axis=0))
            metres = ranges[:, there]
            each = np.where(feet[:, there] & (metres > 0), metres, np.inf).min(axis=0)
            # Where depth misses a person, they are no nearer than the end of the ground.
            each = np.where(each < np.inf, each, free.ranges[there])
            return replace(free, person_distance=float(each.min()))
        return free

    def _classes(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        known, people = self._info.class_names, self._settings.people_classes
        if people == STREET_PEOPLE:  # the default must not stop a model with other classes
            people = tuple(name for name in people if name in known)
        named = {"drivable_classes": self._clouds.drivable_classes, "people_classes": people}
        for parameter, names in named.items():
            if strange := [name for name in names if name not in known]:
                raise InputError(
                    f"{parameter} names '{strange[0]}', which the model lacks; "
                    f"its classes are {', '.join(known)}"
                )
        return self._clouds.drivable_classes, people

    def _view(self, prediction: Prediction, camera_info: Any, depth: Any) -> PolarView:
        if camera_info is None:
            lens = pinhole(self._settings.camera_fov, prediction.size)
        else:
            lens = Lens.of(camera_info, self._clouds.rectified)
            lens.check_shape(prediction.size, "the image")
            if doubt := misfit(camera_info, depth):
                raise InputError(doubt)
        size = prediction.coarse_labels.shape
        view = polar_view(lens, size, self._clouds.camera_pitch, depth is not None)
        if view is None:
            raise InputError(
                "the camera sees no ground: camera_pitch is positive when it looks down"
            )
        return view

    def _cells(self, view: PolarView) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which cells count; their ranges on flat ground, and for 1 m of depth; 0 for others."""
        cached = self._watched
        if cached is None or cached[0] is not view:
            watched = view.visible.copy()
            if self._ignored is not None:
                watched &= view.sample(self._ignored, cv2.INTER_NEAREST) == 0
            flat = self._clouds.camera_height / np.maximum(view.slopes, 1e-6)[:, None] * watched
            per_depth = view.range_per_depth * watched
            cached = self._watched = view, watched, flat.astype(np.float32), per_depth
        return cached[1:]
