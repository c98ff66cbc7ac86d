"""From a prediction, and what is known of the camera, to what the frame says of the ground."""

import cmath
import math
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.geometry.camera import Camera, Watched
from uncert_seg_ros.geometry.depth import Depth
from uncert_seg_ros.geometry.flat_marks import FlatMarks
from uncert_seg_ros.geometry.ground_motion import Picture
from uncert_seg_ros.geometry.ground_view import GroundView, view_of
from uncert_seg_ros.geometry.lens import Lens
from uncert_seg_ros.geometry.mount import Mount
from uncert_seg_ros.geometry.parallax import Parallax
from uncert_seg_ros.geometry.polar_grid import PolarGrid, polar_grid, shares_of
from uncert_seg_ros.geometry.pose import Placement
from uncert_seg_ros.geometry.relief import Relief, near_ground, relief_of
from uncert_seg_ros.geometry.settings import CloudSettings, FreeSpaceSettings
from uncert_seg_ros.geometry.sight import Sight
from uncert_seg_ros.geometry.sure_ground import (
    Why,
    check_classes,
    ground_chance,
    least_chance,
    people_of,
    why_by_label,
)
from uncert_seg_ros.perception.model_file import ModelInfo
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.scaling import Size
from uncert_seg_ros.support.errors import InputError

MAX_REACH = 50.0  # metres
_SMALL_THING, _RESOLVED = 0.3, 4  # metres, which must span this many pixels of the network's input
_UNDER_HORIZON = 8  # pixels; nearer to it, one pixel changes a range by over an eighth
_HEIGHT_DIFFERS, _PITCH_DIFFERS = 0.1, math.radians(1)  # a share, and radians
_LOWEST = 0.02  # metres over the ground
_NO_WAY = np.zeros(0, complex)


