"""A pinhole camera driving down the rendered street: RGB, labels and depth."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from uncert_seg_ros.perception.classes import STREET_CLASSES, UNCERTAIN_ID
from uncert_seg_ros.perception.scaling import Size
from uncert_seg_ros.synthetic.street_scene import (
    BLOCK_LENGTH,
    FRONTAGE,
    KERB,
    Face,
    block_faces,
)

CAMERA_HEIGHT = 1.5
SKY_DEPTH = 1000.0
_NEAR = 0.8
_BLOCKS_IN_VIEW = 9
CLASS_IDS = {name: index for index, name in enumerate(STREET_CLASSES)} | {"unknown": UNCERTAIN_ID}
_SUBPIXEL_BITS = 3

# Class, colour and roughness of the sky, then of the ground's strips from the centre outwards.
BACKDROP = [
    ("sky", (160, 192, 230), 0.16),
    ("road", (215, 215, 205), 0.15),
    ("road", (98, 98, 102), 0.16),
    ("sidewalk", (180, 178, 172), 0.15),
    ("sidewalk", (150, 142, 132), 0.25),
    ("vegetation", (82, 112, 56), 0.5),
]
STRIP_EDGES = np.array([0.08, KERB, KERB + 0.2, FRONTAGE], np.float32)
PAINT, ASPHALT = 1, 2


@dataclass(frozen=True)
class RenderedFrame:
    rgb: np.ndarray
    labels: np.ndarray
    depth: np.ndarray  # metres along the optical axis; SKY_DEPTH in the sky


@dataclass(frozen=True)
class Camera:
    size: Size
    travelled: float
    sway: float  # metres to the right of the road's centre
    curvature: float  # positive to the right

    @property
    def focal(self) -> float:
        return 1.1 * self.size[0]

    @property
    def centre(self) -> tuple[float, float]:
        return (self.size[1] - 1) / 2, 0.5 * self.size[0] - 0.25

    def road_centre(self, depth: np.ndarray) -> np.ndarray:
        return self.curvature * depth**2 / 2 - self.sway


@lru_cache(maxsize=1)
def _noise_tile() -> np.ndarray:
    """Seamless 1/f noise, the grain of every surface."""
    frequencies = np.hypot(*np.meshgrid(np.fft.fftfreq(256), np.fft.fftfreq(256))) + 0.01
    white = np.random.default_rng(0).normal(size=(256, 256))
    tile = np.fft.ifft2(np.fft.fft2(white) / frequencies).real
    return (0.4 * (tile - tile.mean()) / tile.std()).astype(np.float32)


def grain(across: np.ndarray, along: np.ndarray) -> np.ndarray:
    x, y = (np.asarray(v - 256 * np.floor(v / 256), np.float32) for v in (across, along))
    return cv2.remap(_noise_tile(), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def _faces_in_view(seed: int, travelled: float, more: Sequence[Sequence[Face]]) -> list[Face]:
    first = int(travelled // BLOCK_LENGTH)
    objects = [o for b in range(first, first + _BLOCKS_IN_VIEW) for o in block_faces(seed, b)]
    objects += map(tuple, more)
    objects.sort(key=lambda faces: (faces[0].layer, -faces[0].corners[0, 2]))
    return [face for faces in objects for face in faces]


def _draw_faces(surfaces: np.ndarray, faces: list[Face], camera: Camera) -> np.ndarray:
    """Paint each face's index. Returns (slope, offset) of inverse depth against ray x."""
    starts = np.cumsum([0, *(len(face.corners) for face in faces)])
    x, y, z = np.concatenate([face.corners for face in faces]).T
    visible = np.maximum.reduceat(z, starts[:-1]) > camera.travelled + _NEAR
    depth = np.maximum(z - camera.travelled, _NEAR)
    ray_x = (x + camera.road_centre(depth)) / depth
    points = np.stack([ray_x, (CAMERA_HEIGHT - y) / depth], axis=1) * camera.focal + camera.centre
    points = np.round(points * 2**_SUBPIXEL_BITS).astype(np.int32)
    for index in np.flatnonzero(visible):
        corners = points[starts[index] : starts[index + 1]]
        cv2.fillConvexPoly(surfaces, corners, (float(len(BACKDROP) + index),), 8, _SUBPIXEL_BITS)
    first, second = starts[:-1], starts[:-1] + 1
    run = ray_x[second] - ray_x[first]
    slope = (1 / depth[second] - 1 / depth[first]) / np.where(np.abs(run) < 1e-6, np.inf, run)
    return np.stack([slope, 1 / depth[first] - slope * ray_x[first]], axis=1)


