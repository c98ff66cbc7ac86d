"""The exported graph, against the network's own plain arithmetic."""

import hashlib
import sys
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import tiny
import torch

from training.data.catalogue import open_set
from training.deployment import calibrating, graphs
from training.deployment.calibrating import thinned
from training.deployment.deployed import Deployed
from training.engine.warm_start import graph_weights
from training.networks.build import build_network
from training.networks.dropout import with_fixed_masks
from training.networks.sampled import Sampled
from training.networks.segmentation import channels_first
from training.recipes.data_schema import SetSpec
from uncert_seg_ros import InputError, Segmenter
from uncert_seg_ros.calibration.chances import ChanceMap
from uncert_seg_ros.perception.backends import onnx_runtime, pytorch
from uncert_seg_ros.perception.backends.interface import BackendSettings
from uncert_seg_ros.perception.half_precision import to_mixed_precision
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.synthetic.street_renderer import render_street

PICTURES = [render_street(seed, 40, (80, 128)).rgb for seed in range(3)]
IMAGES = torch.tensor(np.array(PICTURES))
RNG = np.random.default_rng(0)
MATRIX, BIAS = (RNG.normal(0, 0.3, shape).astype(np.float32) for shape in ((11, 11), 11))
CHANCE_MAP = ChanceMap(MATRIX + np.eye(11, dtype=np.float32), BIAS, 0.7, 1.5)


def untrained(method, *overrides, options="", seed=0):
    torch.manual_seed(seed)
    recipe = tiny.recipe(method, *overrides, options=options)
    network = build_network(recipe, download=False)
    network.branch.prototypes.data.copy_(
        torch.nn.functional.normalize(torch.randn(11, recipe.network.width))
    )
    torch.optim.swa_utils.update_bn([channels_first(IMAGES[:, :64])], network)
    return network.eval(), recipe


@pytest.fixture(scope="module")
def network_and_recipe():
    return untrained("gamma_ssl", "network.unknown_head=true")


@pytest.fixture(scope="module")
def model(network_and_recipe):
    return graphs.unfitted_model(*network_and_recipe, {}, chance_map=CHANCE_MAP)


@torch.no_grad()
def test_the_graph_gives_the_chances_by_their_definition(network_and_recipe, model):
    network, found = network_and_recipe[0], graphs.on_cpu(model)(PICTURES[0])
    features = network.encode(channels_first(torch.tensor(found.coarse_image[None]))).features
    logits = torch.einsum(
        "jk,khw->jhw", torch.tensor(CHANCE_MAP.matrix), 10 * network.branch(features)[0]
    )
    unknown = (0.7 * network.unknown(features)[0] + 1.5).sigmoid()
    classes = (logits + torch.tensor(BIAS)[:, None, None]).softmax(dim=0) * (1 - unknown)
    assert found.grid_chances == pytest.approx(torch.cat([classes, unknown]).numpy(), abs=1e-4)
    assert found.chance_of(*model.info.class_names) + found.unknown == pytest.approx(1, abs=1e-4)
    assert torch.equal(graph_weights(model.content)["unknown.1.weight"], network.unknown[1].weight)


