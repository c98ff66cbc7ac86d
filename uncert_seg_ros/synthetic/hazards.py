"""What the closed-loop drive puts on the road. No training set shows any of it.

Things stand upright and must stop the robot. Patches are paint and shadows, and must not.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from uncert_seg_ros.perception.classes import STREET_CLASSES
from uncert_seg_ros.synthetic.street_renderer import CAMERA_HEIGHT, Camera, RenderedFrame
from uncert_seg_ros.synthetic.street_scene import Cutout, Face, Shape, box, oval

_ASPHALT = np.array([98, 98, 102])
_GROUND = [list(STREET_CLASSES).index(name) for name in ("road", "sidewalk")]
_DARK, _WHITE = np.array([28, 28, 30]), np.array([225, 225, 220])

# A thing's parts, 1 high and drawn in order: a shape, a colour and a roughness.
Parts = Iterator[tuple[Shape, np.ndarray, float]]


def _crate(colour: np.ndarray) -> Parts:
    yield box(-0.6, 0.35, 0, 0.85), colour, 0.2
    yield [(0.35, 0), (0.6, 0.12), (0.6, 1), (0.35, 0.85)], 0.55 * colour, 0.2
    yield [(-0.6, 0.85), (0.35, 0.85), (0.6, 1), (-0.35, 1)], 1.25 * colour, 0.2
    yield box(-0.6, 0.35, 0.38, 0.46), 0.6 * colour, 0.2


def _cone(colour: np.ndarray) -> Parts:
    yield [(-0.28, 0), (0.28, 0), (0.05, 1), (-0.05, 1)], np.array([235, 95, 25]), 0.1
    yield [(-0.18, 0.42), (0.18, 0.42), (0.13, 0.65), (-0.13, 0.65)], _WHITE, 0.1
    yield box(-0.4, 0.4, 0, 0.08), _DARK, 0.1


def _barrel(colour: np.ndarray) -> Parts:
    for left, light in ((-0.36, 0.85), (-0.18, 1.15), (0, 0.9), (0.18, 0.55)):
        yield box(left, left + 0.18, 0, 0.92), light * colour, 0.1
    yield oval(0, 0.92, 0.36, 0.08), 1.3 * colour, 0.1
    for hoop in (0.28, 0.6):
        yield box(-0.37, 0.37, hoop, hoop + 0.04), 0.4 * colour, 0.1


def _tyre(colour: np.ndarray) -> Parts:
    yield oval(0, 0.48, 0.5, 0.52), _DARK, 0.4
    yield oval(0, 0.48, 0.27, 0.27), np.array([170, 170, 175]), 0.3


def _ball(colour: np.ndarray) -> Parts:
    for shift, light in ((0, 0.55), (0.07, 0.95), (0.2, 1.3)):
        yield (
            oval(-shift, 0.48 + shift, 0.52 - 1.6 * shift, 0.52 - 1.6 * shift),
            light * colour,
            0.1,
        )


def _suitcase(colour: np.ndarray) -> Parts:
    yield box(-0.15, 0.15, 0.85, 1), _DARK, 0.1
    yield box(-0.6, 0.6, 0, 0.88), 0.55 * colour, 0.1
    yield box(-0.54, 0.48, 0.08, 0.83), colour, 0.25


def _rock(colour: np.ndarray) -> Parts:
    stone = 0.2 * colour + np.array([115, 105, 90])
    yield [(-0.7, 0), (0.75, 0), (0.6, 0.6), (0.1, 1), (-0.5, 0.75)], stone, 0.7
    yield [(0, 0), (0.75, 0), (0.6, 0.6), (0.2, 0.7)], 0.5 * stone, 0.7


def _dog(colour: np.ndarray) -> Parts:
    fur = colour.mean() * np.array([1.25, 0.9, 0.55])
    for leg in (-0.5, -0.34, 0.2, 0.36):
        yield box(leg, leg + 0.1, 0, 0.5), 0.65 * fur, 0.4
    yield [(-0.5, 0.55), (-0.45, 0.65), (-0.72, 0.9)], fur, 0.4
    yield oval(0, 0.55, 0.55, 0.22), fur, 0.5
    yield oval(0.55, 0.82, 0.22, 0.17), 1.1 * fur, 0.5
    yield oval(0.46, 0.86, 0.07, 0.13), 0.45 * fur, 0.4


THINGS: dict[str, Callable[[np.ndarray], Parts]] = {
    draw.__name__[1:]: draw
    for draw in (_crate, _cone, _barrel, _tyre, _ball, _suitcase, _rock, _dog)
}


def thing_faces(name: str, height: float, colour: np.ndarray) -> tuple[Face, ...]:
    """It stands at the origin."""
    cutout = Cutout("unknown", 0, 0)
    return tuple(
        cutout.face(height * np.array(shape), np.minimum(tint, 255), roughness)
        for shape, tint, roughness in THINGS[name](colour)
    )


def block(
    width: float, length: float, bottom: float, top: float, colour: np.ndarray
) -> tuple[Face, ...]:
    """A solid box whose near side is at the origin."""
    plan = box(-width / 2, width / 2, 0, length)
    sides = [
        [(*a, bottom), (*b, bottom), (*b, top), (*a, top)]
        for a, b in zip(plan, np.roll(plan, -1, axis=0), strict=True)
    ]
    lids = [[(*corner, y) for corner in plan] for y in (top, bottom)]
    return tuple(
        Face(np.array(side)[:, (0, 2, 1)], "unknown", np.minimum(light * colour, 255), 0.25, 2)
        for side, light in zip(sides + lids, (1, 0.6, 0.8, 0.7, 1.25, 0.4), strict=True)
    )


@dataclass(frozen=True)
class Patch:
    """A convex polygon of (x, z) on the ground, whose colour is multiplied by `gain`."""

    corners: Shape
    gain: np.ndarray


def shade(corners: Shape, light: float) -> Patch:
    return Patch(corners, light * np.array([0.92, 1, 1.12]))  # lit by the sky alone


def paint(rng: np.random.Generator, x: float, z: float) -> list[Patch]:
    """A crossing, a stop line, an arrow, a manhole cover or a repair, in the lane at `x`."""
    colour = _WHITE if rng.random() < 0.7 else np.array([215, 180, 60])
    kinds: list[tuple[list[Shape], np.ndarray]] = [
        ([box(left, left + 0.5, z, z + 3) for left in np.arange(-4.75, 4.5)], colour),
        ([box(0.2, 5, z, z + 0.4)], colour),
        (
            [box(x - 0.1, x + 0.1, z, z + 2), [(x - 0.4, z + 2), (x + 0.4, z + 2), (x, z + 3.5)]],
            colour,
        ),
        ([oval(x + rng.uniform(-0.4, 0.4), z, 0.35, 0.35)], np.array([68, 62, 58])),
        ([box(x - 0.8, x + rng.uniform(0.2, 1), z, z + rng.uniform(1, 3))], 0.7 * _ASPHALT),
    ]
    shapes, tint = kinds[rng.integers(len(kinds))]
    return [Patch(shape, tint / _ASPHALT) for shape in shapes]


def shadows(rng: np.random.Generator, x: float, z: float) -> list[Patch]:
    """Those of a mast, a house or a tree."""
    slant, light, kind = rng.uniform(-2, 2), rng.uniform(0.4, 0.65), rng.integers(3)
    if kind == 2:
        spots = rng.uniform((x - 2, z, 0.3), (x + 2, z + 4, 0.9), (9, 3))
        return [shade(oval(across, along, size, size), light) for across, along, size in spots]
    depth = (0.3, rng.uniform(3, 6))[kind]
    return [shade([(-8, z), (8, z + slant), (8, z + slant + depth), (-8, z + depth)], light)]


def tar(rng: np.random.Generator, x: float, z: float) -> list[Patch]:
    """Three sealed cracks that wind along and across the lane."""
    patches = []
    for _ in range(3):
        courses = rng.uniform(0, np.pi) + np.cumsum(rng.normal(0, 0.35, 12))
        steps = 0.25 * np.stack([np.sin(courses), np.cos(courses)], axis=1)
        line = np.cumsum(steps, axis=0)
        line += rng.uniform(-0.6, 0.6, 2) + np.array([x, z]) - line.mean(axis=0)
        aside = rng.uniform(0.1, 0.25) * steps[:, ::-1] * (1, -1)
        left, right, gain = line - aside, line + aside, np.full(3, rng.uniform(0.3, 0.5))
        patches += [
            Patch(np.array([left[i], right[i], right[i + 1], left[i + 1]]), gain) for i in range(11)
        ]
    return patches


def manhole(rng: np.random.Generator, x: float, z: float) -> list[Patch]:
    """A cast cover with ribs, in a ring of concrete."""
    x, size = x + rng.uniform(-0.3, 0.3), rng.uniform(0.3, 0.42)
    iron = rng.uniform(0.4, 0.75) * np.array([1.1, 0.97, 0.88])
    ribs = (x + size * np.linspace(-0.6, 0.5, 5)).tolist()
    return [
        Patch(oval(x, z, size + 0.08, size + 0.08), np.full(3, rng.uniform(0.8, 1.4))),
        Patch(oval(x, z, size, size), iron),
        *(Patch(box(rib, rib + 0.04, z - 0.6 * size, z + 0.6 * size), 0.6 * iron) for rib in ribs),
    ]


def dappled_shade(rng: np.random.Generator, x: float, z: float) -> list[Patch]:
    """A tree's shadow, with flecks of sun in it."""
    light = rng.uniform(0.35, 0.6)
    leaves = np.column_stack([rng.normal((x, z), 1.1, (70, 2)), rng.uniform(0.1, 0.45, 70)])
    flecks = np.column_stack([rng.normal((x, z), 0.9, (30, 2)), rng.uniform(0.05, 0.2, 30)])
    return [
        *(shade(oval(across, along, size, size), light) for across, along, size in leaves),
        *(Patch(oval(across, along, size, size), np.ones(3)) for across, along, size in flecks),
    ]


def with_patches(frame: RenderedFrame, camera: Camera, patches: Sequence[Patch]) -> np.ndarray:
    """The frame's picture with the patches on its ground."""
    ahead = [p for p in patches if np.max(p.corners, axis=0)[1] > camera.travelled + 2]
    if not ahead:
        return frame.rgb
    horizon = camera.size[0] // 2
    gains = np.full_like(frame.rgb[horizon:], 100)  # in hundredths
    for patch in ahead:
        x, z = np.array(patch.corners).T
        depth = np.maximum(z - camera.travelled, 1)
        rays = np.stack([x + camera.road_centre(depth), np.full_like(x, CAMERA_HEIGHT)]) / depth
        points = np.rint(8 * (rays.T * camera.focal + camera.centre - (0, horizon)))
        cv2.fillConvexPoly(
            gains, points.astype(np.int32), (100 * patch.gain).tolist(), cv2.LINE_AA, 3
        )
    lit, rgb = cv2.multiply(frame.rgb[horizon:], gains, scale=0.01), frame.rgb.copy()
    is_ground = np.isin(frame.labels[horizon:], _GROUND)
    rgb[horizon:] = cv2.copyTo(lit, is_ground.view(np.uint8), rgb[horizon:])
    return rgb
