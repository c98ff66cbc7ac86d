import csv
import json
import shutil

import numpy as np
import pytest
from incident import lens, mount, odometry, record_incident, twist

from uncert_seg_ros.perception.image_files import find_images, read_rgb, write_rgb
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.recordings.bags import Bag
from uncert_seg_ros.recordings.incidents import each_drive
from uncert_seg_ros.replay.results import read_summary


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, clear, foggy):
    """An incident at a small input size, which begins after the drive's first frames."""
    folder, size = tmp_path_factory.mktemp("incidents"), clear[0].shape[:2]

    def heard(now):
        moves = {"odom": odometry(now, x=3 * (now - 1000)), "cmd_vel_in": twist(3.0, 0.1)}
        return moves | {"camera_info": lens(size, 400), "tf_static": mount(1.5)}

    robot = {"input_size": 192, "max_speed": 30, "braking": 0.5}
    outcomes = record_incident(folder, clear[:11] + foggy[:5], 0.45, heard, **robot)
    (incident,) = folder.iterdir()
    return incident, outcomes


def rows(out):
    return list(csv.DictReader((out / "frames.csv").read_text().splitlines()))


def test_its_own_model_repeats_the_verdicts_and_the_speed_limits(cli, tmp_path, recorded):
    incident, outcomes = recorded
    cli("replay", incident, "--out", tmp_path / "out")
    replayed = rows(tmp_path / "out")
    assert len(replayed) < len(outcomes)
    live = outcomes[-len(replayed) :]
    assert [row["state"] for row in replayed] == [outcome.status.state for outcome in live]
    limits = [outcome.speed.speed_limit for outcome in live]
    assert 0 == limits[-1] < limits[0] < 30
    assert [float(row["speed_limit"]) for row in replayed] == pytest.approx(limits, abs=1e-4)
    bag = Bag(incident)
    assert [x.data for x in bag.sound_messages("/speed_limit")] == pytest.approx(limits)
    assert (
        len([*bag.sound_messages("/odom")])
        == len([*bag.sound_messages("/cmd_vel_in")])
        == len(live)
    )


@pytest.mark.parametrize(
    "damage",
    [
        *(
            {key: 7}
            for key in ("monitor", "watch", "driving", "parameters", "frame_size", "moving")
        ),
        *({key: ["x"]} for key in ("ages", "moving", "frame_size", "input_size", "format_version")),
        {"watch": {}},
        {"ages": [[0, None]]},
        {"frame_size": [0, 0]},
        {"monitor": {"warn_after": "soon"}},
        {"driving": {"a": 1}},
        {"watch": {"signal": "", "monitor": {"evidence": "much"}, "clock": {}, "camera": {}}},
        "cut off",
        "[]",
    ],
    ids=str,
)
def test_a_damaged_incident_json_is_named_in_one_line(cli, tmp_path, recorded, damage):
    file = shutil.copytree(recorded[0], tmp_path / "incident") / "incident.json"
    text = file.read_text()
    broken = {"cut off": text[: len(text) // 2], "[]": "[]"}.get(str(damage))
    file.write_text(broken or json.dumps(json.loads(text) | damage))
    assert f"{file} is damaged" in cli("replay", file.parent, "--out", tmp_path / "out", status=2)


def test_a_model_that_is_not_calibrated_for_its_size_and_mask_is_still_judged(
    cli, tmp_path, recorded
):
    incident, model = shutil.copytree(recorded[0], tmp_path / "incident"), tmp_path / "new.onnx"
    about = json.loads((incident / "incident.json").read_bytes())
    about["monitor"]["ignore_mask"] = "bonnet.png"
    (incident / "incident.json").write_text(json.dumps(about))
    write_rgb(incident / "ignore_mask.png", np.tri(36, 64, -30, np.uint8) * 255)
    ModelFile.read().changed(other_sizes=None).write(model)
    text = cli("replay", incident, "--model", model, "--masks", "--out", tmp_path / "out")
    assert "incident's input_size" in text and "incident's ignore_mask" in text
    assert read_summary(tmp_path / "out")["figures"]["alarms"] == 1
    assert read_rgb(tmp_path / "out/labels/000000.png").shape == (360, 640, 3)
    shutil.rmtree(incident / "frames")
    text = cli("replay", incident, "--model", model, "--out", tmp_path / "out")
    assert "1 alarm(s)" in text and "no free space" not in text


def test_harvest_takes_full_size_frames_from_robots_folders_of_incidents(
    cli, tmp_path, recorded, clear, foggy
):
    for robot in ("a", "b"):
        shutil.copytree(recorded[0], tmp_path / "fleet" / robot / recorded[0].name)
    shutil.copytree(recorded[0], tmp_path / "fleet/a/.partial-1/incident_1")
    cli("harvest", tmp_path / "fleet", "--count", 2, "--end", 0.15, "--out", tmp_path / "set")
    pictures = find_images(tmp_path / "set")
    assert len(pictures) == 2
    for picture in map(read_rgb, pictures):
        assert min(np.abs(picture.astype(int) - rgb).mean() for rgb in clear[:11] + foggy[:5]) < 3
    assert len(each_drive([tmp_path / "fleet"])) == 2