@lru_cache(maxsize=8)
def _depth_cells(grid: PolarGrid, lens: Lens, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's pixel in the depth, and its range for 1 m of depth, which is 0 out of view."""
    turn = np.reshape(lens.to_rectified, (3, 3)).T @ np.reshape(grid.lens.to_rectified, (3, 3))
    optical = grid.optical_rays @ turn.T
    shares = np.nan_to_num(shares_of(optical, lens), nan=-1)
    inside = ((shares >= 0) & (shares < 1)).all(axis=2)
    pixels = (shares.clip(0, 1) * size[::-1]).astype(np.int16)
    return pixels, (inside / np.maximum(optical[..., 2], 1e-3)).astype(np.float32)


class GroundFinder:
    """Pixels of `ignored` neither end the ground nor start it."""

    def __init__(
        self,
        clouds: CloudSettings,
        settings: FreeSpaceSettings,
        model_info: ModelInfo,
        ignored: np.ndarray | None = None,
        rear_camera: bool = False,
    ) -> None:
        self.clouds, self.settings, self._info = clouds, settings, model_info
        self._ignored = None if ignored is None else ignored.astype(np.uint8)
        self._yaw = math.pi * rear_camera
        self._watched: tuple[object, Watched] | None = None
        self._marks = FlatMarks(Parallax())
        self.measured_height = math.nan  # by depth
        self.notes: dict[str, str] = {}

    def __call__(
        self,
        prediction: Prediction,
        sight: Sight,
        robot: Placement | None = None,
        tilt: tuple[float, float] = (0.0, 0.0),
        way: np.ndarray = _NO_WAY,
    ) -> GroundView:
        """Raises InputError, with the cause, where the settings and messages do not fit.

        `robot` is its place by odometry, and `tilt` its pitch and roll against the ground.
        Marks are tried for flatness if they touch `way`, a polygon in the robot's frame.
        """
        clouds, settings, self.notes = self.clouds, self.settings, {}
        if sight.fault:
            raise InputError(sight.fault)
        lens, mount = self._lens(prediction, sight), self._mount(sight)
        check_classes("drivable_classes", clouds.drivable_classes, list(self._info.class_names))
        people, depth = people_of(settings, self._info), sight.depth
        grid = polar_grid(lens, prediction.coarse_labels.shape, *mount.angles[:2], bool(depth))
        watched = self._watched_cells(grid, depth)
        chance = ground_chance(prediction, clouds.drivable_classes, settings.max_unknown_chance)
        chance = grid.sample(chance)
        sure = watched.cells & (chance >= least_chance(clouds, settings, self._info))

        aside = grid.directions * cmath.exp(1j * mount.yaw)
        lean = (aside * complex(*tilt)).real + self._pitch_correction(mount) * grid.directions.real
        relief = None
        if depth is not None:
            mount, relief = self._measure(depth, prediction, grid, mount, watched, sure, lean)
        camera = Camera(grid, mount, watched, lean, self._reach(grid, mount, watched, depth))

        labels = grid.sample(prediction.coarse_labels, cv2.INTER_NEAREST)
        kinds = cv2.LUT(
            labels, why_by_label(clouds.drivable_classes + people, tuple(self._info.class_names))
        )
        flags = np.uint8(Why.PERSON) * (prediction.grid_chance_of(*people) > 0.5)
        if (unknown := prediction.grid_unknown) is not None:
            flags[(unknown > settings.max_unknown_chance) & (flags == 0)] = Why.UNKNOWN_THING
        flags = grid.sample(flags, cv2.INTER_NEAREST) * watched.cells
        cv2.copyTo(flags, flags, kinds)

        picture = Picture(prediction.coarse_image, camera, sure, sight.arrival)
        smallest = settings.min_obstacle_size
        doubt = self._marks(picture, robot, chance, kinds, relief, way, smallest)
        return view_of(camera, doubt, chance, kinds, labels, relief)

    @property
    def parallax(self) -> Parallax:
        return self._marks.parallax

    def snapshot(self) -> dict[str, Any]:
        height = None if math.isnan(self.measured_height) else self.measured_height
        return {"height": height, "pitches": list(self.parallax.pitches)}

    def restore(self, state: dict[str, Any]) -> None:
        self.measured_height = float(state["height"] or math.nan)
        self._marks = FlatMarks(Parallax(map(float, state["pitches"])))

    def _lens(self, prediction: Prediction, sight: Sight) -> Lens:
        if sight.lens is None:
            if not self.settings.camera_fov:
                raise InputError("there is no camera_info: publish it, or set camera_fov")
            return Lens.pinhole(self.settings.camera_fov, prediction.size)
        sight.lens.check_shape(prediction.size, "the image")
        if doubt := sight.lens.doubt or (sight.depth and sight.depth.doubt):
            raise InputError(doubt)
        return sight.lens

    def _mount(self, sight: Sight) -> Mount:
        """The settings win over /tf_static. Its height is 0 where only depth can tell it."""
        height, pitch, known = self.clouds.camera_height, self.clouds.camera_pitch, sight.mount
        if known is None:
            if not height and sight.depth is None:
                raise InputError(
                    f"the camera's place is unknown: publish /tf_static from "
                    f"{self.clouds.base_frame} to the image's frame, or set camera_height"
                )
            return Mount.looking(height, pitch, yaw=self._yaw)
        if not height and known.height < _LOWEST and sight.depth is None:
            raise InputError(
                f"/tf_static puts the camera {known.height:.2f} m over {self.clouds.base_frame}, "
                "which cannot be on the ground: publish base_footprint, or set camera_height"
            )
        doubts = []
        if height and abs(known.height / height - 1) > _HEIGHT_DIFFERS:
            doubts.append(
                f"camera_height {height:g} is used, but /tf_static has {known.height:.2f}"
            )
        if pitch and abs(known.pitch - pitch) > _PITCH_DIFFERS:
            doubts.append(f"camera_pitch {pitch:g} is used, but /tf_static has {known.pitch:.3f}")
        if abs(roll := known.angles[0]) > math.pi / 4:
            doubts.append(
                f"by /tf_static the camera is {'upside down' if abs(roll) > 2.4 else 'on its side'}"
                ", and the model needs upright pictures: turn them in the camera's driver"
            )
        if doubts:
            self.notes["mount"] = "; ".join(doubts)
        if not (height or pitch) and known.height >= _LOWEST:
            return known
        return known.changed(
            height or known.height * (known.height >= _LOWEST), pitch or known.pitch
        )

    def _pitch_correction(self, mount: Mount) -> float:
        """The pictures may bring things nearer, and never move them away."""
        error = self.parallax.pitch - mount.pitch
        if not abs(error) > _PITCH_DIFFERS:
            return 0.0
        self.notes["pitch"] = (
            f"by the road in the pictures the camera looks down by {self.parallax.pitch:.3f} rad, "
            f"not {mount.pitch:.3f}: correct camera_pitch or /tf_static"
        )
        return max(error, 0.0)

    def _watched_cells(self, grid: PolarGrid, depth: Depth | None) -> Watched:
        key = grid, depth and (depth.lens, depth.metres.shape)
        if self._watched is None or self._watched[0] != key:
            cells = grid.visible()
            if self._ignored is not None:
                cells &= grid.sample(self._ignored, cv2.INTER_NEAREST) == 0
            if depth is not None:
                cells &= _depth_cells(grid, depth.lens, depth.metres.shape)[1] > 0
            self._watched = key, Watched(cells)
        return self._watched[1]

    def _measure(
        self,
        depth: Depth,
        prediction: Prediction,
        grid: PolarGrid,
        mount: Mount,
        watched: Watched,
        sure: np.ndarray,
        lean: np.ndarray,
    ) -> tuple[Mount, Relief]:
        pixels, per_depth = _depth_cells(grid, depth.lens, depth.metres.shape)
        metres = cv2.patchNaNs(cv2.remap(depth.metres, pixels, None, cv2.INTER_NEAREST), 0)
        ranges = metres * per_depth * watched.cells
        slopes = np.tan(grid.dips, dtype=np.float32)[:, None]
        slopes = slopes + (1 + slopes**2) * lean.astype(np.float32)
        near = near_ground(ranges, slopes, grid.bearings, sure)
        if (found := near.height) > 0:
            # Slowly, so that ground beyond a drop is not taken for the robot's own.
            known = self.measured_height if self.measured_height > 0 else found
            self.measured_height = known * float(np.clip(found / known, 0.998, 1.002))
        if not mount.height:
            if math.isnan(self.measured_height):
                raise InputError("the depth shows no drivable ground: set camera_height")
            mount = mount.changed(self.measured_height, mount.pitch)
        elif abs(self.measured_height / mount.height - 1) > 2 * _HEIGHT_DIFFERS:
            self.notes["depth"] = (
                f"by the depth the camera is {self.measured_height:.2f} m over the ground, not "
                f"{mount.height:.2f}: check the depth's unit, and the camera's height and pitch"
            )
        green = grid.sample(prediction.coarse_image, cv2.INTER_NEAREST)[..., 1]
        headroom = self.clouds.robot_height or mount.height
        relief = relief_of(
            ranges, slopes, grid.bearings, watched.cells, sure, green, mount.height, headroom, near
        )
        return mount, relief

    def _reach(self, grid: PolarGrid, mount: Mount, watched: Watched, depth: Depth | None) -> float:
        resolved = _SMALL_THING / _RESOLVED
        if depth is None:
            resolved = min(resolved, mount.height / _UNDER_HORIZON)
        reach = min(self.clouds.max_range, resolved / grid.pixel, MAX_REACH)
        lowest = watched.first.min()
        if lowest == len(grid.dips) or mount.height >= reach * math.tan(grid.dips[lowest]):
            raise InputError(
                f"from {mount.height:g} m high, with a pitch of {mount.pitch:.2f} rad, the camera "
                f"sees no ground within {reach:.0f} m: check camera_height, which is in metres, "
                "camera_pitch, which is positive downwards, max_range and ignore_mask"
            )
        if reach < 0.9 * self.clouds.max_range:
            self.notes["range"] = (
                f"the ground is used up to {reach:.0f} m, not max_range: "
                "farther away, this camera cannot resolve a small obstacle"
            )
        return reach
