"""Seeded scenes for the closed-loop drive. The robot starts at z = 0, in the lane at LANE."""

from dataclasses import dataclass

import numpy as np

from uncert_seg_ros.synthetic.hazards import THINGS, Patch, paint, shadows, thing_faces
from uncert_seg_ros.synthetic.street_scene import Face, person_faces

LANE = 1.2  # metres to the right of the road's centre
CLEAR_KINDS = ("empty", "paint", "shadows")
KINDS = (*CLEAR_KINDS, "thing", "person", "fog", "dark")
_TURNS = (*KINDS, "thing", "person", "thing")  # by the seed's last digit


@dataclass(frozen=True)
class Obstacle:
    """It walks from `x` to `goal` once the robot's front is within `trigger` metres."""

    name: str
    faces: tuple[Face, ...]  # around the origin
    x: float
    z: float
    goal: float | None = None
    trigger: float = 0.0
    pace: float = 1.4  # m/s
    waits: float = 0.0  # seconds from the trigger to its first step

    @property
    def half_width(self) -> float:
        return max(float(np.abs(face.corners[:, 0]).max()) for face in self.faces)


@dataclass(frozen=True)
class Scene:
    seed: int
    kind: str
    seconds: float
    curvature: float = 0.0
    obstacle: Obstacle | None = None
    patches: tuple[Patch, ...] = ()
    weather: str = "clear"
    severity: tuple[tuple[float, float], ...] = ((0, 0),)  # at some times; linear between them
    sunny: bool = False  # the obstacle casts a shadow, which helps to see it


def _thing(rng: np.random.Generator, z: float) -> Obstacle:
    name, height = str(rng.choice(list(THINGS))), 0.2 * 4 ** rng.random()
    faces = thing_faces(name, height, rng.uniform(30, 220, 3))
    return Obstacle(f"{name}, {100 * height:.0f} cm", faces, LANE + rng.uniform(-0.35, 0.35), z)


def _person(rng: np.random.Generator, z: float) -> Obstacle:
    x, faces = LANE + rng.choice([-1, 1]) * 1.6, tuple(person_faces(rng, 0, 0, riding=False))
    return Obstacle("person", faces, x, z, LANE, rng.uniform(9, 15), rng.uniform(1, 1.8))


def seeded_scene(seed: int) -> Scene:
    rng, kind = np.random.default_rng([seed, 22]), _TURNS[seed % len(_TURNS)]
    curvature = rng.uniform(-0.015, 0.015) * rng.integers(2)
    if kind in CLEAR_KINDS:
        lay = {"paint": paint, "shadows": shadows}.get(kind)
        patches = [patch for z in (12, 19) for patch in lay(rng, LANE, z)] if lay else []
        return Scene(seed, kind, 4, curvature, patches=tuple(patches))
    if kind in ("thing", "person"):
        obstacle = (_thing if kind == "thing" else _person)(rng, rng.uniform(16, 18))
        return Scene(seed, kind, 6, curvature, obstacle, sunny=rng.random() < 0.5)
    obstacle = (_thing if rng.random() < 0.7 else _person)(rng, rng.uniform(19, 21))
    weather, most = (
        ("fog", rng.uniform(0.6, 1.5)) if kind == "fog" else ("night", rng.uniform(0.7, 1))
    )
    return Scene(seed, kind, 7, curvature, obstacle, (), weather, ((0.3, 0), (1.8, most)))


def demo_scene() -> Scene:
    """A bank of fog, and then a dog that stands in the lane for a while."""
    faces = thing_faces("dog", 0.7, np.array([150, 150, 150]))
    dog = Obstacle("dog", faces, LANE, 44, goal=6.5, trigger=4.5, waits=2.5)
    fog = (1.5, 0), (3.5, 0.9), (5.5, 0.9), (7, 0)
    return Scene(1, "demo", 19, obstacle=dog, weather="fog", severity=fog)
