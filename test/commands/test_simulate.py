import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from uncert_seg_ros.commands import simulate
from uncert_seg_ros.synthetic.hazards import thing_faces
from uncert_seg_ros.synthetic.records import RecordFile, read_records
from uncert_seg_ros.synthetic.scene_parameters import at_most
from uncert_seg_ros.synthetic.scenes import Obstacle, Scene, basic_scene
from uncert_seg_ros.synthetic.world import World

DRIVE = {"hit_at": None, "could_brake": True, "gap": None, "mean_speed": 5.0}


@pytest.fixture
def asked(monkeypatch):
    """The seeds that were driven. Each scene is a cone that is too near to brake for."""
    seeds, drive_scene = [], simulate.drive_scene
    cone = Obstacle("cone", thing_faces("cone", 0.7, np.zeros(3)), 0.9)

    def drive(scene, *more):
        seeds.append(scene.seed)
        return drive_scene(replace(scene, seconds=0.1), *more)

    monkeypatch.setitem(simulate.SUITES, "basic", lambda x: Scene(x, "thing", 1, obstacle=cone))
    monkeypatch.setattr(simulate, "drive_scene", drive)
    return seeds


@pytest.fixture
def out(tmp_path):
    return tmp_path / "drives.json"


@pytest.fixture
def simulated(cli, tmp_path, out, asked):
    def run(*more, scenes=1, status=0, **parameters):
        values = json.dumps({"/**": {"ros__parameters": {"threads": 1, **parameters}}})
        (file := tmp_path / "robot.yaml").write_text(values)
        flags = "--out", out, "--params", file, "--scenes", scenes
        return cli("simulate", *flags, *more, status=status)

    return run


def test_a_run_resumes_only_its_own_file_and_fails_on_a_hit_that_it_could_avoid(
    simulated, out, asked
):
    simulated()
    assert "any driver, of 2 | 2 | 2 | 2 |" in simulated(scenes=2) and asked == [0, 1]
    stored = json.loads(out.read_text())
    stored["scenes"][1]["drives"]["speed_limit"]["could_brake"] = True
    out.write_text(json.dumps(stored))
    assert "things hit, of 2 | 0 | 0 | 1 |" in simulated(scenes=2, status=1)
    assert "--overwrite" in simulated(max_speed=4, status=2)
    assert json.loads(out.read_text()) == stored
    out.write_text("my notes")
    assert "--overwrite" in simulated(status=2) and out.read_text() == "my notes"
    simulated("--overwrite")


def test_a_users_own_keys_stay_when_scenes_and_drivers_are_added(simulated, out):
    simulated("--drivers", "speed_limit")
    stored = json.loads(out.read_text())
    for part in (stored, stored["setup"], scene := stored["scenes"][0], *scene["drives"].values()):
        part["mine"] = "kept"
    out.write_text(json.dumps(stored), encoding="utf-8-sig")
    simulated(scenes=2)
    assert out.read_text().count('"mine": "kept"') == 4
    assert [len(record["drives"]) for record in read_records(out).values()] == [3, 3]
    simulated("--overwrite", "--seed", 5)
    assert json.loads(out.read_text())["mine"] == "kept" and [*read_records(out)] == [("basic", 5)]


def test_runs_that_share_a_file_lose_no_drive(out):
    def run(first):
        file = RecordFile(out, {"model_sha256": "same"}, overwrite=False)
        for seed in range(first, first + 10):
            scene = {"suite": "basic", "seed": seed, "kind": "empty", "obstacle": "", "speed": 5}
            file.exchange(scene | {"drives": {"speed_limit": DRIVE}})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, (0, 10, 20, 25)))
    assert [seed for _, seed in read_records(out)] == list(range(35))
    assert [*out.parent.iterdir()] == [out]


def test_a_file_that_is_cut_off_or_edited_gives_one_line_and_stays(simulated, out):
    simulated("--drivers", "speed_limit")
    text = out.read_text()
    edits = {
        '"mean_speed"': '"speed"',
        '"could_brake": false': '"could_brake": "no"',
        '"drives": {': '"drives": [], "x": {',
        '"speed_limit": {': '"speed_limit": 3, "x": {',
        '"scenes": [': '"scenes": [null, ',
        '"speed": 5.0': '"speed": 0',
        '"format_version": 2': '"format_version": 3',
    }
    for damaged in ("", "[]", text[:-40], *(text.replace(*edit) for edit in edits.items())):
        out.write_text(damaged)
        assert str(out) in simulated("--show", status=2) and out.read_text() == damaged
    assert str(out) in simulated(status=2)


def test_the_released_result_opens_and_gets_no_new_scenes(simulated, out, data):
    shutil.copyfile(source := data.parent / "released" / "f0c5384" / "drives.json", out)
    assert "clear road, of 1 | 100.0% | 100.0% | 100.0% |" in simulated("--show")
    assert "earlier release" in simulated(scenes=2, status=2)
    assert out.read_bytes() == source.read_bytes()


@pytest.mark.parametrize(
    "setting", [{"drivable_classes": ["sidewalk"]}, {"max_speed": 0.2}, {"robot_width": 3.0}]
)
def test_settings_that_fit_no_scene_are_refused(simulated, out, setting):
    text = simulated(status=2, **setting)
    assert "fit none" in text and next(iter(setting)) in text and not out.exists()


def test_it_says_which_scenes_it_leaves_out_and_what_its_robot_cannot_do(simulated, asked):
    text = simulated("--suite", "hard", "--seed", 5, scenes=2, max_speed=1.0, braking=5.0)
    assert "1 of 2 scenes are left out, since max_speed is too low to follow" in text
    assert "braking is higher" in text and asked == [5]


def test_a_run_that_fails_before_its_first_result_does_not_claim_the_file(simulated):
    assert "unicorn" in simulated(status=2, drivable_classes=["road", "unicorn"])
    simulated()


def test_a_slow_robot_still_reaches_the_obstacle():
    scene = at_most(basic_scene(3), 1.0)
    world = World(scene, scene.robot.speed)
    world.step(world.speed, scene.seconds)
    assert world.referee.hit_at == 1
