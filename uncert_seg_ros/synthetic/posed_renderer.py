"""The straight street with slopes and kerbs, seen by a camera in any pose.

`street_renderer` is faster and bends the street, but its camera is level and looks along it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from uncert_seg_ros.synthetic.hazards import Patch
from uncert_seg_ros.synthetic.robots import SIZE
from uncert_seg_ros.synthetic.street_renderer import (
    ASPHALT,
    BACKDROP,
    PAINT,
    SKY_DEPTH,
    STRIP_EDGES,
    Camera,
    grain,
)
from uncert_seg_ros.synthetic.street_scene import Face
from uncert_seg_ros.synthetic.terrain import Terrain

LENS = Camera(SIZE, 0, 0, 0)
_NEAR = 0.1
_SUBPIXEL_BITS = 3
_SUBROWS = 4  # a far mark is thinner than a row of pixels
_RAYS = cv2.merge(
    [
        *np.meshgrid(
            ((np.arange(SIZE[1]) - LENS.centre[0]) / LENS.focal).astype(np.float32),
            ((np.arange(SIZE[0]) - LENS.centre[1]) / LENS.focal).astype(np.float32),
        ),
        np.ones(SIZE, np.float32),
    ]
)


@dataclass(frozen=True)
class Eye:
    """A camera's place in the street, and as columns its axes: right, down and forward."""

    place: np.ndarray
    axes: np.ndarray


@dataclass(frozen=True)
class View:
    rgb: np.ndarray
    depth: np.ndarray  # metres along the optical axis; SKY_DEPTH in the sky
    obstacle: np.ndarray  # where it shows


def _in_front(corners: np.ndarray) -> np.ndarray:
    kept = []
    for a, b in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        if a[2] >= _NEAR:
            kept.append(a)
        if (a[2] >= _NEAR) != (b[2] >= _NEAR):
            kept.append(a + (b - a) * (_NEAR - a[2]) / (b[2] - a[2]))
    return np.array(kept)


