"""The first release's recipes, run and shipped model still serve."""

import pytest
import tiny

from training import evaluate, export
from training.engine.checkpoints import load_checkpoint
from training.engine.run import train
from training.recipes.reading import load_recipe
from uncert_seg_ros import Segmenter
from uncert_seg_ros.files import read_yaml, shipped

RELEASED_NAMES = [
    *(f"light/{name}" for name in """
        dino dino_longer dropout dropout_distilled gamma_ssl gamma_ssl_direct gamma_ssl_published
        kl_uniform masked_ssl oodcon plain spectral void_class""".split()),
    *(f"sampling/{name}{kind}" for name in ("quick", "rendered", "synscapes")
      for kind in ("", "_dropout", "_gamma_ssl")),
    *(f"street{kind}" for kind in ("", "_data", "_search", "_source_only", "_teacher")),
    *(f"thesis/{name}" for name in "gamma_ssl gamma_ssl_curriculum masked_ssl oodcon plain".split()),
    "own_robot",
    "rendered",
]  # fmt: skip
COMPLETIONS = {
    "street_data": "stages.only={method: supervised, steps: 1}",
    "own_robot": "classes=street",
    "few_labels": "classes=street",
}


@pytest.mark.parametrize("on_gpu", [False, True])
def test_every_released_and_shipped_recipe_loads_by_name_and_as_a_base(tmp_path, on_gpu):
    folder = shipped("config/training")
    names = {str(path.relative_to(folder).with_suffix("")) for path in folder.rglob("*.yaml")}
    for name in names | {*RELEASED_NAMES, *read_yaml(shipped("config/training_variants.yaml"))}:
        (tmp_path / "mine.yaml").write_text(f"base: {name}")
        rest = [COMPLETIONS[name]] if name in COMPLETIONS else []
        assert load_recipe(tmp_path / "mine.yaml", rest, on_gpu) == load_recipe(name, rest, on_gpu)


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
