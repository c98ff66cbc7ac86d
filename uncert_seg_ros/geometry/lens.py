"""The ray through each pixel, from a sensor_msgs/CameraInfo."""

import math
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.perception.scaling import Size
from uncert_seg_ros.support.errors import InputError

_COEFFICIENTS = {"plumb_bob": 14, "rational_polynomial": 14, "equidistant": 4}  # at most
_FISHEYES = ("equidistant", "fisheye", "kannala_brandt")  # drivers' names for one model
_SOLVED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-7)
_ANGLES = np.linspace(0, np.radians(85), 2000)  # from the axis; x/z means little further out
_MAX_PIXELS_OFF = 0.5
_MAX_OFF_CENTRE = 0.12  # of the width; rows are often cropped, so the height says nothing
_UNTURNED = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)


def frame_of(message: Any) -> str:
    return str(message.header.frame_id).lstrip("/") if hasattr(message, "header") else ""


def _doubt(size: Size, roi: tuple[int, ...], across: float, down: float) -> str:
    top, left, height, width = roi
    if top + height > size[0] or left + width > size[1]:
        return (
            f"camera_info's roi reaches outside its {size[1]}x{size[0]}: give the size and the "
            "principal point of the whole sensor, or leave roi at zero"
        )
    if abs(across / size[1] - 0.5) > _MAX_OFF_CENTRE:
        return (
            f"camera_info's principal point, ({across:g}, {down:g}), is far from the middle of "
            f"its {size[1]}x{size[0]}: the points are wrong if it is for another size"
        )
    return ""


