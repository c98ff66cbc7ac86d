import json
from dataclasses import replace

import numpy as np
import pytest

from uncert_seg_ros.commands import simulate
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.synthetic import closed_loop
from uncert_seg_ros.synthetic.hazards import THINGS, thing_faces
from uncert_seg_ros.synthetic.scenes import KINDS, LANE, Obstacle, Scene, seeded_scene
from uncert_seg_ros.synthetic.world import PARAMETERS, World

CONE = thing_faces("cone", 0.7, np.zeros(3))


def scene_with(z, x=LANE, **more):
    return Scene(1, "thing", 3.2, obstacle=Obstacle("cone", CONE, x, z, **more))


@pytest.mark.parametrize(("gap", "hit_at"), [(5.2, None), (4.5, 2.0), (0.9, 5.0)])
def test_the_robot_needs_the_textbook_stopping_distance(gap, hit_at):
    world = World(scene_with(gap + 0.5), 5.0)
    while not world.finished:
        world.step(0.0, 0.1)
    assert world.hit_at == pytest.approx(hit_at, abs=0.05)
    assert hit_at or world.travelled == pytest.approx(5 * 0.2 + 5**2 / (2 * 3), abs=0.01)


def test_what_stays_beside_the_lane_is_passed_and_what_steps_in_is_hit():
    beside, stepping = (
        World(scene_with(10, LANE + 1.5, goal=LANE, trigger=trigger), 5.0) for trigger in (1, 8)
    )
    for world in (beside, stepping):
        world.step(5.0, 3.0)
    assert beside.hit_at is None and stepping.hit_at == 5
    assert stepping.entry[0] == pytest.approx(8 - 5 * (1.5 - 0.4 - 0.28) / 1.4, abs=0.1)


def test_scenes_repeat_and_hold_every_kind_and_things_from_20_cm():
    scenes = [seeded_scene(seed) for seed in range(200)]
    assert {scene.kind for scene in scenes} == set(KINDS)
    things = [s.obstacle for s in scenes if s.obstacle and s.obstacle.name != "person"]
    assert {thing.name.split(",")[0] for thing in things} == set(THINGS)
    assert 0.195 < min(max(f.corners[:, 1].max() for f in x.faces) for x in things) < 0.22
    assert np.array_equal(World(scenes[1]).picture(), World(seeded_scene(1)).picture())


def test_the_speed_limit_stops_for_a_cone_that_the_verdict_alone_drives_into(segmenter):
    drivers = "stop_only", "speed_limit"
    drives = closed_loop.drive_scene(scene_with(11), segmenter, Parameters.of(PARAMETERS), drivers)
    assert drives["stop_only"].hit_at == 5 and drives["stop_only"].could_brake
    assert drives["speed_limit"].hit_at is None and 0.5 < drives["speed_limit"].gap < 4.5


def test_a_run_resumes_only_its_own_file_and_fails_on_a_hit_that_it_could_avoid(
    cli, tmp_path, monkeypatch
):
    asked, out, params = [], tmp_path / "drives.json", tmp_path / "robot.yaml"

    def short_scene(seed):
        asked.append(seed)
        return replace(scene_with(1.2), seconds=0.2)

    def simulated(*more, speed=5, status=0):
        params.write_text(f"/**: {{ros__parameters: {{threads: 1, max_speed: {speed}}}}}")
        return cli("simulate", "--out", out, "--params", params, *more, status=status)

    monkeypatch.setattr(simulate, "seeded_scene", short_scene)
    simulated("--scenes", 1)
    assert "too late for any driver | 2 | 2 | 2 |" in simulated("--scenes", 2) and asked == [0, 1]
    stored = json.loads(out.read_text())
    stored["scenes"][1]["drives"]["speed_limit"]["could_brake"] = True
    out.write_text(json.dumps(stored))
    assert "things hit, of 2 | 0 | 0 | 1 |" in simulated("--scenes", 2, status=1)
    assert "--overwrite" in simulated(speed=4, status=2) and json.loads(out.read_text()) == stored
    out.write_text("my notes")
    assert "--overwrite" in simulated(status=2) and out.read_text() == "my notes"
    simulated("--scenes", 1, "--overwrite")
