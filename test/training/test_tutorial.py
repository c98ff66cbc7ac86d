"""docs/your_own_robot.md, on rendered drives with six classes."""

import csv
import json
import re
from pathlib import Path

import numpy as np
from messages import stamped, write_bag

from training import export, train
from uncert_seg_ros import Segmenter
from uncert_seg_ros.perception.image_files import write_rgb
from uncert_seg_ros.synthetic.street_renderer import render_street
from uncert_seg_ros.synthetic.weather import add_weather

PAGE = Path(__file__).parents[2] / "docs/your_own_robot.md"
SIX_OF_ELEVEN = np.array([0, 1, 1, 2, 3, 4, 1, 1, 5, 5, 5], np.uint8)
BRIEFLY = [
    "data={size: 80, crop: 64}",
    "network={pretrained: false, width: 32, blocks: [1, 1, 1], frozen: nothing}",
    "stages.pretrain={steps: 100, batch_size: 4, learning_rate: 4e-3}",
    "stages.adapt={steps: 20, batch_size: 4}",
]


def test_from_a_bag_to_a_calibrated_model(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    drives = {
        f"day{seed}": [render_street(seed, 9 * step, (180, 320)) for step in range(30)]
        for seed in (1, 2, 3)
    }
    for name, streets in drives.items():
        write_bag(tmp_path / name, stamped([street.rgb for street in streets]))
    cli("harvest", "day1", "day2", "--varied", "--count", "40", "--masks", "--out", "labelled")

    recipe = re.search(r"```yaml\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.S)[1]
    Path("robot.yaml").write_text(recipe, encoding="utf-8")
    colours = np.array([c.colour for c in train.load_recipe("robot.yaml").classes], np.uint8)
    for row in csv.DictReader(Path("labelled/harvest.csv").read_text().splitlines()):
        mask = Path("labelled", row["image"].replace("images", "masks", 1))
        mask.parent.mkdir(parents=True, exist_ok=True)
        write_rgb(mask, colours[SIX_OF_ELEVEN[drives[row["input"]][int(row["frame"])].labels]])

    cli("harvest", "day1", "day2", "--count", "10", "--out", "harvested")
    assert train.main(["robot.yaml", *BRIEFLY]) == 0
    assert export.main(["runs/robot", "--out", "robot.onnx", "--onnx-only"]) == 0
    cli("calibrate", "day1", "day2", "--model", "robot.onnx", "--out", "robot_site.onnx")

    segmenter, unseen = Segmenter.load("robot_site.onnx", "cpu"), drives["day3"]
    assert len(segmenter.model.info.class_names) == 6
    assert np.mean([segmenter(s.rgb).labels == SIX_OF_ELEVEN[s.labels] for s in unseen]) > 0.75
    night = [add_weather(street.rgb, street.depth, "night", 0.9) for street in unseen[:10]]
    write_bag(tmp_path / "evening", stamped([street.rgb for street in unseen] + night))
    cli("replay", "evening", "--model", "robot_site.onnx", "--out", "check")
    (event,) = json.loads(Path("check/summary.json").read_bytes())["events"]
    assert 30 <= event["frame"] <= 35
