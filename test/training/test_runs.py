"""Resuming, several processes, and refusals."""

import os
import subprocess
import sys
import time

import one_step
import pytest
import tiny
import torch

from training import evaluate, export
from training import train as command
from training.deployment.graphs import Deployed
from training.engine.checkpoints import load_checkpoint
from training.engine.run import train
from training.engine.warm_start import earlier_weights, warm_start
from training.networks.build import build_network
from training.recipes.reading import load_recipe, parse_recipe
from uncert_seg_ros import InputError
from uncert_seg_ros.support.files import shipped

TRAIN = [sys.executable, "-m", "training.train", "rendered"]


def test_a_killed_run_ends_as_an_unbroken_one_does(tmp_path):
    changes = [
        *tiny.overrides("gamma_ssl", 24, "schedule: one_cycle"),
        "trainer.checkpoint_every=4",
    ]
    out = tmp_path / "killed"
    with subprocess.Popen([*TRAIN, *changes, "--out", out]) as process:
        while not (out / "stage_only.ckpt").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert 0 < load_checkpoint(out / "stage_only.ckpt").step < 24
    resumed, unbroken = (
        load_checkpoint(train(load_recipe("rendered", changes), folder)).weights
        for folder in (out, tmp_path / "unbroken")
    )
    torch.testing.assert_close(resumed, unbroken)
    with pytest.raises(InputError, match="another seed"):
        train(load_recipe("rendered", [*changes, "seed=1"]), out)


def test_two_ranks_have_the_prototypes_gamma_and_gradient_of_one(tmp_path):
    ranks = [subprocess.Popen([sys.executable, one_step.__file__, r, "2", tmp_path]) for r in "01"]
    assert [rank.wait() for rank in ranks] == [0, 0]
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in "01")
    mean = (first["gradient"] + second["gradient"]) / 2
    for rank in (first, second):
        torch.testing.assert_close(rank | {"gradient": mean}, one_step.step(), atol=1e-4, rtol=1e-3)


def test_the_command_trains_two_stages_on_two_processes(tmp_path):
    changes = [
        tiny.DATA,
        "stages.pretrain={steps: 2, batch_size: 4}",
        f"stages.adapt={{steps: 2, batch_size: 4, target: {tiny.FOG}}}",
        "trainer={devices: 2, accelerator: cpu}",
    ]
    environment = os.environ | {"MASTER_ADDR": "127.0.0.1"}
    subprocess.run([*TRAIN, *changes, "--out", tmp_path], check=True, env=environment, timeout=300)
    assert load_checkpoint(tmp_path).weights["gamma"].isfinite()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere.yaml"], "no recipe 'nowhere.yaml'"),
        (["rendered", "stages.adapt.stepz=3"], "stages.adapt.stepz: unknown key"),
        (["rendered", "data.size=-1"], "data.size"),
        (["rendered", "data.size"], "key.subkey=value"),
        (["rendered", "@nothing"], "no ablation @nothing"),
        (["rendered", "data.source=[nowhere/train]"], "unknown data set 'nowhere'"),
    ],
)
def test_a_wrong_recipe_gets_one_line_and_leaves_nothing(tmp_path, capsys, arguments, words):
    assert command.main([*arguments, "--out", str(tmp_path / "run")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert not list(tmp_path.iterdir())


def test_unusable_checkpoints_are_named(tmp_path, dropout_run, capsys):
    whole = (dropout_run / "final.ckpt").read_bytes()
    (tmp_path / "cut.ckpt").write_bytes(whole[: len(whole) // 2])
    newer = torch.load(dropout_run / "final.ckpt")
    newer["uncert_seg"]["format_version"] += 1
    torch.save(newer, tmp_path / "newer.ckpt")
    for name, words in {"cut": "cut off", "newer": "newer release", "none": "not exist"}.items():
        path = str(tmp_path / f"{name}.ckpt")
        assert evaluate.main([path]) == export.main([path, "--out", str(tmp_path / "m.onnx")]) == 2
        assert [words in line for line in capsys.readouterr().err.splitlines()] == [True, True]


def test_a_stage_that_learns_from_a_network_refuses_to_start_without_one(tmp_path):
    with pytest.raises(InputError, match="add init=RUN"):
        train(tiny.recipe("masked_ssl"), tmp_path / "run")


def test_a_supervised_stage_after_gamma_ssl_has_no_stale_gamma(tmp_path):
    recipe = tiny.recipe("gamma_ssl")
    recipe.stages["last"] = tiny.recipe("supervised").last_stage
    train(recipe, tmp_path)
    assert load_checkpoint(tmp_path / "stage_only.ckpt").weights["gamma"].isfinite()
    assert load_checkpoint(tmp_path).network().gamma.isnan()


def test_the_shipped_file_gives_back_the_network_that_it_holds(segmenter, clear):
    recipe = parse_recipe(segmenter.model.info.training["recipe"] | {"init": "street"}, "street")
    network = build_network(recipe, download=False).eval()
    assert warm_start(network, recipe, earlier_weights(recipe.init)) == []
    found = segmenter(clear[0])
    score = Deployed(network)(torch.tensor(found.coarse_image[None]))[1][0]
    assert score.detach().numpy() == pytest.approx(found.coarse_score, abs=2e-3)
    by_path = earlier_weights(shipped("models/street.onnx"))
    assert by_path.tensors["head.classifier.weight"].equal(network.head.classifier.weight)
