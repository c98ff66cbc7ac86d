"""Graphs from other libraries, against their own outputs."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from uncert_seg_ros import Segmenter
from uncert_seg_ros.errors import InputError
from uncert_seg_ros.synthetic.street_renderer import render_street
from uncert_seg_ros.workflows.adopt import class_names

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
NAMES = ["ground", "wall", "sky", "thing", "other"]
SIZE = (96, 160)
STREETS = [render_street(seed, 9 * step, SIZE) for seed in (1, 2) for step in range(7)]
FIVE_OF_ELEVEN = np.array([2, 1, 4, 0, 0, 4, 4, 1, 3, 3, 3], np.uint8)
IMAGES = torch.tensor((np.array([s.rgb for s in STREETS]) / 255 - MEAN) / STD).float()
IMAGES = IMAGES.permute(0, 3, 1, 2)


class Around(nn.Module):
    def __init__(self, network, before=lambda x: x, after=lambda x: x):
        super().__init__()
        self.network, self.before, self.after = network, before, after

    def forward(self, images):
        return self.after(self.network(self.before(images)))


def from_torchvision():
    from torchvision.models.segmentation import lraspp_mobilenet_v3_large

    network = lraspp_mobilenet_v3_large(weights_backbone=None, num_classes=5)
    return Around(network, after=lambda x: x["out"])


def from_smp():
    from segmentation_models_pytorch import Unet

    return Unet("mobilenet_v2", encoder_weights=None, classes=5)


def from_transformers():
    from transformers import SegformerConfig, SegformerForSemanticSegmentation

    network = SegformerForSemanticSegmentation(SegformerConfig(num_labels=5, depths=[1] * 4))
    return Around(network, after=lambda x: x.logits)


def settled(make):
    """Untrained, but with batch statistics that fit, so that its labels vary."""
    torch.manual_seed(0)
    network = make()
    torch.optim.swa_utils.update_bn([IMAGES[:4]], network)
    return network.eval()


@pytest.fixture(scope="module")
def small():
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 16, 3, 2, 1), nn.ReLU(), nn.Conv2d(16, 16, 3, 2, 1), nn.ReLU()]
    network = nn.Sequential(*layers, nn.Conv2d(16, 5, 1))
    truth = torch.tensor(np.array([FIVE_OF_ELEVEN[s.labels[::4, ::4]] for s in STREETS])).long()
    optimiser = torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(40):
        optimiser.zero_grad()
        functional.cross_entropy(network(IMAGES), truth).backward()
        optimiser.step()
    return network.eval()


@pytest.fixture
def adopt(cli, tmp_path):
    def adopted(network, *options, example=IMAGES[:1], free=(2, 3), opset=17, status=0):
        axes = {"pixels": dict(zip(free, "hw", strict=False))}
        named = {"input_names": ["pixels"], "dynamic_axes": axes, "opset_version": opset}
        torch.onnx.export(network, (example,), tmp_path / "theirs.onnx", dynamo=False, **named)
        told = ("--classes", *NAMES, "--mean", *MEAN, "--std", *STD, "--input-size", SIZE[0])
        out = ("--out", tmp_path / "ours.onnx")
        return cli("adopt", tmp_path / "theirs.onnx", *told, *out, *options, status=status)

    return adopted


def assert_equal_to(logits, folder):
    chances = functional.interpolate(logits, SIZE, mode="bilinear").softmax(dim=1)[0].detach()
    found = Segmenter.load(folder / "ours.onnx", "cpu", threads=1)(STREETS[0].rgb)
    assert len(np.unique(found.labels)) > 2
    assert np.mean(found.labels == chances.argmax(dim=0).numpy()) >= 0.999
    assert found.score == pytest.approx(chances.amax(dim=0).numpy(), abs=1e-3)
    return found


@pytest.mark.parametrize("make", [from_torchvision, from_smp, from_transformers])
def test_its_labels_and_softmax_are_the_originals(adopt, tmp_path, make, cli):
    network = settled(make)
    adopt(network)
    assert len(assert_equal_to(network(IMAGES[:1]), tmp_path).descriptor) >= 64
    assert "softmax" in cli("inspect", tmp_path / "ours.onnx")


def test_fixed_nhwc_bgr_probabilities_of_an_old_opset(adopt, tmp_path, small):
    def after(logits):
        return functional.interpolate(logits, SIZE, mode="bilinear").permute(0, 2, 3, 1).softmax(3)

    network = Around(small, lambda x: x[..., [2, 1, 0]].permute(0, 3, 1, 2), after)
    adopt(network, "--bgr", example=IMAGES[:1].permute(0, 2, 3, 1), free=(), opset=11)
    assert_equal_to(small(IMAGES[:1]), tmp_path)
    assert Segmenter.load(tmp_path / "ours.onnx")(np.zeros((30, 20, 3), np.uint8)).size == (30, 20)


def test_with_labels_it_is_fitted_and_then_works_as_ours(adopt, small, cli, tmp_path, folder_of):
    frames = folder_of([s.rgb for s in STREETS])
    masks = folder_of([FIVE_OF_ELEVEN[s.labels] for s in STREETS], "masks")
    assert "14 labelled frames (accuracy" in adopt(small, "--images", frames, "--labels", masks)
    site = ("--model", tmp_path / "site.onnx")
    cli("calibrate", frames, "--model", tmp_path / "ours.onnx", "--out", site[1])
    assert " 0 alarm" in cli("replay", frames, *site, "--out", tmp_path / "out")
    negatives = folder_of([255 - s.rgb for s in STREETS], "negatives")
    assert " 1 alarm" in cli("replay", negatives, *site, "--out", tmp_path / "out")
    assert "3 frames" in cli("harvest", frames, *site, "--count", 3, "--out", tmp_path / "new")
    shuffled = (
        "--images",
        frames,
        "--labels",
        folder_of([(FIVE_OF_ELEVEN[s.labels] + 1) % 5 for s in STREETS], "wrong"),
    )
    assert "check --classes" in adopt(small, *shuffled, status=2)


def test_what_cannot_be_adopted_is_refused_with_the_reason(adopt, small, tmp_path):
    assert "only class ids" in adopt(Around(small, after=lambda x: x.argmax(dim=1)), status=2)
    assert "each of the 2 --classes" in adopt(small, "--classes", "a", "b", status=2)
    assert "divide yours by 255" in adopt(small, "--mean", 124, 116, 104, status=2)
    assert "no tensor nowhere" in adopt(small, "--features", "nowhere", status=2)
    assert not (tmp_path / "ours.onnx").exists()


@pytest.mark.parametrize(
    "content",
    [
        b"dry soil\ncrop",
        b"\xef\xbb\xbfdry soil \r\n\r\ncrop\r\n",
        b"1: crop\n0: dry soil",
        b'"0","dry soil",\n,,\n"1.0","crop",\n',
    ],
)
def test_classes_from_a_file(tmp_path, content):
    (tmp_path / "classes.txt").write_bytes(content)
    assert class_names([str(tmp_path / "classes.txt")]) == ["dry soil", "crop"]


def test_a_heading_over_numbered_classes_is_not_taken_for_a_class(tmp_path):
    (tmp_path / "classes.csv").write_text("id,name\n0,soil\n1,crop\n")
    with pytest.raises(InputError, match="but not 'id,name'"):
        class_names([str(tmp_path / "classes.csv")])
