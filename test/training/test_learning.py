"""Each method learns on the rendered drive, exports, and runs through Segmenter."""

from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch

from training import evaluate, export
from training.deployment import exporting, graphs
from training.deployment.exporting import ExportOptions
from training.engine.checkpoints import load_checkpoint
from training.engine.run import train
from training.engine.source_prototypes import recompute_prototypes
from training.networks.build import build_network
from training.recipes.reading import load_recipe
from uncert_seg_ros import InputError, Segmenter
from uncert_seg_ros.commands.bench import agreement
from uncert_seg_ros.odd.calibration import Calibration
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.synthetic.street_renderer import render_street

ONNX_ONLY = ExportOptions(with_program=False)
SCHEDULE = "schedule: one_cycle, loss_stride: 2, "
STREETS = [render_street(seed, 40) for seed in range(4)]
PICTURES = [street.rgb for street in STREETS]


def assert_has_learnt(path):
    """The commonest class covers under a third of these streets."""
    segmenter = Segmenter.load(path, "cpu", threads=1)
    found = list(map(segmenter, PICTURES))
    right = np.array([f.labels == street.labels for f, street in zip(found, STREETS, strict=True)])
    uncertain = np.array([f.uncertain for f in found])
    assert right.mean() > 0.65
    assert right[~uncertain].mean() > right[uncertain].mean() + 0.15
    assert Calibration.of(segmenter.model, None).report["frames"] >= 10
    return segmenter


