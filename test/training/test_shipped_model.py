"""The shipped file on real test data: the floors under its card's figures."""

import numpy as np
from PIL import Image
from sklearn.metrics import average_precision_score

from training.evaluate import evaluate
from uncert_seg_ros.perception.image_files import find_images, read_rgb
from uncert_seg_ros.support.files import shipped
from uncert_seg_ros.synthetic.corruptions import HARMFUL


def test_its_figures_on_camvid_and_india(data):
    camvid, india = evaluate(shipped("models/street.onnx"), ["camvid/test", "idd_lite/test"])[
        "results"
    ]
    assert camvid["miou"] >= 0.58 and camvid["auroc"] >= 0.88
    assert india["accuracy"] >= 0.82 and india["miou"] >= 0.57 and india["auroc"] >= 0.87
    assert india["certain_accuracy"] >= 0.93 and india["certain_share"] >= 0.65


def test_it_finds_unknown_objects(data):
    sets = ["anomaly/road_anomaly", "anomaly/road_obstacle21"]
    large, small = evaluate(shipped("models/street.onnx"), sets)["results"]
    assert large["average_precision"] >= 0.65 and small["average_precision"] >= 0.8
    assert max(large["taken_for_road"], small["taken_for_road"]) <= 0.2


def test_its_chance_of_an_unknown_thing_finds_small_obstacles(segmenter, data):
    folder, truths, chances = data / "anomaly/road_obstacle21", [], []
    for path in find_images(folder / "images"):
        truth = np.asarray(Image.open(folder / "masks" / f"{path.stem}.png"))[::3, ::3]
        truths.append(truth[truth < 2])
        chances.append(segmenter(read_rgb(path)).unknown[::3, ::3][truth < 2])
    assert average_precision_score(np.concatenate(truths), np.concatenate(chances)) >= 0.87


def test_it_is_seldom_sure_and_wrong_in_dense_fog(segmenter, data):
    shares = []
    for path in find_images(data / "camvid/test")[::5]:
        truth = np.asarray(Image.open(data / "camvid/testannot" / f"{path.stem}.png"))
        found = segmenter(HARMFUL["fog"](read_rgb(path), 1))
        shares.append((~found.uncertain & (found.labels != truth))[truth < 11].mean())
    assert np.mean(shares) < 0.02


def test_it_doubts_blank_frames(segmenter):
    noise = np.random.default_rng(0).integers(256, size=(360, 640, 3), dtype=np.uint8)
    for frame in (noise, np.zeros_like(noise), np.full_like(noise, 255)):
        assert segmenter(frame).uncertain.mean() >= 0.7


def test_it_doubts_turned_and_underwater_frames(segmenter, data):
    turned = (read_rgb(path)[::-1, ::-1] for path in find_images(data / "camvid/test")[::5])
    assert min(segmenter(rgb).uncertain.mean() for rgb in turned) >= 0.95
    under_water = map(read_rgb, find_images(data / "suim/test/images"))
    assert np.mean([segmenter(rgb).uncertain.mean() for rgb in under_water]) >= 0.8
