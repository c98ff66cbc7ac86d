import math
from contextlib import nullcontext

import numpy as np
import pytest
import tiny
import torch
from one_step import method_and_batch
from PIL import Image

from training.data.augmentation import Augmentation
from training.data.corruptions import CORRUPTIONS
from training.data.image_set import ImageSet, Sample
from training.data.instances import Instances, instance_bank, near_instance_bank
from training.data.pool import ImagePool
from training.data.unknown import dense_fog
from training.losses.doubt import doubt_loss
from training.losses.unknown import unknown_loss
from training.recipes.data_schema import AugmentSpec, DataSpec, SetSpec
from uncert_seg_ros import InputError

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
    person = torch.tensor([0, 0, 255, 255]).byte().view(1, 4, 1, 1).repeat(1, 1, 32, 32)
    label = labels[0, 20, 10:11]
    augmentation.instances = Instances(person, torch.tensor([[0.4, 0.2, 0.4]]), label)
    augmentation.near_instances = Instances(person, torch.tensor([[0.2, 1.5, 3]]), label)
    batch = {"source": images, "labels": labels, "emphasis": torch.ones(16, 64, 64)}
    return batch, augmentation(batch, np.random.default_rng(0))


def test_a_rare_class_is_pasted_with_its_label():
    _, after = augmented(rare_classes=["person"], rare_share=1)
    person = after["labels"] == 2
    assert person.any(dim=2).any(dim=1).sum() == 2
    assert person.equal(after["source"][..., 0] > 177)


def test_obstacles_lie_on_the_ground_are_unknown_and_weigh_more():
    before, after = augmented(small_outliers=1, ground=["ground"])
    unknown, changed = after["labels"] == 254, (after["source"] != before["source"]).any(dim=3)
    assert unknown.any(dim=2).any(dim=1).all() and not unknown[:, :32].any()
    assert changed[unknown].float().mean() > 0.95
    assert after["emphasis"][unknown].mean() > 1.2 and (after["emphasis"][~unknown] == 1).all()


def test_an_instance_stands_on_the_ground_with_its_label():
    _, after = augmented(instances=1, instance_classes=["person"], ground=["ground"])
    person, (red, _, blue) = after["labels"][1:] == 2, after["source"][1:].unbind(3)
    assert person[:, 38:].any(dim=2).any(dim=1).all()
    assert (blue > red + 20)[person].all() and (blue > red + 20)[~person].float().mean() < 0.02
    assert not (after["labels"] == 254).any()


def test_a_near_instance_is_cut_off_by_the_edges_and_has_its_label():
    _, after = augmented(near_instances=1, instance_sets={"person": ["people"]}, ground=["ground"])
    person, (red, _, blue) = after["labels"][1:] == 2, after["source"][1:].unbind(3)
    top, bottom, sides = (
        x.flatten(1).any(dim=1) for x in (person[:, 0], person[:, -1], person[..., ::63])
    )
    assert (top | bottom).all() and sides.any() and not sides.all()
    assert (blue > red + 20)[person].float().mean() > 0.95
    assert (blue > red + 20)[~person].float().mean() < 0.03
    assert after["emphasis"][1:][person].mean() < 0.5


@pytest.mark.parametrize(
    ("kind", "brightens"),
    [
        ("paint", True),
        ("tar", True),
        ("manhole_covers", True),
        ("shadows", False),
        ("dappled_shade", True),
    ],
)
def test_flat_marks_change_only_the_ground_and_keep_its_label(kind, brightens):
    before, after = augmented(ground=["ground"], **{kind: 1})
    change = (after["source"] - before["source"])[..., 0]
    assert after["labels"].equal(before["labels"]) and not change[:, :40].any()
    assert change.min() < -10 and (change.max() > 10) == brightens


def test_dense_fog_is_unknown_only_where_it_hides_the_scene():
    before, after = augmented(dense_fog=1)
    hidden = after["labels"] == 254
    assert hidden[:, :12].float().mean() > 0.6 and hidden[:, -4:].float().mean() < 0.2
    assert after["labels"][~hidden].equal(before["labels"][~hidden])
    black, white = (
        (torch.manual_seed(1), dense_fog(torch.full((8, 3, 32, 32), x)))[1] for x in (0.0, 1.0)
    )
    contrast = (white[0] - black[0]).amax(dim=1)
    assert contrast[white[1]].max() < 0.031 < contrast[~white[1]].quantile(0.05)