def render_street(seed: int, travelled: float, size: Size = (360, 640)) -> RenderedFrame:
    """The clear-weather view after `travelled` metres of the street that `seed` lays out."""
    curvature = 0.007 * np.sin(travelled / 70 + seed) * np.sin(travelled / 190)
    camera = Camera(size, travelled, float(0.7 * np.sin(travelled / 45 + seed)), float(curvature))
    return render_view(seed, camera)


def render_view(seed: int, camera: Camera, more: Sequence[Sequence[Face]] = ()) -> RenderedFrame:
    """`more` are objects that stand in the street besides its own, each as its faces."""
    size, travelled = camera.size, camera.travelled
    ray_x = (np.arange(size[1], dtype=np.float32)[None] - camera.centre[0]) / camera.focal
    ray_y = (np.arange(size[0], dtype=np.float32)[:, None] - camera.centre[1]) / camera.focal
    phase = travelled % 4608  # a whole number of every texture's period keeps float32 exact

    ground_depth = CAMERA_HEIGHT / np.maximum(ray_y, CAMERA_HEIGHT / SKY_DEPTH)
    low = slice(np.count_nonzero(ray_y <= 0), None)  # the rows under the horizon
    lateral = np.abs(ray_x * ground_depth[low] - camera.road_centre(ground_depth[low]))
    surfaces = np.zeros(size, np.int32)
    surfaces[low] = 1 + sum((lateral > edge).view(np.uint8) for edge in STRIP_EDGES)
    surfaces[(surfaces == PAINT) & ((ground_depth + phase) % 6 > 3)] = ASPHALT

    faces = _faces_in_view(seed, travelled, more)
    planes = np.vstack([np.zeros((len(BACKDROP), 2)), _draw_faces(surfaces, faces, camera)])
    looks = [*BACKDROP, *((face.class_name, face.colour, face.roughness) for face in faces)]
    upright, sky = surfaces >= len(BACKDROP), surfaces == 0
    surfaces = surfaces.astype(np.intp)  # or each `take` would convert it
    slope, offset = (plane.take(surfaces) for plane in planes.T.astype(np.float32))
    upright_depth = 1 / np.clip(slope * ray_x + offset, 1 / 150, 1 / _NEAR)
    depth = np.where(upright, upright_depth, ground_depth).astype(np.float32)

    x, z = ray_x * depth - camera.road_centre(depth), depth + phase
    across = np.where(sky, 60 * ray_x + seed % 256, 12 * np.where(upright, x + z, x))
    along = np.where(sky, 150 * ray_y, 12 * np.where(upright, ray_y * depth, z))
    roughness = np.array([look[2] for look in looks], np.float32).take(surfaces)
    light = 1 + roughness * grain(across, along)
    shadows = np.clip(3 * grain(x[low], z[low]) - 0.7, 0, 0.35)
    light[low] *= np.where(upright[low], 1, 1 - shadows)
    colours = np.array([look[1] for look in looks], np.float32).take(surfaces, axis=0)
    rgb = cv2.convertScaleAbs(cv2.GaussianBlur(colours * cv2.merge([light] * 3), (3, 3), 0.6))
    labels = np.array([CLASS_IDS[look[0]] for look in looks], np.uint8).take(surfaces)
    return RenderedFrame(rgb, labels, depth)
