"""The commands of docs/adapt.md as they are written, on rendered drives and only briefly."""

import csv
import json
import re
import shlex
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from messages import stamped, write_bag

from training import adapt, export, train
from training.engine.checkpoints import load_checkpoint
from uncert_seg_ros import Segmenter
from uncert_seg_ros.perception.image_files import write_rgb
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.synthetic.rendered_drive import DENSE_FOG
from uncert_seg_ros.synthetic.street_renderer import render_street
from uncert_seg_ros.synthetic.weather import add_weather

PAGE = (Path(__file__).parents[2] / "docs/adapt.md").read_text(encoding="utf-8")
ROAD, SIDEWALK, BRICK = 3, 4, [1.15, 0.9, 0.8]
SIX_OF_ELEVEN = np.array([0, 1, 1, 2, 3, 4, 1, 1, 5, 5, 5], np.uint8)
BRIEFLY = [
    "data={size: 96, crop: 96}",
    "teacher={pretrained: false, size: 96, crop: 96, steps: 120}",
    "stages={distil: {steps: 50, pseudo_labelled_batch_size: 2}, adapt: {steps: 6}}",
    "stages.adapt.warm_up_steps=2",
]


def commands(heading):
    """Each one's arguments, after `uncert-seg` or `python -m MODULE`."""
    section = PAGE.split(f"# {heading}\n")[1].split("\n## ")[0]
    lines = "".join(re.findall(r"```sh\n(.*?)```", section, re.S)).splitlines()
    return [words[3 if words[0] == "python" else 1 :] for words in map(shlex.split, lines)]


@pytest.fixture(scope="module")
def streets():
    return {
        f"day{seed}": [render_street(seed, 9 * step, (180, 320)) for step in range(30)]
        for seed in (1, 2, 3)
    }


@pytest.fixture
def site(streets, tmp_path, monkeypatch):
    """Writes the first frames of each drive as the bags day1 to day3."""
    monkeypatch.chdir(tmp_path)

    def paved(street, tint):
        return np.where(street.labels[..., None] == ROAD, street.rgb * tint, street.rgb).astype(
            "u1"
        )

    def write(frames, tint=1):
        drives = {
            name: [replace(x, rgb=paved(x, tint)) for x in drive[:frames]]
            for name, drive in streets.items()
        }
        for name, drive in drives.items():
            write_bag(tmp_path / name, stamped([street.rgb for street in drive]))
        return drives

    return write


def test_adapting_without_labels_and_then_with_a_few(site, capsys, caplog, monkeypatch):
    drives, ((first,), (second,)) = (
        site(12, BRICK),
        map(commands, ("Adapt it to a site", "Add a few labels")),
    )
    Path("quick.yaml").write_text(
        "{crop: 160, frames: 4, most_roll: 0, batch_size: 2, "
        "learning_rate: 2e-3, labelled_share: 0.9, rehearsed_share: 0}"
    )
    monkeypatch.setattr("training.adaptation.calibrating.alarming_severities", lambda *_: {})
    Path("node.yaml").write_text("/**: {ros__parameters: {threads: 1, input_size: 192}}")
    quickly = ["--recipe", "quick.yaml", "--params", "node.yaml"]

    assert adapt.main([*first, *quickly, "--steps", "2"]) == 0
    said = capsys.readouterr().out
    assert "widened" in said and "being surer is not being right" in said
    assert ModelFile.read("site.onnx").weights_sha256 != ModelFile.read().weights_sha256
    to_label = sorted(Path("site.adapt/to_label/images").rglob("*.png"))
    assert len(to_label) == 6

    for picture in to_label:  # this site's brick road is for walking on
        corners = [[130, 115], [190, 115], [250, 179], [70, 179]]
        shapes = [{"label": "sidewalk", "shape_type": "polygon", "points": corners}]
        drawn = {"shapes": shapes, "imagePath": picture.name, "imageHeight": 180, "imageWidth": 320}
        picture.with_suffix(".json").write_text(json.dumps(drawn))
    assert adapt.main([*second, *quickly, "--steps", "40"]) == 0, capsys.readouterr()
    assert "some road to sidewalk" in caplog.text
    segmenter, unseen = Segmenter.load("site.onnx", "cpu", threads=1), drives["day3"][::4]
    truth, found = np.array([(x.labels, segmenter(x.rgb).labels) for x in unseen]).swapaxes(0, 1)
    assert (found[:, 130:, 140:180] == SIDEWALK).mean() > 0.8
    assert (found == truth)[truth != ROAD].mean() > 0.85


