"""Graphs from other libraries, against their own outputs."""

import shlex

import numpy as np
import onnx
import pytest
import torch
from torch import nn
from torch.nn import functional

from uncert_seg_ros import Segmenter
from uncert_seg_ros.adoption.class_lists import class_names
from uncert_seg_ros.perception.backends.onnx_runtime import CPU, open_session
from uncert_seg_ros.perception.half_precision import to_mixed_precision
from uncert_seg_ros.perception.image_files import find_images, read_rgb
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.synthetic.street_renderer import render_street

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
    def adopted(network, *options, example=IMAGES[:1], free=(2, 3), opset=17, status=0, names=None):
        axes = {"pixels": dict(zip(free, "hw", strict=False))}
        named = {
            "input_names": ["pixels"],
            "dynamic_axes": axes,
            "opset_version": opset,
            "output_names": names,
        }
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
    assert sum(map(found.chance_of, NAMES)) == pytest.approx(1, abs=1e-4)
    grid = functional.interpolate(logits, found.grid_chances.shape[1:], mode="bilinear")
    assert np.abs(found.grid_chances - grid.softmax(dim=1)[0].detach().numpy()).mean() < 0.015
    assert found.unknown is None
    return found


@pytest.mark.parametrize("make", [from_torchvision, from_smp, from_transformers])
def test_its_labels_and_softmax_are_the_originals(adopt, tmp_path, make, cli):
    network = settled(make)
    adopt(network)
    assert len(assert_equal_to(network(IMAGES[:1]), tmp_path).descriptor) >= 64
    assert "softmax" in cli("inspect", tmp_path / "ours.onnx")


def test_a_new_opset_is_lowered_and_suits_tensorrt_in_half_precision(adopt, tmp_path):
    network = settled(from_transformers)
    adopt(network, opset=20)
    found = assert_equal_to(network(IMAGES[:1]), tmp_path)
    model = ModelFile.read(tmp_path / "ours.onnx")
    half = to_mixed_precision(model.content)
    typed = onnx.shape_inference.infer_shapes(onnx.load_from_string(half), check_type=True)
    assert [entry.version for entry in typed.opset_import] == [18]
    assert [node.op_type for node in typed.graph.node if "image" in node.input] == ["Cast"]
    in_half = [
        node.output[0].endswith("/fp16") for node in typed.graph.node if node.op_type == "Conv"
    ]
    assert in_half[-2:] == [False, False] and all(in_half[:-2])  # but for scores and chances
    ModelFile.from_graph(half, model.info).write(tmp_path / "half.onnx")
    halved = Segmenter.load(tmp_path / "half.onnx", "cpu", threads=1)(STREETS[0].rgb)
    assert np.mean(halved.labels == found.labels) >= 0.995


def test_fixed_nhwc_bgr_probabilities_of_an_old_opset(adopt, tmp_path, small):
    def after(logits):
        return functional.interpolate(logits, SIZE, mode="bilinear").permute(0, 2, 3, 1).softmax(3)

    network = Around(small, lambda x: x[..., [2, 1, 0]].permute(0, 3, 1, 2), after)
    adopt(network, "--bgr", example=IMAGES[:1].permute(0, 2, 3, 1), free=(), opset=11)
    assert_equal_to(small(IMAGES[:1]), tmp_path)
    assert Segmenter.load(tmp_path / "ours.onnx")(np.zeros((30, 20, 3), np.uint8)).size == (30, 20)


def upsampled(logits):
    return functional.interpolate(logits, SIZE, mode="bilinear")


@pytest.mark.parametrize(
    "after",
    [
        lambda x: upsampled(x).argmax(dim=1, keepdim=True),
        lambda x: upsampled(x).softmax(dim=1).argmax(dim=1).float()[:, None],
        lambda x: (upsampled(x).argmax(dim=1).int(), x),
        lambda x: x.log_softmax(dim=1),
        lambda x: (x / 4).sigmoid().permute(0, 2, 3, 1),
    ],
    ids=["argmax", "float ids", "ids and logits", "log softmax", "sigmoid, channels last"],
)
def test_the_scores_are_found_behind_what_an_exporter_adds(adopt, tmp_path, small, after, request):
    adopt(Around(small, after=after))
    assert_equal_to(small(IMAGES[:1]) / (4 if "sigmoid" in request.node.name else 1), tmp_path)


def test_an_opset_from_before_the_present_resize_keeps_its_results(adopt, tmp_path, small):
    network = Around(
        small, after=lambda x: functional.interpolate(x, scale_factor=4, mode="bilinear")
    )
    adopt(network, opset=10)
    theirs = open_session((tmp_path / "theirs.onnx").read_bytes(), [CPU], 1)
    logits = theirs.run(None, {"pixels": IMAGES[:1].contiguous().numpy()})[0]
    assert_equal_to(torch.tensor(logits), tmp_path)


def test_a_head_that_is_named_auxiliary_is_passed_over(adopt, tmp_path, small, caplog):
    adopt(Around(small, after=lambda x: (-x, x + 0)), names=["aux_logits", "logits"])
    assert_equal_to(small(IMAGES[:1]), tmp_path)
    assert "of the outputs aux_logits, logits, it takes logits" in caplog.text


