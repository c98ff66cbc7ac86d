"""Patches of doubt on the polar grid, with their size on the ground."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from uncert_seg_ros.geometry.camera import Camera

_RIM = 3  # cells of the ground around a patch that its box holds
_WIDEST = 4.0  # metres
_MOST = 40  # patches, from the nearest on


@dataclass(frozen=True, eq=False)
class Patch:
    box: tuple[slice, slice]  # of the polar grid
    foot: complex  # the middle of its near edge, in the camera's frame
    width: float
    length: float  # in metres, if it lies flat
    height: float  # if it stands upright
    is_whole: bool  # none of it can be out of view
    names: np.ndarray
    name: int

    @cached_property
    def cells(self) -> np.ndarray:
        """In its box."""
        return np.asarray(self.names[self.box] == self.name)

    @property
    def size(self) -> float:
        return max(self.width, self.height)

    @property
    def far_end(self) -> complex:
        return self.foot * (1 + self.length / abs(self.foot))

    def touches(self, cells: np.ndarray) -> bool:
        return bool((cells[self.box] & self.cells).any())


def _boxes(cells: np.ndarray, names: np.ndarray) -> dict[int, Sequence[int]]:
    """Of each component, by its outline. OpenCV's own statistics take five times as long."""
    outlines, tree = cv2.findContours(cells, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    outer = (outlines[index] for index in np.flatnonzero(tree[0, :, 3] < 0).tolist())
    return {names.item(*outline[0, 0, ::-1]): cv2.boundingRect(outline) for outline in outer}


def patches_of(camera: Camera, cells: np.ndarray) -> Iterator[Patch]:
    """Those that begin within reach, end under the horizon, and are not very wide."""
    grid, watched = camera.grid, camera.watched.cells
    horizon = max(1, int(np.searchsorted(-grid.dips, -2 * grid.row_step)))
    if not cells[:horizon].any():
        return
    cells = cells[:horizon].view(np.uint8)
    names = cv2.connectedComponents(cells, ltype=cv2.CV_16U)[1]
    for name, (left, foot, columns, rows) in sorted(_boxes(cells, names).items())[:_MOST]:
        if foot + rows >= horizon:
            continue
        middle = left + columns // 2
        near, far = (math.tan(grid.dips[row] + camera.lean[middle]) for row in (foot, foot + rows))
        if far <= 0 or near * camera.reach < camera.height:
            continue
        distance = camera.height / near
        if (width := columns * grid.step * distance) > _WIDEST:
            continue
        around = watched[max(0, foot - 1) : foot + rows + 1, max(0, left - 1) : left + columns + 1]
        yield Patch(
            np.s_[
                max(0, foot - _RIM) : min(foot + rows + _RIM, horizon),
                max(0, left - _RIM) : left + columns + _RIM,
            ],
            distance * complex(grid.directions[middle]),
            width,
            camera.height / far - distance,
            (near - far) * distance,
            np.count_nonzero(around) == (rows + 2) * (columns + 2),
            names,
            name,
        )