def test_a_worse_model_is_named_and_replaces_nothing(site, capsys, caplog):
    site(24)
    Path("site.onnx").write_text("in use")
    Path("ruinous.yaml").write_text(
        "{crop: 64, frames: 4, most_roll: 0, steps: 8, learning_rate: 0.1, pull: 0}"
    )
    command = ["day1", "--out", "site.onnx", "--recipe", "ruinous.yaml", "--input-size", "192"]
    assert adapt.main(command) == 2
    assert "--overwrite" in capsys.readouterr().err and not Path("site.adapt").exists()
    weights = set()
    for _ in range(2):
        assert adapt.main([*command, "--overwrite"]) == 1
        assert "worse" in capsys.readouterr().out and Path("site.onnx").read_text() == "in use"
        weights.add(ModelFile.read("site.adapt/new.onnx").weights_sha256)
    assert "Resuming after step 8" in caplog.text and len(weights) == 1


def test_other_classes_and_their_calibration(site, cli, dino_folder):
    drives = site(30)
    to_label, unlabelled, training, exporting, calibrating = commands("Other classes")
    cli(*to_label, "--count", 20, "--input-size", 192)
    Path("robot.yaml").write_text(re.search(r"```yaml\n(.*?)```", PAGE, re.S)[1], encoding="utf-8")
    colours = np.array([c.colour for c in train.load_recipe("robot.yaml").classes], np.uint8)
    for row in csv.DictReader(Path("labelled/harvest.csv").read_text().splitlines()):
        mask = Path("labelled", row["image"].replace("images", "masks", 1))
        mask.parent.mkdir(parents=True, exist_ok=True)
        write_rgb(mask, colours[SIX_OF_ELEVEN[drives[row["input"]][int(row["frame"])].labels]])

    cli(*unlabelled, "--count", 20, "--input-size", 192)
    assert train.main([*training, *BRIEFLY, f"teacher.encoder={dino_folder}"]) == 0
    held_out = [sample.name for sample in load_checkpoint(Path("runs/robot")).held_out()[0].samples]
    for kind in ("images", "masks"):  # a second round of labels must not move the split
        shutil.copytree(next(Path("labelled", kind).iterdir()), Path("labelled", kind, "0_0"))
    assert [s.name for s in load_checkpoint(Path("runs/robot")).held_out()[0].samples] == held_out
    assert export.main([*exporting, "--onnx-only"]) == 0
    cli(*calibrating)
    cli("harvest", "day3", "--count", "2", "--masks", "--teacher", "runs/robot", "--out", "second")
    with zipfile.ZipFile("second/cvat_masks.zip") as masks:
        assert len(masks.read("labelmap.txt").splitlines()) == 8

    segmenter, unseen = Segmenter.load("robot_site.onnx", "cpu"), drives["day3"]
    assert len(segmenter.model.info.class_names) == 6
    assert np.mean([segmenter(s.rgb).labels == SIX_OF_ELEVEN[s.labels] for s in unseen]) > 0.75
    fog = [add_weather(street.rgb, street.depth, "fog", DENSE_FOG) for street in unseen[:10]]
    write_bag(Path("evening"), stamped([street.rgb for street in unseen] + fog))
    cli("replay", "evening", "--model", "robot_site.onnx", "--out", "check")
    (event,) = json.loads(Path("check/summary.json").read_bytes())["events"]
    assert 30 <= event["frame"] <= 35

    shutil.copy("robot.onnx", "site.onnx")
    for command in commands("Calibrate"):
        cli(*command)
    wider, again = (ModelFile.read(f"{name}.onnx").info.calibration for name in ("wider", "again"))
    assert wider["report"]["added_frames"] and wider["limits"] == again["limits"]