class _Polygons:
    """Flat convex polygons of the street, in the camera's frame."""

    def __init__(self, polygons: Sequence[np.ndarray], eye: Eye) -> None:
        self._starts = np.cumsum([0, *map(len, polygons)])
        self._corners = (np.concatenate(polygons) - eye.place) @ eye.axes

    def outlines(self, subrows: int = 1) -> Iterator[tuple[int, np.ndarray]]:
        """The index and the pixels of each that is in front of the camera."""

        def pixels(corners: np.ndarray) -> np.ndarray:
            at = corners[:, :2] / np.maximum(corners[:, 2:], _NEAR) * LENS.focal + LENS.centre
            return np.rint(((at + 0.5) * (1, subrows) - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)

        starts, every = self._starts.tolist(), pixels(self._corners)
        nearest, farthest = (
            end.reduceat(self._corners[:, 2], starts[:-1]) for end in (np.minimum, np.maximum)
        )
        for index in np.flatnonzero(farthest > _NEAR).tolist():
            own = slice(starts[index], starts[index + 1])
            is_whole = nearest[index] >= _NEAR
            yield index, every[own] if is_whole else pixels(_in_front(self._corners[own]))

    def draw(self) -> tuple[np.ndarray, np.ndarray]:
        """For each pixel, the last polygon on it, counted from 1, and the inverse of its depth."""
        drawn = np.zeros(SIZE, np.int32)
        for index, outline in self.outlines():
            cv2.fillConvexPoly(drawn, outline, (index + 1.0,), 8, _SUBPIXEL_BITS)
        a, b, c = (self._corners[self._starts[:-1] + step] for step in range(3))
        normals = np.cross(b - a, c - a)
        distances = (normals * a).sum(axis=1, keepdims=True)
        planes = np.vstack([np.zeros(3), normals / np.where(distances == 0, np.inf, distances)])
        indices = drawn.astype(np.intp)
        terms = cv2.multiply(planes.astype(np.float32).take(indices, axis=0), _RAYS)
        inverse = cv2.transform(terms, np.ones((1, 3)))
        # An outline is up to a pixel too large, and a plane that is seen edge-on is wild there.
        depths = np.maximum(self._corners[:, 2], _NEAR)
        most = np.r_[0, 1 / np.minimum.reduceat(depths, self._starts[:-1])].astype(np.float32)
        return indices, np.minimum(inverse, most.take(indices))


def _gains(patches: Sequence[Patch], terrain: Terrain, eye: Eye) -> np.ndarray:
    """In hundredths, for each pixel and channel."""
    x, z = np.concatenate([patch.corners for patch in patches]).T
    ends = np.cumsum([len(patch.corners) for patch in patches[:-1]], dtype=int)
    polygons = _Polygons(np.split(np.column_stack([x, terrain.height(x, z), z]), ends), eye)
    gains: np.ndarray = np.full((SIZE[0] * _SUBROWS, SIZE[1], 3), 100, np.uint8)
    for index, outline in polygons.outlines(_SUBROWS):
        cv2.fillConvexPoly(gains, outline, (100 * patches[index].gain).tolist(), 8, _SUBPIXEL_BITS)
    for _ in range(_SUBROWS // 2):
        gains = cv2.resize(gains, (SIZE[1], len(gains) // 2))
    return gains


def render_posed(
    eye: Eye,
    terrain: Terrain,
    objects: Sequence[Sequence[Face]],
    obstacle: Sequence[Face] = (),
    patches: Sequence[Patch] = (),
) -> View:
    """Each of `objects` is its faces in drawing order, and so is the obstacle."""

    def order(faces: Sequence[Face]) -> tuple[int, float]:
        return faces[0].layer, -float(np.hypot(*(faces[0].corners[0] - eye.place)[::2]))

    ordered = sorted(filter(len, [*objects, obstacle]), key=order)
    faces = [face for each in ordered for face in each]
    is_obstacle = np.array([False, *(each is obstacle for each in ordered for _ in each)])
    _, ground_inverse = _Polygons(list(terrain.polygons()), eye).draw()
    indices, face_inverse = _Polygons([face.corners for face in faces], eye).draw()
    upright = face_inverse > np.maximum(ground_inverse, 1 / SKY_DEPTH)
    depth = 1 / np.maximum(np.maximum(face_inverse, ground_inverse), np.float32(1 / SKY_DEPTH))
    sky = ~upright & (ground_inverse <= 1 / SKY_DEPTH)
    rays = cv2.split(cv2.transform(_RAYS, eye.axes))
    x, y, z = (ray * depth + np.float32(at) for ray, at in zip(rays, eye.place, strict=True))

    strips = np.asarray(1 + sum((np.abs(x) > edge).view(np.uint8) for edge in STRIP_EDGES))
    strips[(strips == PAINT) & (z - 6 * np.floor(z / 6) > 3)] = ASPHALT
    surfaces = np.where(upright, indices + (len(BACKDROP) - 1), strips * ~sky)
    looks = [*BACKDROP, *((face.class_name, face.colour, face.roughness) for face in faces)]

    across = np.where(sky, 60 * rays[0], 12 * np.where(upright, x + z, x))
    along = np.where(sky, -150 * rays[1], 12 * np.where(upright, -y, z))
    # Near the camera the asphalt shows its stones, which the street's own grain is too coarse for.
    texture = grain(across, along) + np.minimum(3 / depth, 1) ** 2 * grain(4 * across, 4 * along)
    light = 1 + np.array([look[2] for look in looks], np.float32).take(surfaces) * texture
    is_ground = ~(upright | sky)
    light *= 1 - is_ground * np.clip(3 * grain(x, z) - 0.7, 0, 0.35)
    colours = np.array([look[1] for look in looks], np.float32).take(surfaces, axis=0)
    rgb = cv2.convertScaleAbs(cv2.multiply(colours, cv2.merge([light] * 3)))
    if patches:
        marked = cv2.multiply(rgb, _gains(patches, terrain, eye), scale=0.01)
        rgb = cv2.copyTo(marked, is_ground.view(np.uint8), rgb)
    return View(cv2.GaussianBlur(rgb, (3, 3), 0.6), depth, upright & is_obstacle.take(indices))
