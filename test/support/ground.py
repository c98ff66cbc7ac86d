"""Perfect predictions of boxes on the ground, by casting a ray through each cell, and a robot that
drives among them. None of the product's geometry is used, but for the lens's rays.
"""

import cmath
import math
from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace

import cv2
import numpy as np
from messages import camera_info

from uncert_seg_ros import Prediction
from uncert_seg_ros.driving.footprint import Motion
from uncert_seg_ros.driving.limiter import SpeedLimiter
from uncert_seg_ros.driving.settings import DrivingSettings
from uncert_seg_ros.geometry.depth import Depth
from uncert_seg_ros.geometry.lens import Lens, rays
from uncert_seg_ros.geometry.mount import Mount
from uncert_seg_ros.geometry.pose import Pose
from uncert_seg_ros.geometry.settings import CloudSettings, FreeSpaceSettings
from uncert_seg_ros.geometry.sight import Sight
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.perception.model_file import ModelInfo

SIZE, GRID, FOCAL = (288, 512), (72, 128), 300.0
SKY, ROAD, PERSON, SIDEWALK, UNKNOWN = range(5)
CLASSES = ["sky", "road", "pedestrian", "sidewalk"]
INFO = ModelInfo(CLASSES, [(0, 0, 0)] * 4, 288, 32, "cosine", 0.5, (0, 1))
WHOLE = SimpleNamespace(x_offset=0, y_offset=0, height=0, width=0, do_rectify=False)
INSIDE = OddStatus("in_odd", "")
_GRAIN = cv2.resize(np.random.default_rng(0).uniform(40, 200, (128, 128)).astype("f4"), (512, 512))


@dataclass
class Box:
    """An upright face across the x axis. With a `length`, it is a mark that lies on the ground."""

    ahead: float
    left: float = 0.0
    width: float = 0.6
    top: float = 0.4
    bottom: float = 0.0
    kind: int = UNKNOWN
    length: float = 0.0


def prediction_of(kinds, sure=1.0, picture=None):
    chances = np.float32([(kinds == kind) * sure for kind in range(5)])
    labels = np.where(kinds == UNKNOWN, ROAD, kinds).astype(np.uint8).repeat(4, 0).repeat(4, 1)
    picture = np.zeros((*labels.shape, 3), np.uint8) if picture is None else picture
    scores = np.zeros(labels.shape, np.float32)
    return Prediction(picture, labels, scores, None, INFO, labels.shape, chances)


