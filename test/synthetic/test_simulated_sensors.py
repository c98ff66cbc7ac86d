import math
from dataclasses import replace

import numpy as np
import pytest

from uncert_seg_ros.recordings.bag_writer import MESSAGES
from uncert_seg_ros.synthetic import hard_scenes, instruments, scenes
from uncert_seg_ros.synthetic.cameras import photograph
from uncert_seg_ros.synthetic.hazards import THINGS, block
from uncert_seg_ros.synthetic.robots import CameraMount, DepthFaults, OdometryFaults, Robot
from uncert_seg_ros.synthetic.route import Leg, Route
from uncert_seg_ros.synthetic.scenes import Obstacle, Scene
from uncert_seg_ros.synthetic.terrain import Terrain
from uncert_seg_ros.synthetic.world import World


def test_basic_scenes_repeat_and_hold_every_kind_and_things_from_20_cm():
    every = [scenes.basic_scene(seed) for seed in range(200)]
    assert {scene.kind for scene in every} == set(scenes.KINDS)
    things = [s.obstacle for s in every if s.obstacle and s.obstacle.name != "person"]
    assert {thing.name.split(",")[0] for thing in things} == set(THINGS)
    assert 0.195 < min(max(f.corners[:, 1].max() for f in x.faces) for x in things) < 0.22
    first, again = (photograph(World(scene))[0] for scene in (every[1], scenes.basic_scene(1)))
    assert np.array_equal(first, again)


@pytest.mark.parametrize("seed", range(25))
def test_without_brakes_each_hard_scene_ends_in_an_avoidable_hit_unless_it_is_clear(seed):
    scene = hard_scenes.hard_scene(seed)
    world = World(scene, scene.robot.speed)
    world.step(world.speed, scene.seconds)
    assert (world.referee.hit_at is None) == (scene.kind in hard_scenes.CLEAR_KINDS)
    assert world.referee.could_brake


def test_depth_camera_info_and_tf_put_the_ground_and_a_box_where_they_are():
    camera = CameraMount(1.2, pitch=0.2, ahead=0.7, left=0.3, yaw=0.15)
    robot = Robot(camera=camera, depth=DepthFaults(noise=0, holes=0))
    box = Obstacle("box", block(0.6, 0.6, 0, 0.6, np.array([250, 0, 0])), 4, 0.5, solid=True)
    hill = Terrain(((30.0, 0.0), (70.0, 4.0)))
    scene = Scene(1, "", 1, Route(z=24), box, robot=robot, terrain=hill)
    rgb, depth = photograph(World(scene))
    link = instruments.tf_static(MESSAGES, camera).transforms[0].transform
    axis, w = np.array([link.rotation.x, link.rotation.y, link.rotation.z]), link.rotation.w
    pixels = np.stack([*np.indices(depth.shape)[::-1], np.ones(depth.shape)], axis=-1)
    seen = pixels @ np.linalg.inv(instruments.camera_info(MESSAGES).k.reshape(3, 3)).T
    seen *= depth[..., None]
    turned = seen + 2 * np.cross(axis, np.cross(axis, seen) + w * seen)
    x, y, z = np.moveaxis(turned + [getattr(link.translation, name) for name in "xyz"], -1, 0)
    lane = (y > 0) & (y < 1) & (x < 15)
    assert x[lane].max() > 12 and z[lane] == pytest.approx(0.1 * (x[lane] - 6).clip(0), abs=0.01)
    front = (rgb[..., 0] > 150) & (rgb[..., 1] < 20) & (z < 0.55) & (y < -0.25)
    assert np.median(x[front]) == pytest.approx(4, abs=0.01)
    assert y[front].min() == pytest.approx(-0.8, abs=0.03)


def poses(faults):
    world = World(Scene(1, "", 9, Route((Leg(curvature=-0.25),))), 2.0)
    odometer, found = instruments.Odometer(world, faults), []
    for _ in range(11):
        report = odometer.report(MESSAGES, 0)
        at, turn = (report.pose.pose.position, report.pose.pose.orientation) if report else (0, 0)
        found.append((at.x, at.y, 2 * math.atan2(turn.z, turn.w)) if report else None)
        world.step(2.0, 0.1)
    return found


def test_the_odometry_follows_a_left_bend_and_has_the_faults_that_it_is_given():
    exact = OdometryFaults()
    (x, y, heading), *_, (end_x, end_y, end_heading) = true = poses(exact)
    assert (end_heading - heading) % math.tau == pytest.approx(0.5)
    chord = 8 * math.sin(0.25) * np.array([math.cos(heading + 0.25), math.sin(heading + 0.25)])
    assert (end_x - x, end_y - y) == pytest.approx(chord)

    def wrong(**faults):
        pairs = enumerate(zip(poses(replace(exact, **faults)), true, strict=True))
        return [index for index, (one, right) in pairs if one != pytest.approx(right, abs=0.01)]

    assert wrong(silent=(0.25, 0.45)) == [3, 4]
    assert wrong(glitch="wild", glitch_at=0.75) == wrong(glitch="nan", glitch_at=0.75) == [8]
    assert wrong(glitch="jump", glitch_at=0.75) == [8, 9, 10]