def test_gamma_ssl_with_a_teacher_and_a_curriculum(tmp_path, dropout_run, capsys):
    changes = [
        tiny.DATA,
        "stages.pretrain={steps: 100, batch_size: 4}",
        f"stages.adapt={{steps: 30, batch_size: 4, target: {tiny.FOG}, teacher: '{dropout_run}'}}",
    ]
    recipe = load_recipe("rendered", changes)
    far = tiny.recipe("gamma_ssl", f"stages.only.target={tiny.NIGHT}").last_stage.target
    recipe.stages["far"] = recipe.last_stage.model_copy(
        update={"target": far, "steps": 10, "teacher": None}
    )
    train(recipe, tmp_path)
    assert (
        export.main([str(tmp_path), "--score=prototypes", "--out", str(tmp_path / "model.onnx")])
        == 0
    )
    segmenter = assert_has_learnt(tmp_path / "model.onnx")
    assert segmenter.model.info.gamma == float(load_checkpoint(tmp_path).weights["gamma"])

    in_torch = Segmenter.load(
        tmp_path / "model.onnx", "torch", torch_program=tmp_path / "model.pt2"
    )
    portrait = PICTURES[0][:, :200]
    assert (agreement(segmenter, in_torch, [*PICTURES, portrait]) > 0.999).all()

    assert evaluate.main([str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert all(x in printed for x in ("prototypes", "softmax", "IoU cyclist", "void pixels left"))

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    tags = EventAccumulator(str(tmp_path / "tensorboard/adapt")).Reload().Tags()
    assert {"gamma", "certain_share", "loss/consistency"} <= {*tags["scalars"]}
    assert tags["images"] == ["source", "target"]


def test_oodcon(tmp_path):
    options = f"{SCHEDULE}sampled_pixels: 256, outlier_share: 0.2"
    train(
        tiny.recipe("oodcon", f"stages.only.target={tiny.NIGHT}", steps=120, options=options),
        tmp_path,
    )
    exporting.export([tmp_path], tmp_path / "model.onnx", ONNX_ONLY)
    assert_has_learnt(tmp_path / "model.onnx")


def test_masked_ssl(tmp_path, small_dino):
    recipe = tiny.recipe(
        "masked_ssl", small_dino, steps=100, options=f"{SCHEDULE}warm_up_steps: 60"
    )
    task = tiny.recipe("supervised", steps=100, options=SCHEDULE).last_stage
    recipe.stages = {"task": task, **recipe.stages}
    train(recipe, tmp_path)
    exporting.export([tmp_path], tmp_path / "model.onnx", ONNX_ONLY)
    assert (
        assert_has_learnt(tmp_path / "model.onnx").model.info.training["gamma_from"] == "training"
    )


def test_an_ensemble_and_mc_dropout_export(tmp_path, dropout_run):
    recipe = tiny.recipe(
        "dropout_distillation", "network.dropout=0.2", f"init={dropout_run}", steps=20,
        options="schedule: one_cycle, samples: 2",
    )  # fmt: skip
    second = train(recipe, tmp_path / "second")
    exporting.export([dropout_run, second], tmp_path / "two.onnx", ONNX_ONLY)
    exporting.export([dropout_run], tmp_path / "three.onnx", replace(ONNX_ONLY, dropout_samples=3))
    two, three = (assert_has_learnt(tmp_path / f"{name}.onnx") for name in ("two", "three"))
    assert [s.model.info.training["passes"] for s in (two, three)] == [2, 3]
    assert np.array_equal(three(PICTURES[0]).score, three(PICTURES[0]).score)


def test_an_export_in_fp16_for_a_wanted_precision(tmp_path, dropout_run):
    path = tmp_path / "half.onnx"
    options = ["--fp16", "--onnx-only", "--precision", "0.9", "--margin", "7"]
    assert export.main([str(dropout_run), "--out", str(path), *options]) == 0
    model = assert_has_learnt(path).model
    assert b"/fp16" in model.content and Calibration.of(model, None).report["margin"] == 7
    (figures,) = evaluate.evaluate(path)["results"]
    assert figures["certain_accuracy"] == pytest.approx(0.9, abs=0.005)


def test_a_graph_that_differs_from_pytorch_is_refused(tmp_path, dropout_run, monkeypatch):
    trace, other = graphs.onnx_graph, build_network(tiny.recipe("supervised"))
    monkeypatch.setattr(graphs, "onnx_graph", lambda _, *others: trace(other, *others))
    with pytest.raises(InputError, match="differs from PyTorch"):
        exporting.export([dropout_run], tmp_path / "model.onnx", ExportOptions())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["deeplabv3plus", "deeplabv3"])
def test_the_published_networks_train_and_trace(tmp_path, caplog, name):
    network = f"network={{name: {name}, blocks: null}}"
    recipe = tiny.recipe("gamma_ssl", network, tiny.CLASS_MEANS, steps=1)
    trained = load_checkpoint(train(recipe, tmp_path)).network()
    graph = graphs.onnx_graph(trained, torch.zeros(1, 64, 96, 3, dtype=torch.uint8))
    info = Segmenter.load(backend="cpu").model.changed(input_size=80).info
    model = ModelFile.from_graph(graph, info)
    found = graphs.on_cpu(model)(PICTURES[0])
    deployed = graphs.Deployed(trained)
    labels, score, *_ = (x[0].detach() for x in deployed(torch.tensor(found.coarse_image[None])))
    assert found.coarse_score == pytest.approx(score.numpy(), abs=1e-4)
    assert np.mean(found.coarse_labels == labels.numpy()) > 0.99
    warned = "".join(r.getMessage() for r in caplog.records if "cannot recognise" in r.msg)
    lengths = [0 if name in warned else 1 for name in recipe.class_names]
    assert trained.branch.prototypes.norm(dim=1).tolist() == pytest.approx(lengths)


def test_a_class_too_small_for_a_prototype_is_named(caplog):
    recipe = tiny.recipe("gamma_ssl", tiny.CLASS_MEANS)
    network, labels = build_network(recipe, download=False), np.zeros((80, 128), np.uint8)
    labels[0, : len(recipe.classes)] = range(len(recipe.classes))
    labels[40:] = 1
    recompute_prototypes(network, [(PICTURES[0], labels)], recipe)
    assert f"cannot recognise {', '.join(recipe.class_names[2:])}: " in caplog.text
