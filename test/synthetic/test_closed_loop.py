"""Rendered pictures through the shipped model, the map and the gate, to the brakes."""

from dataclasses import replace

import numpy as np
import pytest

from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.synthetic.closed_loop import drive_scene
from uncert_seg_ros.synthetic.hard_scenes import KINDS, hard_scene
from uncert_seg_ros.synthetic.hazards import thing_faces
from uncert_seg_ros.synthetic.scene_parameters import scene_parameters
from uncert_seg_ros.synthetic.scenes import Obstacle, Scene
from uncert_seg_ros.synthetic.world import World


@pytest.fixture(scope="module")
def drive():
    segmenter = Segmenter.load(backend="cpu", threads=1, input_size=192)

    def run(scene, name="speed_limit"):
        parameters = Parameters.of(scene_parameters(scene))
        return drive_scene(scene, segmenter, parameters, [name])[name]

    return run


def first(kind, holds=""):
    seeds = range(1000, 3000)
    scenes = (hard_scene(seed) for seed in seeds if [*KINDS, "", ""][seed % 25] == kind)
    return next(x for x in scenes if holds in f"{x.about} {x.obstacle and x.obstacle.name}")


def until_it_would_hit(scene, and_then=0.5):
    world = World(scene, scene.robot.speed)
    world.step(world.speed, scene.seconds)
    assert world.referee.hit_at
    return replace(scene, seconds=round(world.time + and_then, 1))


def test_the_speed_limit_stops_for_a_cone_that_the_verdict_alone_drives_into(drive):
    cone = Obstacle("cone", thing_faces("cone", 0.7, np.zeros(3)), 11)
    trusting, ours = (
        drive(Scene(1, "", 3.2, obstacle=cone), x) for x in ("stop_only", "speed_limit")
    )
    assert trusting.hit_at == 5 and trusting.could_brake
    assert ours.hit_at is None and 0.5 < ours.gap < 4.5


@pytest.mark.parametrize(
    ("kind", "holds"),
    [
        ("small_thing", ""),
        ("bad_odometry", "jump"),
        ("bad_odometry", "silent for good"),
        ("slope", ""),
        ("off_axle", ""),
        ("steering", ""),
        ("sideways", ""),
        ("depth_holes", "person"),
        ("camouflage", ""),
        ("drop", ""),
        ("overhang", ""),
        ("kerb", "down"),
        ("lower_edge", ""),
        ("path_side", "person"),
        ("flicker", ""),
    ],
)
def test_it_drives_up_to_the_obstacle_and_stays_before_it(drive, kind, holds):
    found = drive(until_it_would_hit(first(kind, holds)))
    assert found.hit_at is None and found.gap < 4.5
    assert found.limit_reason not in ("clear", "odd", "stale", "no_geometry")


@pytest.mark.parametrize(("kind", "holds"), [("marks", "manhole"), ("tight_bends", "")])
def test_it_keeps_going_on_a_clear_way(drive, kind, holds):
    scene = replace(first(kind, holds), seconds=4)
    assert drive(scene).mean_speed > 0.8 * scene.robot.speed


def test_it_follows_a_walker_without_stopping(drive):
    found = drive(replace(first("follow"), seconds=4))
    assert found.hit_at is None and not found.stood and found.mean_speed > 1
