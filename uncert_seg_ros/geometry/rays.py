"""The ray through each pixel, from a sensor_msgs/CameraInfo."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.perception.scaling import Size

_MODELS = {"plumb_bob": (4, 5), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
_SOLVED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-4)


@dataclass(frozen=True)
class Lens:
    size: Size  # of the part of the sensor that the pictures show
    matrix: tuple[float, ...]
    model: str
    distortion: tuple[float, ...]

    @classmethod
    def of(cls, info: Any, rectified: bool) -> "Lens":
        matrix, distortion, projection = (
            np.array(getattr(info, name if hasattr(info, name) else name.upper()), float)
            for name in "kdp"  # ROS 1 has capitals
        )
        if rectified:
            matrix, distortion = projection.reshape(3, 4)[:, :3].flatten(), np.zeros(0)
        if not (
            np.isfinite([*matrix, *distortion]).all()
            and min(matrix[0], matrix[4], info.height, info.width) > 0
        ):
            raise InputError("camera_info is uncalibrated: it has no focal length or no size")
        is_fisheye = info.distortion_model == "equidistant" and not rectified
        model = info.distortion_model if distortion.any() or is_fisheye else ""
        if model and len(distortion) not in _MODELS.get(model, ()):
            raise InputError(
                f"camera_info has {len(distortion)} coefficients of the model '{model}': "
                "use the rectified image"
            )
        roi = info.roi
        matrix[[2, 5]] -= roi.x_offset, roi.y_offset
        size = (roi.height or info.height, roi.width or info.width)
        return cls(size, tuple(matrix.tolist()), model, tuple(distortion.tolist()))

    def check_shape(self, size: Size, what: str) -> None:
        if abs(size[1] * self.size[0] / (size[0] * self.size[1]) - 1) > 0.02:
            raise InputError(
                f"{what} is {size[1]}x{size[0]}, which is not the shape of camera_info's "
                f"{self.size[1]}x{self.size[0]}: register the depth to this camera"
            )


@lru_cache(maxsize=4)
def rays(lens: Lens, size: Size, stride: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """x/z and y/z for `picture[::stride[0], ::stride[1]]` of a picture of any `size`."""
    rows, columns = (
        (np.arange(0, side, step) + 0.5) * whole / side - 0.5
        for side, step, whole in zip(size, stride, lens.size, strict=True)
    )
    pixels = np.dstack(np.meshgrid(columns, rows)).reshape(-1, 1, 2)
    matrix, distortion = np.reshape(lens.matrix, (3, 3)), np.array(lens.distortion)
    if lens.model == "equidistant":
        found = cv2.fisheye.undistortPoints(pixels, matrix, distortion)
    else:
        solve = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # one name in OpenCV 5
        found = solve(
            pixels, matrix, distortion if lens.model else None, R=None, P=None, criteria=_SOLVED
        )
    x, y = found.reshape(len(rows), len(columns), 2).transpose(2, 0, 1).astype(np.float32, "C")
    return x, y