def test_a_sequence_a_huge_input_and_other_files(adopt, small, cli, tmp_path):
    adopt(small, free=())
    graph, told = tmp_path / "theirs.onnx", ("--classes", *NAMES, "--mean", *MEAN, "--std", *STD)
    told += ("--out", tmp_path / "ours.onnx")
    model = onnx.load(graph)
    for operator, status in (("SplitToSequence", 2), ("SequenceConstruct", 0)):
        listed = onnx.load_from_string(model.SerializeToString())
        output = listed.graph.output.pop().name
        listed.graph.node.append(onnx.helper.make_node(operator, [output], ["list"]))
        listed.graph.output.append(onnx.helper.make_tensor_sequence_value_info("list", 1, None))
        onnx.save(listed, graph)
        assert ("list (no tensor)" in cli("adopt", graph, *told, status=status)) == bool(status)
    assert_equal_to(small(IMAGES[:1]), tmp_path)
    sides = model.graph.input[0].type.tensor_type.shape.dim
    sides[2].dim_value, sides[3].dim_value = 5000, 7000
    onnx.save(model, graph)
    assert "takes 7000x5000, and a side may be at most" in cli("adopt", graph, *told, status=2)
    for name, content in (("config.json", '{"a": 1}'), ("empty.onnx", "")):
        (tmp_path / name).write_text(content)
        assert "cannot be read as an ONNX" in cli("adopt", tmp_path / name, *told, status=2)


def test_the_command_that_it_suggests_can_be_pasted(adopt, small, tmp_path):
    out = tmp_path / "Bob's $robot; v2.onnx"
    words = shlex.split(adopt(small, "--out", out).splitlines()[-1])
    assert words[words.index("--model") + 1] == str(out)


@pytest.mark.parametrize(
    ("graph", "options"),
    [
        ("auxiliary_output_first/input", ["--output", "out1"]),
        ("sigmoid_per_class/input", []),
        ("uint8_input/input", []),
        ("uint8_input/input", ["--mean", 0, 0, 0, "--std", 1, 1, 1]),
        ("one_channel/input", ["--classes", "other", "road"]),
        ("fp16_casts_last/input", []),
        ("free_channels/input", ["--input-size", 96]),
        ("keras_opset_11/input", []),
        ("int8/input", []),
        ("int8/dynamic", []),
    ],
)
def test_graphs_as_exporters_write_them_equal_their_twins(data, cli, tmp_path, graph, options):
    graph = data.parent / f"cases/onnx_{graph}.onnx"
    told = ["--classes", "sky", "road", "plants", "other", "--mean", *MEAN, "--std", *STD]
    told += ["--out", tmp_path / "ours.onnx"]
    rgb, found = read_rgb(find_images(graph.parent / "images")[0]), []
    if "--output" in options:
        assert "outputs out0, out1 each" in cli("adopt", graph, *told, status=2)
    for_twin = [] if options[:1] in (["--output"], ["--mean"]) else options
    for path, more in ((graph, options), (graph.with_stem("clean"), for_twin)):
        cli("adopt", path, *told, *more)
        found.append(Segmenter.load(tmp_path / "ours.onnx", "cpu", threads=1)(rgb))
    assert np.mean(found[0].labels == found[1].labels) > 0.98
    assert np.mean(found[0].uncertain == found[1].uncertain) > 0.97
    assert np.abs(found[0].chance_of("road") - found[1].chance_of("road")).mean() < 0.01


def test_with_labels_it_is_fitted_and_then_works_as_ours(adopt, small, cli, tmp_path, folder_of):
    frames = folder_of([s.rgb for s in STREETS])
    masks = folder_of([FIVE_OF_ELEVEN[s.labels] for s in STREETS], "masks")
    printed = adopt(small, "--images", frames, "--labels", masks)
    assert "14 labelled frames (accuracy" in printed and "calibrated on 14" in printed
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
    assert "only class ids" in adopt(Around(small, after=lambda x: x.argmax(dim=1) + 1), status=2)
    assert "gives NaN" in adopt(Around(small, before=torch.sqrt), status=2)
    assert "no tensor nowhere; its outputs are" in adopt(small, "--output", "nowhere", status=2)
    assert "--classes other road" in adopt(small, "--classes", "road", status=2)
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
        b"crop,1\ndry soil,0",
        b"dry soil\t0\r\ncrop\t1",
        b"dry soil; 0\ncrop; 1",
        b"dry soil,120,80,0\ncrop,0,255,0",
        b"1,crop,0,255,0\n0,dry soil,120,80,0",
    ],
)
def test_classes_from_a_file(tmp_path, content):
    (tmp_path / "classes.txt").write_bytes(content)
    assert class_names([str(tmp_path / "classes.txt")]) == ["dry soil", "crop"]


def test_a_heading_over_numbered_classes_is_not_taken_for_a_class(tmp_path):
    (tmp_path / "classes.csv").write_text("id,name\n0,soil\n1,crop\n")
    with pytest.raises(InputError, match="but not 'id,name'"):
        class_names([str(tmp_path / "classes.csv")])


@pytest.mark.parametrize(
    "content",
    [
        '["lane 2", "2 wheeler"]',
        '{"2 wheeler": 1, "lane 2": 0}',
        '{"id2label": {"1": "2 wheeler", "0": "lane 2"}}',
    ],
)
def test_classes_from_json_and_with_numbers_in_their_names(tmp_path, content):
    (tmp_path / "config.json").write_text(content)
    assert class_names([str(tmp_path / "config.json")]) == ["lane 2", "2 wheeler"]
