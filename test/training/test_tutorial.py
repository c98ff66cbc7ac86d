"""docs/your_own_robot.md, on rendered drives with six classes."""

import csv
import json
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
from messages import stamped, write_bag

from training import export, train
from training.engine.checkpoints import load_checkpoint
from uncert_seg_ros import Segmenter
from uncert_seg_ros.perception.image_files import write_rgb
from uncert_seg_ros.synthetic.rendered_drive import DENSE_FOG
from uncert_seg_ros.synthetic.street_renderer import render_street
from uncert_seg_ros.synthetic.weather import add_weather

PAGE = Path(__file__).parents[2] / "docs/your_own_robot.md"
SIX_OF_ELEVEN = np.array([0, 1, 1, 2, 3, 4, 1, 1, 5, 5, 5], np.uint8)
BRIEFLY = [
    "data={size: 96, crop: 96}",
    "teacher={pretrained: false, size: 96, crop: 96, steps: 120}",
    "stages={distil: {steps: 50, taught_batch_size: 2}, adapt: {steps: 6, warm_up_steps: 2}}",
]


def test_from_a_bag_to_a_calibrated_model(tmp_path, monkeypatch, cli, dino_folder):
    monkeypatch.chdir(tmp_path)
    drives = {
        f"day{seed}": [render_street(seed, 9 * step, (180, 320)) for step in range(30)]
        for seed in (1, 2, 3)
    }
    for name, streets in drives.items():
        write_bag(tmp_path / name, stamped([street.rgb for street in streets]))
    cli("harvest", "day1", "day2", "--varied", "--count", "20", "--masks", "--out", "labelled")

    recipes = re.findall(r"```yaml\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.S)
    for name, recipe in zip(("robot.yaml", "round3.yaml"), recipes, strict=True):
        Path(name).write_text(recipe, encoding="utf-8")
    assert train.load_recipe("round3.yaml").data.source[-1].masks.suffix == ".zip"
    colours = np.array([c.colour for c in train.load_recipe("robot.yaml").classes], np.uint8)
    for row in csv.DictReader(Path("labelled/harvest.csv").read_text().splitlines()):
        mask = Path("labelled", row["image"].replace("images", "masks", 1))
        mask.parent.mkdir(parents=True, exist_ok=True)
        write_rgb(mask, colours[SIX_OF_ELEVEN[drives[row["input"]][int(row["frame"])].labels]])

    cli("harvest", "day1", "day2", "--count", "20", "--out", "harvested")
    assert train.main(["robot.yaml", *BRIEFLY, f"teacher.encoder={dino_folder}"]) == 0
    held_out = [sample.name for sample in load_checkpoint(Path("runs/robot")).held_out()[0].samples]
    for kind in ("images", "masks"):  # a second round of labels must not move the split
        shutil.copytree(next(Path("labelled", kind).iterdir()), Path("labelled", kind, "0_0"))
    assert [s.name for s in load_checkpoint(Path("runs/robot")).held_out()[0].samples] == held_out
    assert export.main(["runs/robot", "--out", "robot.onnx", "--onnx-only"]) == 0
    cli("calibrate", "day1", "day2", "--model", "robot.onnx", "--out", "robot_site.onnx")
    cli("harvest", "day3", "--count", "2", "--masks", "--teacher", "runs/robot", "--out", "second")
    with zipfile.ZipFile("second/cvat_masks.zip") as masks:
        assert len(masks.read("labelmap.txt").splitlines()) == 8

    segmenter, unseen = Segmenter.load("robot_site.onnx", "cpu"), drives["day3"]
    assert len(segmenter.model.info.class_names) == 6
    assert np.mean([segmenter(s.rgb).labels == SIX_OF_ELEVEN[s.labels] for s in unseen]) > 0.75
    fog = [add_weather(street.rgb, street.depth, "fog", DENSE_FOG) for street in unseen[:10]]
    write_bag(tmp_path / "evening", stamped([street.rgb for street in unseen] + fog))
    cli("replay", "evening", "--model", "robot_site.onnx", "--out", "check")
    (event,) = json.loads(Path("check/summary.json").read_bytes())["events"]
    assert 30 <= event["frame"] <= 35