def test_a_sidestep_moves_the_ground_with_its_labels_and_leaves_the_rest():
    images, labels = torch.zeros(8, 64, 64, 3), torch.zeros(8, 64, 64, dtype=torch.uint8)
    labels[:, 24:] = 1
    images[:, 24:, 28:36], labels[:, 24:, 28:36] = 255, 2
    spec = AugmentSpec(sidesteps=1, ground=["ground", "person"])
    batch = {"source": images, "labels": labels, "emphasis": torch.ones(8, 64, 64)}
    torch.manual_seed(0)
    after = Augmentation(spec, CLASSES)(batch, np.random.default_rng(0))
    stripe, known = after["labels"] == 2, after["labels"] != 255
    assert after["labels"][:, :24].equal(labels[:, :24]) and not stripe.equal(labels == 2)
    assert (stripe == (after["source"][..., 0] > 127))[known].float().mean() > 0.995


def bank(tmp_path, boxes, photos=()):
    """From one frame with a red person in each box, and from cut-out photos."""
    image, labels = np.zeros((100, 100, 3), np.uint8), np.zeros((100, 100), np.uint8)
    for box in boxes:
        image[box], labels[box] = (255, 0, 0), 2
    frames = ImageSet(SetSpec(name="a"), [Sample("a", lambda: image, lambda: labels)], CLASSES)
    source = ImagePool([frames], DataSpec(source=["a"], size=100, crop=32), CLASSES, tmp_path)
    samples = [Sample(path.name, None, path=path) for path in photos]
    return instance_bank(source, [2], {1: [ImageSet(SetSpec(name="b"), samples)]} if photos else {})


def test_the_bank_holds_whole_instances_and_cut_out_photos(tmp_path):
    cut_off, speck = np.s_[60:100, 70:80], np.s_[5:8, 5:8]
    Image.new("RGBA", (10, 40), (0, 255, 0, 255)).save(tmp_path / "photo.png")
    found = bank(tmp_path, [np.s_[20:60, 20:40], cut_off, speck], [tmp_path / "photo.png"])
    assert found.labels.tolist() == [2, 1] and found.shapes[:, 0].tolist() == [0.5, 0.25]
    assert found.cutouts[:, :, 90, 60].tolist() == [[255, 0, 0, 255], [0, 255, 0, 255]]


def test_the_near_bank_keeps_a_photo_tall_and_sharp(tmp_path):
    stripes = np.full((320, 80, 4), 255, np.uint8)
    stripes[::2, :, :3] = 0
    Image.fromarray(stripes).save(path := tmp_path / "photo.png")
    found = near_instance_bank(
        {2: [ImageSet(SetSpec(name="b"), [Sample("b", None, path=path)])]}, tmp_path
    )
    assert found.labels.tolist() == [2] and found.shapes[0, 1] >= 1
    assert found.cutouts[0, 0, :, 50].tolist() == [0, 255] * 160


def test_a_bank_that_cannot_be_filled_says_why(tmp_path):
    with pytest.raises(InputError, match="no source mask holds a whole instance"):
        bank(tmp_path / "first", [np.s_[60:100, 70:80]])
    Image.new("RGB", (10, 40)).save(tmp_path / "photo.jpg")
    with pytest.raises(InputError, match=r"photo\.jpg has no alpha"):
        bank(tmp_path / "second", [np.s_[20:60, 20:40]], [tmp_path / "photo.jpg"])


def test_the_unknown_loss_is_the_surprise_at_a_pixel_being_known_or_not():
    logits, labels = torch.tensor([[[[2.0, 2.0, 9.0]]]]), torch.tensor([[[254, 1, 255]]])
    unknown, known = (math.log1p(math.exp(x)) for x in (-2, 2))
    found = unknown_loss(logits, labels, torch.tensor([[[3.0, 1.0, 1.0]]]))
    assert float(found) == pytest.approx((3 * unknown + known) / 4, abs=1e-5)


@pytest.mark.parametrize("kind", ["whole_image_outliers", "turned"])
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
    shares = [f"{key}: 1" for key, value in AugmentSpec() if isinstance(value, (int, float))]
    named = "ground: [road], rare_classes: [sign], instance_sets: {sign: [people]}"
    options = f"augment: {{{named}, {', '.join(shares)}}}"
    recipe = tiny.recipe(method, "network.unknown_head=true", options=options)
    found, batch = method_and_batch(recipe, raw=True)
    found.augmentation.cutouts = cutouts = torch.zeros(2, 4, 32, 32, dtype=torch.uint8)
    instances = Instances(cutouts, torch.ones(2, 3), cutouts[:, 0, 0, 0])
    found.augmentation.instances = found.augmentation.near_instances = instances
    batch = {name: tensor.to("meta") for name, tensor in batch.items()}
    losses = found.to("meta").train().losses(found.prepared(batch, np.random.default_rng(0)))
    assert "unknown" in losses and all(loss.is_meta for loss in losses.values())
