"""The chances that a Prediction gives, for each version of the model file."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from uncert_seg_ros import InputError, Prediction, Segmenter
from uncert_seg_ros.perception import onnx_envelope
from uncert_seg_ros.perception.model_file import METADATA_KEY, ModelFile, ModelInfo

INFO = ModelInfo(["road", "grass", "person"], [(0, 0, 0)] * 3, 8, 4, "cosine", 0.5, (0, 1))
LABELS = np.repeat([[0, 0, 0, 0, 1, 1, 2, 2]], 4, axis=0).astype(np.uint8)
SCORE = np.repeat([[1, 1, 1, 1, 0.5, 0.5, 0.25, 0.25]], 4, axis=0).astype(np.float32)
CHANCES = np.array([[[0.8, 0]], [[0.2, 0.2]], [[0, 0.4]], [[0, 0.4]]], np.float32)


def prediction(info=INFO, chances=None):
    return Prediction(None, LABELS, SCORE, None, info, (2, 4), chances)


def test_chances_are_summed_and_interpolated_between_the_cells_centres():
    found = prediction(chances=CHANCES)
    assert found.chance_of("road")[0] == pytest.approx([0.8, 0.6, 0.2, 0])
    assert found.chance_of("grass", "road", "road")[1] == pytest.approx([1, 0.8, 0.4, 0.2])
    assert found.unknown[0] == pytest.approx([0, 0.1, 0.3, 0.4])
    assert found.chance_of(*INFO.class_names) + found.unknown == pytest.approx(1)
    assert found.chance_image("road")[0].tolist() == [204, 153, 51, 0]
    assert found.unknown_image[0] == pytest.approx([0, 25.5, 76.5, 102], abs=0.5)
    assert found.chance_of("road").dtype == found.unknown.dtype == np.float32
    assert prediction(chances=CHANCES[:3]).unknown is None


def test_the_expected_accuracy_trusts_only_calibrated_chances():
    info = replace(INFO, accuracy_map=[[0, 1], [0.1, 0.9]])
    assert prediction(info, CHANCES).expected_accuracy == pytest.approx((0.9 + 0.5) / 2)
    info = replace(info, training={"chances_from": "9 frames"})
    assert prediction(info, CHANCES).expected_accuracy == pytest.approx((0.8 + 0.4) / 2)


def test_without_the_output_it_is_the_chance_of_being_right_where_the_label_is():
    found = prediction(replace(INFO, accuracy_map=[[0, 1], [0.1, 0.9]]))
    assert found.chance_of("road", "person")[0] == pytest.approx([0.9, 0.9, 0, 0.3])
    assert found.grid_chance_of("road") == pytest.approx(np.array([[0.9, 0]]))
    assert found.chance_of("road").dtype == found.grid_chance_of("road").dtype == np.float32
    assert found.unknown is found.grid_unknown is found.unknown_image is None


def test_without_an_accuracy_map_a_chance_is_over_one_half_where_the_label_is_certain():
    found = prediction()
    assert ((found.chance_of(*INFO.class_names) > 0.5) == ~found.uncertain).all()


@pytest.mark.parametrize("chances", [None, CHANCES])
def test_no_class_has_no_chance_and_a_strange_one_is_refused(chances):
    assert prediction(chances=chances).chance_of().tolist() == [[0] * 4] * 2
    with pytest.raises(InputError, match="no class 'lawn'; its classes are road, grass, person"):
        prediction(chances=chances).chance_of("road", "lawn")


@pytest.mark.parametrize(("commit", "version"), [("7571518", 1), ("4f8b21d", 2)])
def test_released_models_give_chances_and_keep_their_version_and_hash(
    released, tmp_path, clear, commit, version
):
    path = released / "model.onnx"
    if version == 2:
        command = ["git", "-C", Path(__file__).parent, "show", f"{commit}:models/street.onnx"]
        (path := tmp_path / "street.onnx").write_bytes(subprocess.check_output(command))
    model = ModelFile.read(path)
    incident = json.loads((released.with_name(commit) / "incident/incident.json").read_bytes())
    assert model.at_size(incident.get("input_size")).sha256 == incident["model_sha256"]
    model.write(tmp_path / "again.onnx")
    stored = onnx_envelope.split((tmp_path / "again.onnx").read_bytes())[1][METADATA_KEY]
    assert json.loads(stored)["format_version"] == version
    for size in (None, *map(int, model.info.other_sizes or ())):
        found = Segmenter.load(path, "cpu", threads=1, input_size=size)(clear[0])
        road = found.labels == model.info.class_names.index("road")
        chance = found.chance_of("road")
        assert chance[road].mean() > 0.5 and not chance[~road].any() and found.unknown is None