@pytest.mark.parametrize(
    ("method", "options", "planes"),
    [
        ("gamma_ssl", "certainty_mask: per_class", 11),
        ("supervised", "", 11),
        ("oodcon", "objective: void_class", 12),
    ],
)
@pytest.mark.parametrize(("size", "block"), [(255, 1), (256, 2)])
@torch.no_grad()
def test_it_decides_as_the_network_does_and_at_half_size_if_large(
    method, options, planes, size, block
):
    network, _ = untrained(method, f"data.size={size}", options=options)
    network.branch.gamma_offsets.normal_(0, 0.1)
    labels, score, _, chances = Deployed(network)(IMAGES)
    expected = network.decide(network.encode(channels_first(IMAGES)), (80 // block, 128 // block))
    for found, wanted in zip((labels, score), expected, strict=True):
        blocks = wanted.float().repeat_interleave(block, 1).repeat_interleave(block, 2)
        assert torch.allclose(found, blocks, atol=1e-5)
    assert chances.shape[1] == planes and torch.allclose(chances.sum(dim=1), torch.tensor(1.0))


@torch.no_grad()
def test_an_ensembles_chances_are_its_members_mean():
    members = [untrained("supervised", seed=seed)[0] for seed in range(2)]
    mean = sum(member.logits(channels_first(IMAGES)).softmax(dim=1) for member in members) / 2
    assert torch.allclose(Deployed(Sampled(members))(IMAGES)[3], mean, atol=1e-5)


@torch.no_grad()
def test_dropout_samples_share_one_pass_of_a_mobile_encoder():
    network, _ = untrained("supervised", "network={name: mobile, blocks: null, dropout: 0.2}")
    images, passes = IMAGES[:1, :64], []
    members = with_fixed_masks(network, channels_first(images), 3)
    mean = sum(member.logits(channels_first(images)).softmax(dim=1) for member in members) / 3
    for member in members:
        member.backbone.encoder[0].register_forward_hook(lambda *_: passes.append(1))
    assert torch.allclose(Deployed(Sampled(members))(images)[3], mean, atol=1e-5)
    assert len(passes) == 1


def test_export_fits_the_unknown_on_named_sets_and_the_classes_on_their_own(
    data, network_and_recipe, model, monkeypatch, caplog
):
    street, india, things = (
        thinned(open_set(SetSpec.model_validate(name), network_and_recipe[1]), 2)
        for name in ("camvid/val", "idd_lite/val", "anomaly/road_anomaly21")
    )
    masks = []

    def fit(segmenter, frames):
        masks[:] = [set(np.unique(truth)) for _, truth in frames]
        return (0.5, -1) if masks else None

    monkeypatch.setattr(calibrating, "fit_unknown_chance", fit)
    fitted, record = calibrating.fitted_chance_map(model, [street, india], [things])
    assert record == {"unknown_from": "anomaly/road_anomaly21", "chances_from": "2 held-out frames"}
    assert (fitted.unknown_slope, [mask - {255} for mask in masks]) == (0.5, [{0, 254}] * 2)
    assert calibrating.fitted_chance_map(model, [india], [])[1] == {}
    assert caplog.text.count("not calibrated") == 2
    with pytest.raises(InputError, match="no mask marks an unknown thing"):
        calibrating.fitted_chance_map(model, [street], [street])


def test_only_a_cast_reads_the_image_as_tensorrt_demands(model):
    nodes = onnx.load_from_string(model.content).graph.node
    assert {node.op_type for node in nodes if "image" in node.input} == {"Cast"}


def test_fp16_carries_the_chances(model):
    half = ModelFile.from_graph(to_mixed_precision(model.content), model.info)
    found, expected = (graphs.on_cpu(m)(PICTURES[0]).grid_chances for m in (half, model))
    assert found.dtype == np.float32 and 0 < np.abs(found - expected).mean() < 0.005


def test_a_batch_of_several_shapes_gives_each_frame_its_own_result(model, monkeypatch):
    real = onnx_runtime.open_session
    monkeypatch.setattr(onnx_runtime, "_require", lambda provider: None)
    monkeypatch.setattr(onnx_runtime.Cuda, "device", "cpu")
    monkeypatch.setattr(
        onnx_runtime,
        "open_session",
        lambda content, _, threads, sides=None: real(content, [onnx_runtime.CPU], 1, sides),
    )
    batched = Segmenter(model, onnx_runtime.Cuda(model, BackendSettings(), batch_size=2))
    frames = list(map(batched.prepare, [PICTURES[0], PICTURES[1][:, :80], *PICTURES[1:]]))
    alone = graphs.on_cpu(model)
    batches = [frames[0], frames[2]], [frames[1]], *([frame] for frame in frames[3:])
    passes = (zip(batch, batched.run_batch(batch), strict=True) for batch in batches)
    for frame, outputs in (pair for pairs in passes for pair in pairs):
        for found, expected in zip(outputs[1:], alone.run(frame)[1:], strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-4)
    assert [shape[0] for shape in batched.backend.sessions] == [2, 2]


@pytest.fixture(scope="module")
def with_program(network_and_recipe, model, tmp_path_factory):
    network, path = network_and_recipe[0], tmp_path_factory.mktemp("program") / "model.pt2"
    program = graphs.torch_program(
        Deployed(network, CHANCE_MAP), *graphs.example_frame(network, 80)
    )
    path.write_bytes(program)
    record = {"torch_program_sha256": hashlib.sha256(program).hexdigest()}
    settings = BackendSettings(torch_program=str(path), engine_cache=str(path.parent / "engines"))
    return model.changed(training={"torch_version": "2.99"}, **record), settings


def test_the_torch_back_ends_give_the_chances_and_cache_an_engine_a_shape(
    with_program, monkeypatch
):
    (model, settings), built = with_program, []

    def compile_(program, inputs, **options):
        built.append(options)
        return program.module()

    plain = pytorch.Torch(model, settings)
    compiler = SimpleNamespace(__version__="2.8", dynamo=SimpleNamespace(compile=compile_))
    monkeypatch.setitem(sys.modules, "torch_tensorrt", compiler)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Orin")
    monkeypatch.setattr(
        pytorch.Torch, "__init__", lambda self, *_: vars(self).update(vars(plain), on_cpu=False)
    )
    compiled, expected = pytorch.TorchTensorRt(model, settings), graphs.on_cpu(model)(PICTURES[0])
    for backend in (plain, compiled, compiled):
        found = Segmenter(model, backend)(PICTURES[0])
        assert found.grid_chances == pytest.approx(expected.grid_chances, abs=1e-4)
    (options,) = built
    assert options["cache_built_engines"] and options["reuse_cached_engines"]
    assert options["engine_cache_dir"].startswith(settings.engine_cache)


def test_a_program_of_another_torch_version_is_named(with_program, monkeypatch):
    monkeypatch.setattr(torch.export, "load", lambda program: {}["schema_version"])
    with pytest.raises(InputError, match=r"which torch 2\.99 wrote \(KeyError.*training\.export"):
        pytorch.Torch(*with_program)
