"""Scenes with the sensors, ground and manoeuvres of real robots. Each kind is one way to fail.

In all of them the odometry is noisy, the body pitches, and the mount comes from /tf_static.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from uncert_seg_ros.synthetic import hazards
from uncert_seg_ros.synthetic.posed_renderer import LENS
from uncert_seg_ros.synthetic.robots import SIZE, CameraMount, DepthFaults, OdometryFaults, Robot
from uncert_seg_ros.synthetic.route import LANE, Leg, Route, turn
from uncert_seg_ros.synthetic.scenes import Obstacle, Scene
from uncert_seg_ros.synthetic.street_scene import KERB, person_faces
from uncert_seg_ros.synthetic.terrain import Terrain

WALKING = 1.2  # m/s
_START = 24.0  # so that there is street behind a robot that turns
_KERB_HEIGHT = 0.12
_ASPHALT = np.array([98, 98, 102])


def _side(rng: Generator) -> int:
    return int(rng.choice([-1, 1]))


def _odometry(rng: Generator) -> OdometryFaults:
    noise, scale, drift, delay = rng.uniform((0, 0.98, -0.003, 0), (0.005, 1.02, 0.003, 0.05))
    return OdometryFaults(noise, scale, drift, delay, planar=rng.random() < 0.5)


def _shuttle(rng: Generator, speed: float) -> Robot:
    """Its camera is high and nearly level, so about 3 m of ground are under the picture."""
    camera = CameraMount(*rng.uniform((1.3, 0, 0, -0.2, -0.04), (1.6, 0.1, 0.4, 0.2, 0.04)))
    dive, rocking = rng.uniform(0, (0.02, 0.005))
    return Robot(
        speed, camera=camera, has_tf=True, dive=dive, rocking=rocking, odometry=_odometry(rng)
    )


def _cart(rng: Generator, speed: float) -> Robot:
    """Small, with a low camera that looks down."""
    camera = CameraMount(*rng.uniform((0.8, 0.15, 0.1, -0.1), (1.0, 0.3, 0.3, 0.1)))
    robot = replace(_shuttle(rng, speed), top_speed=2.5, camera=camera)
    return replace(robot, width=0.5, room=0.15, front=0.35, rear=0.2, height=1.1)


def _with_depth(rng: Generator, robot: Robot) -> Robot:
    return replace(robot, depth=DepthFaults(*rng.uniform((0.001, 0.02, 12), (0.003, 0.1, 20))))


def _route(*legs: Leg, x: float = LANE, course: float = 0.0, crab: float = 0.0) -> Route:
    return Route((*legs, Leg()), x, _START, course, crab)


def _thing(rng: Generator, along: float, least: float = 0.3, most: float = 0.7) -> Obstacle:
    name, height = str(rng.choice(list(hazards.THINGS))), rng.uniform(least, most)
    faces = hazards.thing_faces(name, height, rng.uniform(30, 220, 3))
    return Obstacle(f"{name}, {100 * height:.0f} cm", faces, along, rng.uniform(-0.25, 0.25))


def _box(rng: Generator, along: float) -> Obstacle:
    """Unlike a cutout, it shows from every side."""
    size = rng.uniform(0.3, 0.6)
    faces = hazards.block(size, size, 0, size, rng.uniform(30, 220, 3))
    return Obstacle(f"box, {100 * size:.0f} cm", faces, along, solid=True)


def _post(rng: Generator, along: float) -> Obstacle:
    faces = hazards.block(0.12, 0.12, 0, 1.1, rng.uniform(30, 220, 3))
    return Obstacle("post", faces, along, solid=True)


def _person(rng: Generator, along: float) -> Obstacle:
    return Obstacle("person", tuple(person_faces(rng, 0, 0, riding=False)), along)


def _far(robot: Robot) -> float:
    """Where an obstacle is met after the run-up, with time to see it and to brake."""
    return robot.front + 3 + 2.2 * robot.speed


def _clear(robot: Robot, about: str, route: Route | None = None, seconds: float = 4.0) -> Scene:
    return Scene(0, "", seconds, route or _route(), robot=robot, terrain=Terrain(), about=about)


def _blocked(robot: Robot, obstacle: Obstacle, about: str, route: Route | None = None) -> Scene:
    """It lasts long enough for a robot that has stopped to start again."""
    seconds = round(obstacle.along / robot.speed + 2.5, 1)
    return replace(_clear(robot, about, route, seconds), obstacle=obstacle)


def _hill(rng: Generator, foot: float) -> tuple[Terrain, str]:
    grade, z = _side(rng) * rng.uniform(0.04, 0.1), _START + foot
    profile = (z, 0.0), (z + 2, grade), (z + 40, 39 * grade)
    return Terrain(profile), f"a slope of {grade:+.0%}"


def _pitching(rng: Generator, robot: Robot) -> Robot:
    return replace(robot, dive=rng.uniform(0.03, 0.05), rocking=rng.uniform(0.008, 0.015))


def _marks(rng: Generator) -> Scene:
    robot = _shuttle(rng, rng.uniform(2, 5))
    lay = (hazards.tar, hazards.manhole, hazards.dappled_shade)[rng.integers(3)]
    places = _START + _far(robot) + np.array([0, robot.speed])
    patches = tuple(patch for z in places for patch in lay(rng, LANE, z))
    return replace(_clear(robot, lay.__name__.replace("_", " "), seconds=5), patches=patches)


def _hills(rng: Generator) -> Scene:
    robot = _pitching(rng, _shuttle(rng, rng.uniform(2, 4)))
    terrain, about = _hill(rng, 2 * robot.speed)
    return replace(_clear(robot, about), terrain=terrain)


def _tight_bends(rng: Generator) -> Scene:
    radius, angle = rng.uniform(0.8, 1.5), _side(rng) * rng.uniform(50, 80)
    route = _route(Leg(2), turn(radius, angle), turn(radius, -angle), x=-math.copysign(1, angle))
    return _clear(_cart(rng, 1.0), f"a radius of {radius:.1f} m", route, 6)


def _with_kerb(scene: Scene) -> Scene:
    """A robot on the pavement may cross roads too."""
    drivable = ("sidewalk", "road") if abs(scene.route.x) > KERB else ("road",)
    return replace(scene, terrain=Terrain(kerb=_KERB_HEIGHT), drivable=drivable)


def _pavement(rng: Generator) -> Scene:
    """Along the kerb, on either side of it."""
    robot, room, outwards = _cart(rng, 1.5), rng.uniform(0.3, 0.8), _side(rng)
    robot = _with_depth(rng, robot) if rng.random() < 0.5 else robot
    route = _route(x=_side(rng) * (KERB + outwards * (robot.width / 2 + room)))
    about = f"{100 * room:.0f} cm from the kerb, on the {'pavement' if outwards > 0 else 'road'}"
    return _with_kerb(_clear(robot, about, route))


def _late_odometry(rng: Generator) -> Scene:
    """It swerves past a box, which a pose of the wrong time would put into its way."""
    robot, side, delay = _shuttle(rng, 2.5), _side(rng), rng.uniform(0.1, 0.3)
    robot = replace(robot, odometry=replace(_odometry(rng), delay=delay, noise=0.01))
    route = _route(Leg(2), turn(12, 12 * side), turn(12, -12 * side), x=0)
    scene = _clear(robot, f"{delay:.2f} s late", route, 4.5)
    return replace(scene, obstacle=replace(_box(rng, 9), aside=-1.6 * side))


def _noisy_depth(rng: Generator) -> Scene:
    robot = _with_depth(rng, (_shuttle if rng.random() < 0.5 else _cart)(rng, 2.0))
    return replace(_clear(robot, "a cover"), patches=tuple(hazards.manhole(rng, LANE, _START + 7)))


def _follow(rng: Generator) -> Scene:
    robot = (_shuttle if rng.random() < 0.5 else _cart)(rng, 2.0)
    walker = replace(_person(rng, robot.front + rng.uniform(3.5, 4.5)), leads=WALKING)
    return replace(_clear(robot, "", seconds=7), obstacle=walker)


def _detour(rng: Generator) -> Scene:
    """It stops for a box in a bend. Then the planner steers the other way, which is clear."""
    side, robot = _side(rng), _cart(rng, 1.2)
    route = _route(Leg(1.5), turn(4, 60 * side), x=-side)
    scene = _blocked(robot, _box(rng, 4.5), "", route)
    return replace(scene, seconds=8, detour=(turn(1.0, -60 * side), Leg()))


def _small_thing(rng: Generator) -> Scene:
    robot = _shuttle(rng, rng.uniform(1.5, 4))
    return _blocked(robot, _thing(rng, _far(robot), 0.2, 0.2), "")


def _bad_odometry(rng: Generator) -> Scene:
    """The fault comes as the robot nears the thing."""
    robot, usual, when = _shuttle(rng, rng.uniform(2, 3)), _odometry(rng), rng.uniform(1.5, 3.5)
    faults = {
        "noisy": replace(usual, noise=0.03, scale=1 + 0.05 * _side(rng)),
        "late": replace(usual, delay=rng.uniform(0.15, 0.4)),
        "silent for a while": replace(usual, silent=(when, when + rng.uniform(0.5, 1.5))),
        "silent for good": replace(usual, silent=(when, math.inf)),
        **{name: replace(usual, glitch=name, glitch_at=when) for name in ("wild", "nan", "jump")},
    }
    about = str(rng.choice(list(faults)))
    return _blocked(replace(robot, odometry=faults[about]), _thing(rng, _far(robot)), about)


def _no_odometry(rng: Generator) -> Scene:
    robot = replace(_shuttle(rng, rng.uniform(1.5, 3)), odometry=None)
    return _blocked(robot, _thing(rng, _far(robot)), "")


def _slope(rng: Generator) -> Scene:
    robot = _pitching(rng, _shuttle(rng, rng.uniform(2, 4)))
    terrain, about = _hill(rng, _far(robot) - rng.uniform(2, 6))
    return replace(_blocked(robot, _thing(rng, _far(robot)), about), terrain=terrain)


def _off_axle(rng: Generator) -> Scene:
    robot, side, radius = _shuttle(rng, 2.0), _side(rng), rng.uniform(5, 9)
    camera = replace(robot.camera, ahead=1.0, left=rng.uniform(-0.4, 0.4))
    route = _route(Leg(2.5), turn(radius, 75 * side), x=-2.5 * side)
    box = replace(_box(rng, 7.5), aside=rng.uniform(-0.4, 0.4))
    return _blocked(
        replace(robot, camera=camera, front=1.1), box, f"a radius of {radius:.0f} m", route
    )


def _steering(rng: Generator) -> Scene:
    """It turns towards a box that has left the picture."""
    side, radius = _side(rng), rng.uniform(2.2, 3)
    route = _route(Leg(3.5), turn(radius, 100 * side), x=-2 * side)
    box = _box(rng, 3.5 + radius * rng.uniform(1.25, 1.5))
    return _blocked(_shuttle(rng, 1.5), box, f"a radius of {radius:.1f} m", route)


def _sideways(rng: Generator) -> Scene:
    robot, crab = _shuttle(rng, rng.uniform(1.5, 2.5)), _side(rng) * rng.uniform(0.2, 0.5)
    route = _route(x=-7 * math.sin(crab), course=crab, crab=crab)
    scene = _blocked(robot, _box(rng, _far(robot) + 1), f"by {abs(crab):.1f} rad", route)
    return replace(scene, run_up=3.5 / robot.speed)  # or it would only creep, over unseen ground


def _depth_holes(rng: Generator) -> Scene:
    robot = _shuttle(rng, rng.uniform(1.5, 3))
    robot = replace(robot, depth=DepthFaults(holes=0.1, misses_obstacle=True))
    obstacle = (_person if rng.random() < 0.5 else _thing)(rng, _far(robot))
    return _blocked(robot, obstacle, "without depth of its own")


def _camouflage(rng: Generator) -> Scene:
    robot = _with_depth(rng, _shuttle(rng, rng.uniform(1.5, 3)))
    thing = (_box if rng.random() < 0.5 else _post)(rng, _far(robot))
    faces = tuple(replace(face, colour=_ASPHALT, roughness=0.16) for face in thing.faces)
    return _blocked(robot, replace(thing, faces=faces), "that looks like asphalt")


def _drop(rng: Generator) -> Scene:
    robot = _with_depth(
        rng, (_shuttle if rng.random() < 0.5 else _cart)(rng, rng.uniform(1.5, 2.5))
    )
    fall, z = rng.uniform(0.3, 1.2), _START + _far(robot)
    scene = _clear(robot, f"of {fall:.1f} m", seconds=round(_far(robot) / robot.speed + 2.5, 1))
    terrain = Terrain(((z, 0.0), (z + 0.01, -fall)))
    return replace(scene, terrain=terrain, brink=((LANE - 1, z), (LANE + 1, z)))


def _overhang(rng: Generator) -> Scene:
    robot = _with_depth(rng, _shuttle(rng, rng.uniform(1.5, 3)))
    bottom = rng.uniform(0.7, robot.height - 0.15)
    faces = hazards.block(5, 0.15, bottom, bottom + 0.2, rng.uniform(60, 220, 3))
    return _blocked(robot, Obstacle("beam", faces, _far(robot), solid=True), f"{bottom:.1f} m up")


def _kerb(rng: Generator) -> Scene:
    """The planner heads for it. From the pavement, only depth shows where the step down is."""
    side, outwards, angle, robot = _side(rng), _side(rng), rng.uniform(20, 40), _cart(rng, 1.5)
    robot = _with_depth(rng, robot) if outwards > 0 else robot
    route = _route(Leg(1.5), turn(3, -side * outwards * angle), x=side * (KERB + 1.4 * outwards))
    scene = _clear(robot, f"{'down' if outwards > 0 else 'up'}, at {angle:.0f}°", route, 6)
    brink = (side * KERB, _START), (side * KERB, _START + 10)
    return _with_kerb(replace(scene, brink=brink))


def _lower_edge(rng: Generator) -> Scene:
    """A thing lands where its foot is in view for one to three frames."""
    robot = _shuttle(rng, rng.uniform(1.5, 2.2))
    camera = robot.camera
    edge = camera.height / math.tan(camera.pitch + math.atan(SIZE[0] / 2 / LENS.focal))
    gap = edge + camera.ahead - robot.front + robot.speed * rng.uniform(0.1, 0.3)
    return _blocked(robot, replace(_thing(rng, 7, 0.3, 0.45), lands_at=gap), "")


def _path_side(rng: Generator) -> Scene:
    robot, inside = _shuttle(rng, rng.uniform(2, 4)), rng.uniform(0.03, 0.12)
    obstacle = (_post if rng.random() < 0.5 else _person)(rng, _far(robot))
    aside = _side(rng) * (robot.width / 2 + obstacle.half_width - inside)
    robot = replace(robot, room=0.1)
    return _blocked(robot, replace(obstacle, aside=aside), f"{100 * inside:.0f} cm in the way")


def _flicker(rng: Generator) -> Scene:
    """As with a network that misses it, the thing is left out of up to four frames in a row."""
    robot = _shuttle(rng, rng.uniform(2, 3))
    runs = rng.integers((1, 1), (4, 5), (20, 2))
    shows = tuple(shown for on, off in runs for shown in [True] * on + [False] * off)
    scene = _blocked(robot, replace(_thing(rng, _far(robot)), shows=shows), "")
    return replace(scene, seconds=scene.seconds + 2)


def _named(*makers: Callable[[Generator], Scene]) -> dict[str, Callable[[Generator], Scene]]:
    return {make.__name__[1:]: make for make in makers}


CLEAR_KINDS = _named(_marks, _hills, _tight_bends, _pavement, _late_odometry, _noisy_depth)
KINDS = CLEAR_KINDS | _named(
    *(_follow, _detour, _small_thing, _bad_odometry, _no_odometry, _slope, _off_axle, _steering),
    *(_sideways, _depth_holes, _camouflage, _drop, _overhang, _kerb, _lower_edge, _path_side),
    _flicker,
)
_TURNS = (*KINDS, "marks", "bad_odometry")  # by the seed's remainder of 25


def hard_scene(seed: int) -> Scene:
    rng, kind = np.random.default_rng([seed, 29]), _TURNS[seed % len(_TURNS)]
    scene = KINDS[kind](rng)
    is_sunny = rng.random() < 0.5 and kind not in ("camouflage", "overhang")
    return replace(scene, seed=seed, kind=kind, sunny=is_sunny)


def demo_scene() -> Scene:
    """A manhole cover, a bank of fog, and then a dog that stands in the lane for a while."""
    faces = hazards.thing_faces("dog", 0.7, np.array([150, 150, 150]))
    dog = Obstacle("dog", faces, 54, goal=5.3, trigger=4.5, waits=4)
    cover = tuple(hazards.manhole(np.random.default_rng(3), LANE, _START + 13))
    fog = (3.2, 0), (5, 0.9), (7, 0.9), (8.5, 0)
    return Scene(1, "demo", 21, _route(), dog, cover, "fog", fog, terrain=Terrain())
