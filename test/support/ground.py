"""Perfect predictions of boxes on flat ground, by casting a ray through each cell."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from messages import camera_info, depth_image

from uncert_seg_ros import Prediction
from uncert_seg_ros.geometry.free_space import FreeSpaceFinder
from uncert_seg_ros.geometry.lens import Lens, rays
from uncert_seg_ros.geometry.settings import CloudSettings, FreeSpaceSettings
from uncert_seg_ros.perception.model_file import ModelInfo

SIZE, FOCAL = (288, 512), 300.0
SKY, ROAD, PERSON, UNKNOWN = range(4)
INFO = ModelInfo(["sky", "road", "pedestrian"], [(0, 0, 0)] * 3, 288, 32, "cosine", 0.5, (0, 1))
WHOLE = SimpleNamespace(x_offset=0, y_offset=0, height=0, width=0, do_rectify=False)


@dataclass
class Box:
    ahead: float
    left: float = 0.0
    width: float = 0.6
    top: float = 0.4
    bottom: float = 0.0
    kind: int = UNKNOWN


def prediction_of(kinds, sure=1.0):
    chances = np.float32([(kinds == kind) * sure for kind in range(4)])
    labels = np.zeros((4 * len(kinds), 4 * kinds.shape[1]), np.uint8)
    return Prediction(None, labels, labels.astype(np.float32), None, INFO, labels.shape, chances)


@dataclass
class Camera:
    height: float = 1.0
    pitch: float = 0.0
    lens: tuple = ()
    hill: float = 0.0  # the ground's slope

    @property
    def info(self):
        return SimpleNamespace(roi=WHOLE, **camera_info(SIZE, FOCAL, *self.lens))

    def cast(self, boxes, size):
        x, y = rays(Lens.of(self.info, False), size, (1, 1))
        cos, sin = np.cos(self.pitch), np.sin(self.pitch)
        ahead, down = cos - y * sin, sin + y * cos
        fall = down + self.hill * ahead
        depth = np.where(fall > 0, self.height / np.maximum(fall, 1e-9), np.inf)
        kinds = np.where(fall > 0, ROAD, SKY)
        for box in boxes:
            z = box.ahead / ahead
            up = self.height + (-down - self.hill * ahead) * z
            hit = (z > 0) & (z < depth) & (abs(-x * z - box.left) < box.width / 2)
            hit &= (up < box.top) & (up >= box.bottom)
            depth[hit], kinds[hit] = z[hit], box.kind
        return kinds, depth

    def sees(self, *boxes, sure=1.0):
        return prediction_of(self.cast(boxes, (72, 128))[0], sure)

    def depth(self, *boxes):
        return depth_image(self.cast(boxes, SIZE)[1])

    def finder(self, ignored=None, info=INFO, **settings):
        # A chance of one half puts the edge of the free space exactly at a box's foot.
        mounting = {"camera_height": self.height, "camera_pitch": self.pitch}
        settings = mounting | {"min_drivable_chance": 0.5} | settings
        clouds, free = CloudSettings.pick(settings), FreeSpaceSettings.pick(settings)
        return FreeSpaceFinder(clouds, free, info, ignored)

    def free_space(self, *boxes):
        return self.finder()(self.sees(*boxes), self.info, None)
