"""The shipped file on real test data: the floors under its card's figures."""

import numpy as np

from training.evaluate import evaluate
from uncert_seg_ros.files import shipped
from uncert_seg_ros.perception.image_files import find_images, read_rgb


def test_its_figures_on_camvid_and_india(data):
    camvid, india = evaluate(shipped("models/street.onnx"), ["camvid/test", "idd_lite/test"])[
        "results"
    ]
    assert camvid["miou"] >= 0.57 and camvid["auroc"] >= 0.87
    assert india["accuracy"] >= 0.815 and india["auroc"] >= 0.87
    assert india["certain_accuracy"] >= 0.93 and india["certain_share"] >= 0.65


def test_it_finds_unknown_objects(data):
    sets = ["anomaly/road_anomaly", "anomaly/road_obstacle21"]
    large, small = evaluate(shipped("models/street.onnx"), sets)["results"]
    assert large["average_precision"] >= 0.65 and small["average_precision"] >= 0.8
    assert max(large["taken_for_road"], small["taken_for_road"]) <= 0.2


def test_it_doubts_blank_frames(segmenter):
    noise = np.random.default_rng(0).integers(256, size=(360, 640, 3), dtype=np.uint8)
    for frame in (noise, np.zeros_like(noise), np.full_like(noise, 255)):
        assert segmenter(frame).uncertain.mean() >= 0.7


def test_it_doubts_turned_and_underwater_frames(segmenter, data):
    for folder, step in (("camvid/test", -1), ("suim/test/images", 1)):
        frames = (read_rgb(path)[::step, ::step] for path in find_images(data / folder)[::5])
        assert np.mean([segmenter(rgb).uncertain.mean() for rgb in frames]) >= 0.7
