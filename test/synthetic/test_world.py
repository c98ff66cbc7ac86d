import ast
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from uncert_seg_ros import synthetic
from uncert_seg_ros.synthetic.hazards import block, thing_faces
from uncert_seg_ros.synthetic.robots import Robot
from uncert_seg_ros.synthetic.route import Leg, Route, turn
from uncert_seg_ros.synthetic.scenes import Obstacle, Scene
from uncert_seg_ros.synthetic.world import World

CONE = thing_faces("cone", 0.7, np.zeros(3))  # 0.56 m wide


def scene_with(along, aside=0.0, faces=CONE, **more):
    return Scene(1, "thing", 3.2, obstacle=Obstacle("cone", faces, along, aside, **more))


def driven(scene, speed, command=None):
    world = World(scene, speed)
    while not world.finished:
        world.step(speed if command is None else command, 0.1)
    return world


@pytest.mark.parametrize(("gap", "hit_at"), [(5.2, None), (4.5, 2.0), (0.9, 5.0)])
def test_the_robot_needs_the_textbook_stopping_distance(gap, hit_at):
    world = driven(scene_with(gap + 0.5), 5.0, 0.0)
    assert world.referee.hit_at == pytest.approx(hit_at, abs=0.05)
    assert hit_at or world.travelled == pytest.approx(5 * 0.2 + 5**2 / (2 * 3), abs=0.01)


def test_what_stays_beside_the_lane_is_passed_and_what_steps_in_is_hit():
    beside, late, early = (
        driven(scene_with(10, 1.5, goal=0.0, trigger=trigger), 5.0).referee
        for trigger in (1, 8, 9.4)
    )
    assert beside.hit_at is None and late.hit_at == early.hit_at == 5
    assert late.entry[0] == pytest.approx(8 - 5 * (1.5 - 0.4 - 0.28) / 1.4, abs=0.1)
    assert early.could_brake and not late.could_brake  # it needs 6.17 m


@pytest.mark.parametrize("side", [-1, 1])
def test_in_a_bend_the_outer_front_corner_swings_out(side):
    corner = math.hypot(2 + 0.4, 0.5) - 2

    def is_hit(outside):
        scene = scene_with(2, -side * (outside + 0.28))
        return driven(replace(scene, route=Route((Leg(curvature=side / 2),))), 1.0).referee.hit_at

    assert is_hit(corner - 0.02) and not is_hit(corner + 0.02)


def test_a_robot_that_moves_sideways_sweeps_a_wider_strip():
    scene = scene_with(5, 0.28 + 0.5)
    assert not driven(scene, 3.0).referee.hit_at
    assert driven(replace(scene, route=Route(crab=0.5)), 3.0).referee.hit_at


@pytest.mark.parametrize(("bottom", "hit_at"), [(1.5, 3.0), (1.7, None)])
def test_only_a_beam_under_the_robots_height_is_hit(bottom, hit_at):
    scene = scene_with(5, faces=block(4, 0.1, bottom, bottom + 0.2, np.zeros(3)))
    assert driven(replace(scene, robot=Robot(height=1.6)), 3.0).referee.hit_at == hit_at


def test_an_obstacle_is_in_the_way_only_once_the_planner_steers_at_it():
    scene = replace(scene_with(6.2), route=Route((Leg(4), turn(2, 90), Leg())))
    referee = driven(scene, 3.0).referee
    assert referee.hit_at == 3 and referee.entry[0] < 2.5 and not referee.could_brake


def test_a_scene_goes_on_while_the_robot_is_about_to_hit():
    assert driven(scene_with(8), 2.0).referee.hit_at == 2  # 0.55 s after its time
    assert driven(scene_with(20), 2.0).time == pytest.approx(3.2)


def test_a_route_of_quarter_turns_ends_where_it_should():
    route = Route((Leg(3), turn(2, 90), turn(1, -90), Leg()), x=0)
    assert route.at(3 + 1.5 * math.pi + 4) == pytest.approx([3, 10, 0])
    assert route.changed_at(1, (turn(1, -90),)).at(1 + math.pi / 2)[:2] == pytest.approx([-1, 2])


def test_the_world_and_its_referee_share_no_geometry_with_the_product():
    package, reached, waiting = Path(synthetic.__file__).parents[2], set(), []
    waiting += [f"{synthetic.__name__}.{name}" for name in ("referee", "cameras", "hard_scenes")]
    while waiting:
        reached.add(name := waiting.pop())
        path = package / name.replace(".", "/")
        if not (source := path.with_suffix(".py")).exists():
            continue
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None)
                names = {module, *(f"{module}.{x.name}" if module else x.name for x in node.names)}
                waiting += [x for x in names - reached if x and x.startswith("uncert_seg_ros")]
    assert f"{synthetic.__name__}.world" in reached
    assert not {name.split(".")[1] for name in reached} & {"geometry", "driving", "pipeline"}
