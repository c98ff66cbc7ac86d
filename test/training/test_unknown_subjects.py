"""Photos of one unknown thing in its own surroundings, as a teacher labels them."""

import numpy as np
import pytest
import tiny
import torch
from PIL import Image

from training.data.catalogue import open_set
from training.data.subjects import with_unknown_subject
from training.engine.checkpoints import save_network
from training.engine.pseudo_labels import (
    LABELS_INDEX,
    label_name,
    pseudo_labelled_sets,
    teacher_recipe,
)
from training.networks.build import build_network
from training.recipes.data_schema import SetSpec, TeacherSpec
from uncert_seg_ros import InputError
from uncert_seg_ros.support.files import write_json

GRASS = np.full((84, 140), 5, np.uint8)


def features_with(*boxes):
    """A cell stands for 7×7 labels."""
    features = torch.tensor([1.0, 0]).repeat(12, 20, 1)
    for box in boxes:
        features[box] = torch.tensor([0, 1.0])
    return features


def test_the_largest_subject_is_unknown_its_outline_void_and_the_rest_kept():
    labels = with_unknown_subject(GRASS, features_with(np.s_[3:9, 9:17], np.s_[2:4, 2:4]))
    assert (labels[28:56, 70:112] == 254).all()
    assert (labels[[21, 62], 70:112] == 255).all() and (labels[28:56, [63, 118]] == 255).all()
    assert (labels[:, :50] == 5).all() and (labels[:10] == 5).all()


def test_the_subject_is_the_same_in_mixed_precision():
    features = features_with(np.s_[3:9, 9:17])
    with torch.autocast("cpu", torch.bfloat16):
        labels = with_unknown_subject(GRASS, features)
    assert (labels == with_unknown_subject(GRASS, features)).all()


@pytest.mark.parametrize("boxes", [[], [np.s_[5:7, 5:7]], [np.s_[1:11, 1:19]]])
def test_a_photo_without_one_subject_teaches_nothing(boxes):
    assert (with_unknown_subject(GRASS, features_with(*boxes)) == 255).all()


def test_a_teacher_marks_the_subject_only_in_the_set_that_asks_for_it(tmp_path, dino_folder):
    photo = np.full((128, 128, 3), (40, 160, 40), np.uint8)
    photo[32:96, 32:96] = 250, 20, 200
    (tmp_path / "photos").mkdir()
    Image.fromarray(photo).save(tmp_path / "photos/a.png")
    recipe = tiny.recipe("supervised")
    taught = teacher_recipe(recipe, TeacherSpec(encoder=str(dino_folder), size=128, crop=128))
    torch.manual_seed(0)
    save_network(tmp_path / "final.ckpt", build_network(taught, download=False), taught, None)
    sets = [
        open_set(SetSpec(name="outliers", root=tmp_path / "photos", unknown_subject=x), recipe)
        for x in (True, False)
    ]
    marked, plain = (
        found.samples[0].labels()
        for found in pseudo_labelled_sets(sets, tmp_path / "final.ckpt", recipe, tmp_path)
    )
    assert (marked[24:40, 24:40] == 254).all()
    assert (marked[:4] == 255).all(), "an untrained teacher is sure of nothing around it"
    assert plain.max() < len(recipe.classes)


def test_around_a_subject_only_the_trusted_classes_are_kept(tmp_path):
    recipe, teacher = tiny.recipe("supervised"), tmp_path / "labels"
    write_json(teacher / LABELS_INDEX, {"format_version": 1, "classes": recipe.class_names})
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (8, 2)).save(tmp_path / "photos/a.png")
    spec = SetSpec(
        name="outliers", root=tmp_path / "photos", unknown_subject=True, trusted=["vegetation"]
    )
    photos = open_set(spec, recipe)
    drawn = Image.fromarray(np.uint8([[3, 5, 254, 255]]))
    drawn.save(teacher / label_name(photos.samples[0], unknown_subject=True))
    (found,) = pseudo_labelled_sets([photos], teacher, recipe, tmp_path)
    assert found.samples[0].labels().tolist() == [[255, 5, 254, 255]]


def test_a_set_with_its_own_masks_has_no_unknown_subject():
    with pytest.raises(InputError, match="pseudo_labelled"):
        tiny.recipe("supervised", "data.source=[{name: rendered, unknown_subject: true}]")
