import math
from contextlib import nullcontext

import numpy as np
import pytest
import tiny
import torch
from one_step import method_and_batch

from training.data.augmentation import Augmentation
from training.data.corruptions import CORRUPTIONS
from training.losses.doubt import doubt_loss
from training.recipes.data_schema import AugmentSpec

CLASSES = ["wall", "ground", "person"]


def augmented(**spec):
    """Grey crops: a wall above the ground, and in the first one a white person."""
    torch.manual_seed(0)
    images, labels = torch.full((16, 64, 64, 3), 100.0), torch.zeros(16, 64, 64, dtype=torch.uint8)
    labels[:, 40:] = 1
    images[0, 20:40, 10:20], labels[0, 20:40, 10:20] = 255, 2
    augmentation = Augmentation(AugmentSpec(**spec), CLASSES)
    augmentation.cutouts = (
        torch.tensor([255, 0, 0, 255]).byte().view(1, 4, 1, 1).repeat(1, 1, 32, 32)
    )
    batch = {"source": images, "labels": labels, "emphasis": torch.ones(16, 64, 64)}
    return batch, augmentation(batch, np.random.default_rng(0))


def test_a_rare_class_is_pasted_with_its_label():
    _, after = augmented(rare_classes=["person"], rare_share=1)
    person = after["labels"] == 2
    assert person.any(dim=2).any(dim=1).sum() == 2
    assert person.equal(after["source"][..., 0] > 177)


def test_obstacles_lie_on_the_ground_are_unknown_and_weigh_more():
    before, after = augmented(obstacles=1, ground=["ground"])
    unknown, changed = after["labels"] == 254, (after["source"] != before["source"]).any(dim=3)
    assert unknown.any(dim=2).any(dim=1).all() and not unknown[:, :32].any()
    assert changed[unknown].float().mean() > 0.95
    assert after["emphasis"][unknown].mean() > 1.2 and (after["emphasis"][~unknown] == 1).all()


@pytest.mark.parametrize("kind", ["strangers", "turned"])
def test_a_strange_or_turned_picture_is_unknown_throughout(kind):
    assert (augmented(**{kind: 1})[1]["labels"] == 254).all()


@pytest.mark.parametrize("effect", [effect for effect, _ in CORRUPTIONS])
def test_each_corruption_changes_the_picture_and_not_its_shape(effect):
    images = torch.rand(2, 3, 45, 45, generator=torch.manual_seed(0))
    changed = effect(images)
    assert changed.shape == images.shape and (changed - images).abs().mean() > 1e-3


def test_the_doubt_loss_is_the_surprise_at_being_right_or_wrong():
    cosines = torch.tensor([[0.66, 0.1], [0.66, 0.1], [0.2, 0.42], [0.9, 0.1]]).T.reshape(
        1, 2, 1, 4
    )
    right, wrong, unknown = (math.log1p(math.exp(x)) for x in (-2, 2, -1))
    found = doubt_loss(cosines, torch.tensor([[[0, 1, 254, 255]]]))
    assert float(found) == pytest.approx((right + wrong + unknown) / 3, abs=1e-5)


@pytest.mark.parametrize("method", ["gamma_ssl", "oodcon", "masked_ssl"])
def test_no_step_waits_for_the_device(method, monkeypatch):
    """A tensor on the meta device has no values, so asking for one raises."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # it knows no meta
    shares = "hardships: 1, rare_classes: [sign], things: 1, blanks: 1, strangers: 1, turned: 1"
    found, batch = method_and_batch(tiny.recipe(method, options=f"augment: {{{shares}}}"), raw=True)
    found.augmentation.cutouts = torch.zeros(2, 4, 32, 32, dtype=torch.uint8)
    batch = {name: tensor.to("meta") for name, tensor in batch.items()}
    losses = found.to("meta").train().losses(found.prepared(batch, np.random.default_rng(0)))
    assert all(loss.is_meta for loss in losses.values())
