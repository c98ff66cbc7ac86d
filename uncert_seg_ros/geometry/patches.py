"""Patches of doubt that sure ground surrounds. Only these can be specks or flat marks."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from uncert_seg_ros.geometry.ground_view import Camera

_RIM = 3  # cells of the ground around a patch that its box holds
_WIDEST = 4.0  # metres
_MOST = 40  # patches, from the nearest on


@dataclass(frozen=True, eq=False)
class Patch:
    box: tuple[slice, slice]  # of the polar grid
    cells: np.ndarray  # in that box
    foot: complex  # its middle, in the camera's frame
    width: float
    height: float  # in metres, if it stood upright
    is_whole: bool  # none of it can be out of view

    @property
    def size(self) -> float:
        return max(self.width, self.height)

    def distance_from(self, way: np.ndarray) -> float:
        """Sideways, and a little for its range, so that of two in the way the nearer is first."""
        beside = max(0.0, float(np.abs(way - self.foot).min()) - self.width / 2)
        return beside + 0.05 * abs(self.foot)


def patches_of(camera: Camera, doubted: np.ndarray) -> Iterator[Patch]:
    grid, watched = camera.grid, camera.watched
    _, names, boxes, _ = cv2.connectedComponentsWithStats(doubted.view(np.uint8), ltype=cv2.CV_16U)
    for name, (left, foot, columns, rows, _) in enumerate(boxes[1 : _MOST + 1].tolist(), 1):
        if foot + rows >= len(grid.dips):
            continue
        middle = left + columns // 2
        near, far = np.tan(grid.dips[[foot, foot + rows]] + camera.lean[middle]).tolist()
        if far <= 0 or near * camera.reach < camera.height:
            continue
        distance = camera.height / near
        if (width := columns * grid.step * distance) > _WIDEST:
            continue
        around = watched[max(0, foot - 1) : foot + rows + 1, max(0, left - 1) : left + columns + 1]
        box = np.s_[
            max(0, foot - _RIM) : foot + rows + _RIM, max(0, left - _RIM) : left + columns + _RIM
        ]
        yield Patch(
            box,
            names[box] == name,
            distance * complex(grid.directions[middle]),
            width,
            (near - far) * distance,
            np.count_nonzero(around) == (rows + 2) * (columns + 2),
        )