@dataclass(frozen=True)
class Lens:
    size: Size  # of the part of the sensor that the pictures show
    matrix: tuple[float, ...]
    model: str
    distortion: tuple[float, ...]
    to_rectified: tuple[float, ...] = _UNTURNED  # the rotation of its rays
    binning: tuple[int, int] = (1, 1)  # down and across
    frame: str = field(default="", compare=False)
    doubt: str = field(default="", compare=False)  # what looks wrong, though it could be right

    @classmethod
    def pinhole(cls, fov: float, size: Size) -> "Lens":
        """An ideal lens with a horizontal field of view of `fov` radians."""
        height, width = size
        focal = width / 2 / math.tan(fov / 2)
        return cls(size, (focal, 0, (width - 1) / 2, 0, focal, (height - 1) / 2, 0, 0, 1), "", ())

    @classmethod
    def of(cls, info: Any, rectified: bool) -> "Lens":
        numbers = (
            np.asarray(getattr(info, name if hasattr(info, name) else name.upper(), ()), float)
            for name in "kdrp"  # ROS 1 has capitals
        )
        roi = info.roi
        return cls._of(
            tuple(part.tobytes() for part in numbers),
            info.distortion_model,
            (info.height, info.width),
            (roi.y_offset, roi.x_offset, roi.height, roi.width),
            (getattr(info, "binning_y", 1) or 1, getattr(info, "binning_x", 1) or 1),
            frame_of(info),
            rectified,
        )

    @classmethod
    @lru_cache(maxsize=32)  # it comes again with every frame
    def _of(
        cls,
        numbers: tuple[bytes, ...],
        model: str,
        size: Size,
        roi: tuple[int, ...],
        binning: tuple[int, int],
        frame: str,
        rectified: bool,
    ) -> "Lens":
        matrix, distortion, rotation, projection = (np.frombuffer(x).copy() for x in numbers)
        model = "equidistant" if model in _FISHEYES else model
        if rectified:
            if projection.any():  # some drivers fill in only K
                matrix = projection.reshape(3, 4)[:, :3].flatten()
            model, distortion, rotation = "", np.zeros(0), np.zeros(0)
        if not (
            np.isfinite([*matrix, *distortion, *rotation]).all()
            and min(matrix[0], matrix[4], *size) > 0
        ):
            raise InputError("camera_info is uncalibrated: it has no focal length or no size")
        used = np.trim_zeros(distortion, "b")  # drivers pad to five or eight, whatever the model
        if len(used) > (most := _COEFFICIENTS.get(model, 0)):
            raise InputError(
                f"camera_info has {len(distortion)} coefficients of the model '{model}': "
                "use the rectified image, and set rectified"
            )
        if not len(used) and model != "equidistant":
            model, most = "", 0
        top, left, height, width = roi
        doubt = _doubt(size, roi, matrix[2], matrix[5])
        matrix[[2, 5]] -= left, top
        return cls(
            (height or size[0], width or size[1]),
            tuple(matrix.tolist()),
            model,
            (*used.tolist(), *[0.0] * (most - len(used))),
            tuple(rotation.tolist()) if rotation.any() else _UNTURNED,
            binning,
            frame,
            doubt,
        )

    def matrix_at(self, size: Size) -> np.ndarray:
        """The camera matrix of the picture after it is scaled to `size`."""
        down, across = size[0] / self.size[0], size[1] / self.size[1]
        scaling = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])
        return scaling @ np.reshape(self.matrix, (3, 3))

    def check_shape(self, size: Size, what: str) -> None:
        stretch = size[1] * self.size[0] / (size[0] * self.size[1])
        if min(abs(stretch - 1), abs(stretch * self.binning[1] / self.binning[0] - 1)) > 0.02:
            raise InputError(
                f"{what} is {size[1]}x{size[0]}, which is not the shape of camera_info's "
                f"{self.size[1]}x{self.size[0]}: "
                + ("register the depth to this camera" if "depth" in what else "use this camera's")
            )

    def _distorted(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where rays meet the image plane at a focal length of 1."""
        if not self.model:
            return x, y
        if self.model == "equidistant":
            radius = np.maximum(np.hypot(x, y), 1e-9)
            angle = np.arctan(radius)
            scale = angle * np.polyval([*self.distortion[::-1], 1], angle**2) / radius
            return x * scale, y * scale
        points, still = np.stack([x.ravel(), y.ravel(), np.ones(x.size)], axis=1), np.zeros(3)
        parts = [  # OpenCV also returns a Jacobian, of 400 bytes a point
            cv2.projectPoints(part, still, still, np.eye(3), np.array(self.distortion))[0]
            for part in np.array_split(points, 1 + len(points) // 10_000)
        ]
        found = np.concatenate(parts).reshape(*x.shape, 2)
        return found[..., 0], found[..., 1]

    @cached_property
    def _profile(self) -> tuple[np.ndarray, np.ndarray]:
        """Angles from the axis and their radii, as far out as the polynomial still rises."""
        radii = self._distorted(np.tan(_ANGLES), np.zeros_like(_ANGLES))[0]
        rising = 1 + np.logical_and.accumulate(np.diff(radii) > 0).sum()
        return _ANGLES[:rising], radii[:rising]

    def project(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Columns and rows of the rays x/z, y/z. NaN where the lens model has folded back."""
        is_sound = np.hypot(x, y) <= np.tan(self._profile[0][-1])
        x, y = self._distorted(np.where(is_sound, x, 0.0), np.where(is_sound, y, 0.0))
        fx, _, cx, _, fy, cy = self.matrix[:6]
        return np.where(is_sound, fx * x + cx, np.nan), np.where(is_sound, fy * y + cy, np.nan)

    def unproject(self, columns: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """x/z and y/z. NaN where no ray in front of the camera projects back onto the pixel."""
        fx, _, cx, _, fy, cy = self.matrix[:6]
        x, y = (columns - cx) / fx, (rows - cy) / fy
        if self.model == "equidistant":
            (angles, radii), radius = self._profile, np.maximum(np.hypot(x, y), 1e-9)
            scale = np.tan(np.interp(radius, radii, angles, right=np.nan)) / radius
            x, y = x * scale, y * scale
        elif self.model:
            solve = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # one name in OpenCV 5
            points, distortion = np.dstack([x, y]).reshape(-1, 1, 2), np.array(self.distortion)
            found = solve(points, np.eye(3), distortion, R=None, P=None, criteria=_SOLVED)
            x, y = (axis.reshape(x.shape) for axis in found.reshape(-1, 2).T)
        back = self.project(x, y)
        returns = np.hypot(back[0] - columns, back[1] - rows) <= _MAX_PIXELS_OFF
        return np.where(returns, x, np.nan), np.where(returns, y, np.nan)


@lru_cache(maxsize=32)  # a few for each camera
def rays(lens: Lens, size: Size, stride: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """x/z and y/z, or NaN, for `picture[::stride[0], ::stride[1]]` of a picture of any `size`."""
    rows, columns = (
        (np.arange(0, side, step) + 0.5) * whole / side - 0.5
        for side, step, whole in zip(size, stride, lens.size, strict=True)
    )
    x, y = lens.unproject(*np.meshgrid(columns, rows))
    return x.astype(np.float32), y.astype(np.float32)


@lru_cache(maxsize=32)
def same_pixels(
    lens: Lens, size: Size, stride: tuple[int, int], other: Lens, other_size: Size
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `rays(lens, size, stride)`, its pixel in another picture from the same place.

    Returns flat indices, and our z as a multiple of the other's. That is NaN outside its view.
    """
    x, y = rays(lens, size, stride)
    turn = np.reshape(other.to_rectified, (3, 3)).T @ np.reshape(lens.to_rectified, (3, 3))
    x, y, z = np.tensordot(turn, [x, y, np.ones_like(x)], 1)
    z = np.where(z > 0, z, np.nan)
    (height, width), (columns, rows) = other_size, other.project(x / z, y / z)
    # A pixel's centre can lie exactly on a border of the other's, where rounding must not decide.
    rows = np.floor((rows + 0.501) * height / other.size[0])
    columns = np.floor((columns + 0.501) * width / other.size[1])
    is_seen = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    places = np.where(is_seen, rows * width + columns, 0).astype(np.intp)
    return places, np.where(is_seen, 1 / z, np.nan).astype(np.float32)
