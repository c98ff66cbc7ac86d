"""The first release's recipes, run and shipped model still serve."""

import tiny

from training import evaluate, export
from training.engine.checkpoints import load_checkpoint
from training.engine.run import train
from training.recipes.reading import load_recipe
from uncert_seg_ros import Segmenter
from uncert_seg_ros.files import read_yaml, shipped

RELEASED_NAMES = """
    light/dino light/dino_longer light/dropout light/dropout_distilled light/gamma_ssl
    light/gamma_ssl_direct light/gamma_ssl_published light/kl_uniform light/masked_ssl light/oodcon
    light/plain light/spectral light/void_class own_robot rendered sampling/quick
    sampling/quick_dropout sampling/quick_gamma_ssl sampling/rendered sampling/rendered_dropout
    sampling/rendered_gamma_ssl sampling/synscapes sampling/synscapes_dropout
    sampling/synscapes_gamma_ssl street street_data street_search street_source_only street_teacher
    thesis/gamma_ssl thesis/gamma_ssl_curriculum thesis/masked_ssl thesis/oodcon thesis/plain
"""
COMPLETIONS = {
    "street_data": "stages.only={method: supervised, steps: 1}",
    "own_robot": "classes=street",
    "few_labels": "classes=street",
}


def test_every_released_and_shipped_recipe_loads_as_a_base(tmp_path):
    folder = shipped("config/training")
    names = {str(path.relative_to(folder).with_suffix("")) for path in folder.rglob("*.yaml")}
    for name in names | {
        *RELEASED_NAMES.split(),
        *read_yaml(shipped("config/training_variants.yaml")),
    }:
        (tmp_path / "mine.yaml").write_text(f"base: {name}")
        rest = [COMPLETIONS[name]] if name in COMPLETIONS else []
        assert load_recipe(tmp_path / "mine.yaml", rest, on_gpu=True).stages


def test_its_recipe_trains_from_its_run(tmp_path, released):
    brief = ["stages={pretrain: {steps: 1}, adapt: {steps: 1}}", tiny.DATA]
    run = train(load_recipe(released / "recipe.yaml", [*brief, f"init={released}/run"]), tmp_path)
    assert evaluate.evaluate(run)["results"][0]["accuracy"] > 0.6
    assert load_recipe(released / "run/recipe.yaml") == load_checkpoint(released / "run").recipe


def test_its_run_exports_to_the_labels_of_its_model(tmp_path, released, clear):
    options = ["--out", str(tmp_path / "new.onnx"), "--onnx-only", "--score", "prototypes"]
    assert export.main([str(released / "run"), *options]) == 0
    new, old = (Segmenter.load(p, "cpu") for p in (tmp_path / "new.onnx", released / "model.onnx"))
    assert (new(clear[0]).certain_labels == old(clear[0]).certain_labels).mean() > 0.999
