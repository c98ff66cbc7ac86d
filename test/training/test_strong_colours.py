import cv2
import numpy as np
import pytest
import torch

from training.data.augmentation import Augmentation
from training.data.colour import colour_mix
from training.data.strong_colours import equalised, strongly_coloured
from training.recipes.data_schema import AugmentSpec

KEYS = {
    "strong_colours": "source",
    "strong_student_colours": "student_view",
    "strong_teacher_colours": "teacher_view",
}


def test_equalising_matches_opencv():
    plane = np.random.default_rng(0).normal(90, 20, (64, 64)).clip(0, 255).astype(np.uint8)
    ours = equalised(torch.tensor(plane)[None, None] / 255)[0, 0].numpy() * 255
    assert np.abs(ours - cv2.equalizeHist(plane)).max() < 1


def test_a_turn_of_the_hue_keeps_grey_and_adds_up():
    assert colour_mix(77) @ np.ones(3) == pytest.approx(np.ones(3))
    assert colour_mix(50) @ colour_mix(58) == pytest.approx(colour_mix(108))


def test_the_share_is_changed_and_takes_every_hue():
    torch.manual_seed(0)
    green = torch.tensor([0.3, 0.6, 0.3]).view(1, 3, 1, 1).repeat(600, 1, 4, 4)
    changed = strongly_coloured(green, 0.5, np.random.default_rng(0))
    assert (changed != green).flatten(1).any(dim=1).float().mean() == pytest.approx(0.5, abs=0.07)
    assert changed.mean(dim=(2, 3)).argmax(dim=1).bincount().min() > 40


@pytest.mark.parametrize("key", KEYS)
def test_each_key_changes_its_own_pictures_and_no_label(key):
    torch.manual_seed(0)
    batch = {name: torch.randint(256, (8, 16, 16, 3)).float() for name in KEYS.values()}
    batch |= {"labels": torch.randint(2, (8, 16, 16)).byte(), "emphasis": torch.ones(8, 16, 16)}
    augmented = Augmentation(AugmentSpec(**{key: 1}), ["a", "b"])(batch, np.random.default_rng(0))
    assert [name for name in batch if not torch.equal(batch[name], augmented[name])] == [KEYS[key]]
