"""What a scene of the closed-loop drive is, and the basic ones: flat ground and exact sensors."""

import math
from dataclasses import dataclass, field

import numpy as np

from uncert_seg_ros.synthetic.hazards import THINGS, Patch, paint, shadows, thing_faces
from uncert_seg_ros.synthetic.robots import Robot
from uncert_seg_ros.synthetic.route import LANE, Leg, Route
from uncert_seg_ros.synthetic.street_scene import Face, person_faces
from uncert_seg_ros.synthetic.terrain import Terrain

CLEAR_KINDS = ("empty", "paint", "shadows")
KINDS = (*CLEAR_KINDS, "thing", "person", "fog", "dark")
_TURNS = (*KINDS, "thing", "person", "thing")  # by the seed's last digit


@dataclass(frozen=True)
class Obstacle:
    """It walks from `aside` to `goal` once the robot's front is within `trigger` metres."""

    name: str
    faces: tuple[Face, ...]  # around the origin
    along: float  # metres along the route
    aside: float = 0.0  # metres to the right of it
    goal: float | None = None
    trigger: float = 0.0
    pace: float = 1.4  # m/s
    waits: float = 0.0  # seconds from the trigger to its first step
    leads: float = 0.0  # m/s at which it walks along the route
    lands_at: float = math.inf  # it is not there until the robot's front is this near
    shows: tuple[bool, ...] = (True,)  # in which frames, over and over
    solid: bool = False  # its faces are the sides of a body, and not layers of a cutout

    @property
    def half_width(self) -> float:
        return max(float(np.abs(face.corners[:, 0]).max()) for face in self.faces)


@dataclass(frozen=True)
class Scene:
    seed: int
    kind: str
    seconds: float
    route: Route = field(default_factory=Route)
    obstacle: Obstacle | None = None
    patches: tuple[Patch, ...] = ()
    weather: str = "clear"
    severity: tuple[tuple[float, float], ...] = ((0, 0),)  # at some times; linear between them
    sunny: bool = False  # the obstacle casts a shadow, which helps to see it
    robot: Robot = field(default_factory=Robot)
    terrain: Terrain | None = None  # None is the street of training, which bends with the route
    drivable: tuple[str, ...] = ("road",)  # the route starts on the first
    brink: tuple[tuple[float, float], ...] = ()  # the ends (x, z) of an edge that it must not pass
    detour: tuple[Leg, ...] = ()  # what the planner tries once the robot has stopped
    run_up: float = 0.6  # seconds at full speed, in which the monitor settles
    about: str = ""  # what it holds, for people


def _thing(rng: np.random.Generator, z: float) -> Obstacle:
    name, height = str(rng.choice(list(THINGS))), 0.2 * 4 ** rng.random()
    faces = thing_faces(name, height, rng.uniform(30, 220, 3))
    return Obstacle(f"{name}, {100 * height:.0f} cm", faces, z, rng.uniform(-0.35, 0.35))


def _person(rng: np.random.Generator, z: float) -> Obstacle:
    aside, faces = rng.choice([-1, 1]) * 1.6, tuple(person_faces(rng, 0, 0, riding=False))
    return Obstacle("person", faces, z, aside, 0.0, rng.uniform(9, 15), rng.uniform(1, 1.8))


def basic_scene(seed: int) -> Scene:
    rng, kind = np.random.default_rng([seed, 22]), _TURNS[seed % len(_TURNS)]
    route = Route((Leg(curvature=rng.uniform(-0.015, 0.015) * rng.integers(2)),))
    if kind in CLEAR_KINDS:
        lay = {"paint": paint, "shadows": shadows}.get(kind)
        patches = [patch for z in (12, 19) for patch in lay(rng, LANE, z)] if lay else []
        return Scene(seed, kind, 4, route, patches=tuple(patches))
    if kind in ("thing", "person"):
        obstacle = (_thing if kind == "thing" else _person)(rng, rng.uniform(16, 18))
        return Scene(seed, kind, 6, route, obstacle, sunny=rng.random() < 0.5)
    obstacle = (_thing if rng.random() < 0.7 else _person)(rng, rng.uniform(19, 21))
    weather, most = (
        ("fog", rng.uniform(0.6, 1.5)) if kind == "fog" else ("night", rng.uniform(0.7, 1))
    )
    return Scene(seed, kind, 7, route, obstacle, (), weather, ((0.3, 0), (1.8, most)))