@dataclass
class Camera:
    height: float = 1.0
    pitch: float = 0.0
    lens: tuple = ()
    hill: float = 0.0  # the ground's slope
    place: complex = 0j
    heading: float = 0.0
    drop: tuple = (math.inf, 0.0)  # from which x on the ground is lower, and by how much

    @cached_property
    def info(self):
        return SimpleNamespace(roi=WHOLE, **camera_info(SIZE, FOCAL, *self.lens))

    def cast(self, boxes, size):
        """What each ray meets, its depth, and the coordinates of the texture there."""
        x, y = rays(Lens.of(self.info, False), size, (1, 1))
        cos, sin = math.cos(self.pitch), math.sin(self.pitch)
        level, down = (cos - y * sin - 1j * x) * cmath.exp(1j * self.heading), sin + y * cos
        fall = np.maximum(down + self.hill * level.real, 1e-9)
        depth = self.height / fall
        depth += self.drop[1] / fall * (self.place.real + level.real * depth > self.drop[0])
        kinds, spots = np.where(depth < 1e4, ROAD, SKY), self.place + level * depth
        for box in boxes:
            if box.length:
                on = (abs(spots.imag - box.left) < box.width / 2) & (kinds == ROAD)
                kinds[on & (box.ahead < spots.real) & (spots.real < box.ahead + box.length)] = (
                    box.kind
                )
                continue
            z = (box.ahead - self.place.real) / level.real
            up = self.height - (down + self.hill * level.real) * z
            aside = self.place.imag + level.imag * z - box.left
            hit = (z > 0) & (z < depth) & (abs(aside) < box.width / 2)
            hit &= (up < box.top) & (up >= box.bottom)
            depth[hit], kinds[hit], spots[hit] = z[hit], box.kind, (3 * (up + 1j * aside))[hit]
        return kinds, np.where(depth < 1e4, depth, np.nan), spots

    def sees(self, *boxes, sure=1.0, textured=False):
        picture = None
        if textured:
            spots = np.nan_to_num(self.cast(boxes, SIZE)[2] * 20)
            places = np.float32(np.dstack([spots.real, spots.imag]) % 512)
            grey = cv2.remap(_GRAIN, places, None, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
            picture = cv2.cvtColor(grey.astype(np.uint8), cv2.COLOR_GRAY2RGB)
        return prediction_of(self.cast(boxes, GRID)[0], sure, picture)

    def metres(self, *boxes):
        return self.cast(boxes, (144, 256))[1].astype(np.float32)

    def sight(self, time=100.0, metres=None, mount=None):
        depth = None if metres is None else Depth(metres, Lens.of(self.info, True))
        return Sight(time, time, 0.0, Lens.of(self.info, False), mount, depth)

    def limiter(self, ignored=None, info=INFO, **settings):
        # A chance of one half puts the edge of the free space exactly at a box's foot.
        mounting = {"camera_height": self.height, "camera_pitch": self.pitch}
        settings = mounting | {"min_drivable_chance": 0.5, "max_speed": 5.0} | settings
        groups = (x.pick(settings) for x in (CloudSettings, FreeSpaceSettings, DrivingSettings))
        return SpeedLimiter(*groups, info, ignored)

    def ground(self, *boxes, seen=None, metres=None, **settings):
        """After one frame."""
        limiter = self.limiter(**settings)
        ground = limiter.observe(seen or self.sees(*boxes), self.sight(metres=metres), INSIDE)
        assert ground, limiter.lack
        return ground


def cell_at(ground, x, y):
    """Of the published map."""
    grid = ground.grid_fields()
    column, row = ((np.array([x, y]) - grid["origin"][:2]) // grid["resolution"]).astype(int)
    return grid["data"][row * grid["width"] + column]


class Robot:
    """It moves as it is told, whatever its limit, among boxes that are placed from its start."""

    def __init__(self, camera=None, fps=10, odometry=True, depth=False, offset=None, **settings):
        """With `offset`, the camera's place on the robot comes as from /tf_static."""
        self.camera, self.offset = camera or Camera(), offset
        self.limiter, self.step = self.camera.limiter(**settings), 1 / fps
        self.odometry, self.depth, self.textured = odometry, depth, False
        self.time, self.place, self.heading, self.pitch = 100.0, 0j, 0.0, 0.0
        self.report = lambda pose: pose  # the odometry's faults
        self.measure = lambda metres: metres  # the depth camera's

    def drive(self, *boxes, speed=0.0, turn=0.0, frames=5, command=None, status=INSIDE):
        """A complex `speed` has a part to the left."""
        for _ in range(frames):
            self.time += self.step
            self.place += speed * self.step * cmath.exp(1j * (self.heading + turn * self.step / 2))
            self.heading += turn * self.step
            if self.odometry:
                where = self.place.real, self.place.imag, self.heading, self.pitch
                self.limiter.move(self.report(Pose(self.time, self.time, *where)))
            if command:
                self.limiter.command(Motion(*command), self.time)
            self._look(boxes, status)
        return self.limiter.limit(status, self.time)

    def _look(self, boxes, status):
        camera, offset, mount = self.camera, self.offset or 0j, None
        if self.offset is not None:
            mount = Mount.looking(
                camera.height, camera.pitch, offset.real, offset.imag, camera.heading
            )
        camera = replace(
            camera,
            place=self.place + offset * cmath.exp(1j * self.heading),
            heading=self.heading + camera.heading,
            pitch=camera.pitch + self.pitch,
        )
        metres = self.measure(camera.metres(*boxes)) if self.depth else None
        seen = camera.sees(*boxes, textured=self.textured)
        self.ground = self.limiter.observe(seen, camera.sight(self.time, metres, mount), status)

    def obey(self, *boxes, speed, frames, **more):
        """It brakes as its settings promise. Returns its last speed."""
        most = speed
        for _ in range(frames):
            limit = self.drive(*boxes, speed=speed, frames=1, **more).speed_limit
            speed = max(speed - self.limiter.settings.braking * self.step, min(most, limit))
        return speed
