"""The rendered street's contents: flat coloured faces, laid out block by block from a seed.

Coordinates are metres: x to the right of the road's centre, y up, z along the road.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

BLOCK_LENGTH = 12.0
KERB = 5.2
FRONTAGE = 8.0

Shape = Sequence[tuple[float, float]] | np.ndarray
Tint = Sequence[float] | np.ndarray


@dataclass(frozen=True)
class Face:
    """A vertical convex polygon. Lower layers are drawn first; within one, far before near."""

    corners: np.ndarray
    class_name: str
    colour: Tint
    roughness: float
    layer: int


@dataclass(frozen=True)
class Cutout:
    """Places shapes that face the camera, relative to a spot on the ground."""

    class_name: str
    x: float
    z: float
    layer: int = 2

    def face(self, shape: Shape, colour: Tint, roughness: float = 0.08) -> Face:
        corners = np.array([(self.x + x, y, self.z) for x, y in shape])
        return Face(corners, self.class_name, colour, roughness, self.layer)


def box(left: float, right: float, bottom: float, top: float) -> Shape:
    return [(left, bottom), (right, bottom), (right, top), (left, top)]


def oval(x: float, y: float, half_width: float, half_height: float) -> Shape:
    angles = np.linspace(0, 2 * np.pi, 10, endpoint=False)
    return np.stack([x + half_width * np.cos(angles), y + half_height * np.sin(angles)], axis=1)


def _side(x: float, outline: Shape) -> np.ndarray:
    return np.array([(x, y, z) for z, y in outline])


def _building(rng: np.random.Generator, side: int, z: float) -> Iterator[Face]:
    x, height = side * (FRONTAGE + rng.uniform(0.2, 1.5)), rng.uniform(6, 15)
    colour = rng.uniform(100, 200) * np.array([1, rng.uniform(0.75, 1), rng.uniform(0.65, 0.9)])
    glass = (50, 60, 75)
    yield Face(_side(x, box(z, z + BLOCK_LENGTH, 0, height)), "building", colour, 0.2, 0)
    gable = Cutout("building", x, z, layer=0)
    yield gable.face(box(0, side * 12, 0, height), colour * 0.8, 0.2)
    for sill in np.arange(1.2, height - 2, 3):
        for along in (1.5, 5.2, 9):
            window = _side(x, box(z + along, z + along + 1.6, sill, sill + 1.6))
            yield Face(window, "building", glass, 0.1, 0)
            yield gable.face(box(side * along, side * (along + 1.3), sill, sill + 1.6), glass)


def _tree(rng: np.random.Generator, x: float, z: float) -> Iterator[Face]:
    tree, size = Cutout("vegetation", x, z, layer=0), rng.uniform(1.4, 2.3)
    yield tree.face(box(-0.2, 0.2, 0, 3), (75, 58, 42), 0.3)
    for _ in range(5):
        crown = oval(rng.uniform(-1.2, 1.2), 2 + size * rng.uniform(0.8, 2), size, size * 0.85)
        yield tree.face(crown, rng.uniform(0.7, 1.3) * np.array([58, 92, 44]), 0.7)


def _fence(rng: np.random.Generator, x: float, z: float) -> Iterator[Face]:
    colour = rng.uniform(0.7, 1.3) * np.array([135, 108, 80])
    yield Face(_side(x, box(z, z + BLOCK_LENGTH, 0, 1.3)), "fence", colour * 0.6, 0.2, 1)
    for along in np.arange(z, z + BLOCK_LENGTH, 0.8):
        yield Face(_side(x, box(along, along + 0.5, 0, 1.4)), "fence", colour, 0.2, 1)


def _post(rng: np.random.Generator, x: float, z: float) -> Iterator[Face]:
    has_sign = rng.random() < 0.55
    yield Cutout("pole", x, z).face(box(-0.09, 0.09, 0, 2.6 if has_sign else 6.5), (88, 90, 94))
    if has_sign:
        sign = Cutout("sign", x, z)
        rim = [(200, 35, 35), (30, 75, 185), (225, 185, 30)][rng.integers(3)]
        yield sign.face(oval(0, 2.9, 0.5, 0.5), rim)
        yield sign.face(box(-0.28, 0.28, 2.78, 3.02), (235, 235, 235))


def _vehicle(rng: np.random.Generator, x: float, z: float) -> Iterator[Face]:
    paint, roof = rng.uniform(30, 170) + rng.uniform(-25, 55, 3), rng.uniform(1.4, 1.9)
    flank = [(z, 0.2), (z + 4.2, 0.2), (z + 4.2, 0.9), (z + 3, roof), (z, roof)]
    yield Face(_side(x - np.sign(x) * 0.85, flank), "vehicle", paint * 0.75, 0.05, 2)
    car = Cutout("vehicle", x, z)
    yield car.face(box(-0.82, 0.82, 0, 0.4), (22, 22, 24))
    yield car.face([(-0.88, 0.3), (0.88, 0.3), (0.88, 1), (0.72, roof), (-0.72, roof), (-0.88, 1)],
                   paint, 0.05)  # fmt: skip
    yield car.face(box(-0.62, 0.62, 1, roof - 0.1), (38, 48, 60))
    for lamp in (-0.65, 0.65):
        yield car.face(box(lamp - 0.15, lamp + 0.15, 0.68, 0.85), (190, 35, 30))


def person_faces(rng: np.random.Generator, x: float, z: float, riding: bool) -> Iterator[Face]:
    person, lift = Cutout("cyclist" if riding else "pedestrian", x, z), 0.3 * riding
    if riding:
        for wheel in (-0.5, 0.5):
            yield person.face(oval(wheel, 0.35, 0.35, 0.35), (28, 28, 30))
        yield person.face(box(-0.5, 0.5, 0.55, 0.7), rng.uniform(40, 220, 3))
    for leg in (-0.12, 0.12):
        yield person.face(box(leg - 0.1, leg + 0.1, lift, lift + 0.9), (40, 45, 70), 0.2)
    yield person.face(box(-0.28, 0.28, lift + 0.85, lift + 1.5), rng.uniform(25, 210, 3), 0.2)
    yield person.face(oval(0, lift + 1.64, 0.12, 0.15), rng.uniform(0.5, 1) * np.r_[230, 180, 150])


@lru_cache(maxsize=64)
def block_faces(seed: int, block: int) -> tuple[tuple[Face, ...], ...]:
    """The objects of one block, each as its faces in drawing order."""
    rng, start = np.random.default_rng([seed, block]), block * BLOCK_LENGTH

    def somewhere() -> float:
        return start + rng.uniform(0, BLOCK_LENGTH - 4.5)

    objects = []
    for side in (-1, 1):
        if rng.random() < 0.6:
            objects.append(tuple(_building(rng, side, start)))
        else:
            for along in (3, 9):
                x = side * (FRONTAGE + rng.uniform(1.5, 5))
                objects.append(tuple(_tree(rng, x, start + along)))
            if rng.random() < 0.7:
                objects.append(tuple(_fence(rng, side * FRONTAGE, start)))
        if rng.random() < 0.5:
            objects.append(tuple(_post(rng, side * (KERB + 0.4), somewhere())))
        if rng.random() < 0.35:
            objects.append(tuple(person_faces(rng, side * rng.uniform(6, 7.5), somewhere(), False)))
        kerbside = rng.random()
        if kerbside < 0.35:
            objects.append(tuple(_vehicle(rng, side * rng.uniform(3.6, 4.2), somewhere())))
        elif kerbside < 0.5:
            objects.append(tuple(person_faces(rng, side * rng.uniform(3, 4.3), somewhere(), True)))
    return tuple(objects)
