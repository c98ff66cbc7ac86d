"""The ground's height: slopes and drops along the street, and kerbs at its sides."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from uncert_seg_ros.synthetic.street_scene import KERB

_SIDE, _END = 150.0, 1000.0


@dataclass(frozen=True)
class Terrain:
    profile: tuple[tuple[float, float], ...] = ((0.0, 0.0),)  # z and height; level past its ends
    kerb: float = 0.0  # the pavement's height over the road

    def height(self, x: float | np.ndarray, z: float | np.ndarray) -> np.ndarray:
        along, heights = np.transpose(self.profile)
        return np.asarray(np.interp(z, along, heights) + self.kerb * (np.abs(x) >= KERB))

    def polygons(self) -> Iterator[np.ndarray]:
        """Corners of (x, y, z), in an order in which no polygon hides a later one."""
        knots = [(-_SIDE, self.profile[0][1]), *self.profile, (_END, self.profile[-1][1])]
        edge, top = KERB + 1e-3, self.kerb  # so that the kerb's face counts as pavement
        strips = [((-_SIDE, 0.0), (_SIDE, 0.0))]
        for side in (-1, 1) if top else ():
            strips += [((side * edge, 0.0), (side * edge, top))]
            strips += [((side * edge, top), (side * _SIDE, top))]
        for (near, near_y), (far, far_y) in reversed(list(pairwise(knots))):
            for (x0, y0), (x1, y1) in strips:
                yield np.array(
                    [
                        (x0, y0 + near_y, near),
                        (x1, y1 + near_y, near),
                        (x1, y1 + far_y, far),
                        (x0, y0 + far_y, far),
                    ]
                )
