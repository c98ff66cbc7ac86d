"""The recipes, runs and teacher's labels of both releases still serve."""

import shutil

import pytest
import tiny
from ruamel.yaml import YAML

from training import evaluate, export
from training import train as command
from training.engine.checkpoints import load_checkpoint
from training.engine.run import train
from training.methods.registry import METHODS
from training.recipes.reading import load_recipe
from training.recipes.stages import STAGES
from uncert_seg_ros import InputError, Segmenter
from uncert_seg_ros.support.files import read_yaml, shipped

BOTH = pytest.mark.parametrize("commit", ["7571518", "4f8b21d"])
# Each released name: its network, its stages' names, and the method that it ends with.
RELEASED = {
    "few_labels": "mobile distil,adapt gamma_ssl",
    "light/dino": "dinov2 task supervised",
    "light/dino_longer": "dinov2 first,task supervised",
    "light/dropout": "pyramid source supervised",
    "light/dropout_distilled": "pyramid first,source dropout_distillation",
    "light/gamma_ssl": "pyramid pretrain,near,far gamma_ssl",
    "light/gamma_ssl_direct": "pyramid pretrain,far gamma_ssl",
    "light/gamma_ssl_published": "pyramid pretrain,far gamma_ssl",
    "light/kl_uniform": "pyramid source oodcon",
    "light/masked_ssl": "dinov2 first,task masked_ssl",
    "light/oodcon": "pyramid source oodcon",
    "light/plain": "pyramid source supervised",
    "light/spectral": "pyramid source supervised",
    "light/void_class": "pyramid source oodcon",
    "own_robot": "pyramid pretrain,adapt gamma_ssl",
    "rendered": "pyramid pretrain,adapt gamma_ssl",
    "sampling/quick": "pyramid source supervised",
    "sampling/quick_dropout": "pyramid source supervised",
    "sampling/quick_gamma_ssl": "pyramid source gamma_ssl",
    "sampling/rendered": "pyramid source supervised",
    "sampling/rendered_dropout": "pyramid source supervised",
    "sampling/rendered_gamma_ssl": "pyramid pretrain,far gamma_ssl",
    "sampling/synscapes": "deeplabv3 source supervised",
    "sampling/synscapes_dropout": "deeplabv3 source supervised",
    "sampling/synscapes_gamma_ssl": "deeplabv3 source,adapt gamma_ssl",
    "street": "mobile distil,adapt gamma_ssl",
    "street_data": "pyramid only supervised",
    "street_search": "pyramid source supervised",
    "street_source_only": "mobile source supervised",
    "street_teacher": "dinov2 task supervised",
    "thesis/gamma_ssl": "deeplabv3plus source,adapt gamma_ssl",
    "thesis/gamma_ssl_as_published": "deeplabv3plus source,adapt gamma_ssl",
    "thesis/gamma_ssl_curriculum": "deeplabv3plus source,adapt,far gamma_ssl",
    "thesis/masked_ssl": "dinov2 source,masked masked_ssl",
    "thesis/oodcon": "deeplabv3plus source oodcon",
    "thesis/plain": "deeplabv3plus source supervised",
}
COMPLETIONS = {
    "street_data": "stages.only={method: supervised, steps: 1}",
    "own_robot": "classes=street",
    "few_labels": "classes=street",
}


def as_base(tmp_path, name, *overrides, text=""):
    (tmp_path / "mine.yaml").write_text(f"base: {name}\n{text}")
    rest = [COMPLETIONS[name]] if name in COMPLETIONS else []
    return load_recipe(tmp_path / "mine.yaml", [*rest, *overrides], on_gpu=True)


def test_every_released_name_is_the_recipe_that_it_was(tmp_path):
    folder = shipped("config/training")
    names = {str(path.relative_to(folder).with_suffix("")) for path in folder.rglob("*.yaml")}
    names |= {*RELEASED, *read_yaml(shipped("config/training_variants.yaml"))}
    recipes = {name: as_base(tmp_path, name) for name in names}
    found = {
        name: f"{recipe.network.name} {','.join(recipe.stages)} {recipe.last_stage.method}"
        for name, recipe in recipes.items()
    }
    assert {name: found[name] for name in RELEASED} == RELEASED
    assert recipes["light/void_class"].last_stage.scoring == "void"
    assert recipes["light/kl_uniform"].last_stage.objective == "kl_uniform"
    assert recipes["light/spectral"].network.spectral_norm
    assert all(r.network.dropout for name, r in recipes.items() if "dropout" in name)
    assert recipes["street_source_only"].teacher is None
    assert STAGES.keys() == METHODS.keys()


def test_earlier_keys_change_a_base_that_has_the_present_ones(tmp_path):
    text = """
stages: {distil: {taught: [wide], augment: {hardships: 0.11, things: null}}}
with_gpu: {stages: {distil: {taught_batch_size: 3}}, teacher: {augment: {obstacles: 0.12}}}
"""
    recipe = as_base(tmp_path, "street", "stages.adapt.taught=[]", text=text)
    distil, adapt = recipe.stages.values()
    assert [s.name for s in distil.pseudo_labelled] == ["wide"] and not adapt.pseudo_labelled
    assert (distil.augment.corruptions, distil.augment.large_outliers) == (0.11, 0)
    assert (distil.pseudo_labelled_batch_size, recipe.teacher.augment.small_outliers) == (3, 0.12)
    with pytest.raises(InputError, match="give only 'pseudo_labelled'"):
        load_recipe("street", ["stages.adapt={taught: [], pseudo_labelled: []}"])


def test_the_distil_stage_still_takes_gamma_ssls_keys():
    changes = ["stages.distil={target: [wide], weights: {uniformity: 0.1}}"]
    distil = load_recipe("street", changes).stages["distil"]
    assert (distil.method, distil.weights.uniformity) == ("gamma_ssl", 0.1)
    assert not distil.learns_gamma and distil.weights.prototype_supervised


@BOTH
def test_its_recipe_trains_from_its_run(tmp_path, released, commit):
    stored = released.with_name(commit)
    brief = ["stages={pretrain: {steps: 1}, adapt: {steps: 1}}", tiny.DATA, f"init={stored}/run"]
    brief += [f"teacher={labels}" for labels in stored.glob("run/taught/*")]
    run = train(load_recipe(stored / "recipe.yaml", brief), tmp_path)
    assert evaluate.evaluate(run)["results"][0]["accuracy"] > 0.6
    assert load_recipe(stored / "run/recipe.yaml") == load_checkpoint(stored / "run").recipe


@BOTH
def test_its_run_is_finished_under_its_own_command(tmp_path, released, commit):
    stored = released.with_name(commit)
    run = shutil.copytree(stored / "run", tmp_path / "run")
    before = (run / "final.ckpt").read_bytes()
    assert command.main([str(stored / "recipe.yaml"), "--out", str(run)]) == 0
    assert (run / "final.ckpt").read_bytes() == before


def test_a_released_run_resumes_although_its_shipped_recipe_has_changed(tmp_path, caplog):
    """Those releases left a stage's checkpoint and recipe.yaml, and no record of the base."""
    then = tiny.recipe("gamma_ssl")
    train(then, tmp_path)
    saved = then.model_dump(mode="json", exclude_none=True)
    saved["stages"]["only"]["taught"] = saved["stages"]["only"].pop("pseudo_labelled")
    YAML().dump(saved, tmp_path / "recipe.yaml")
    (tmp_path / "final.ckpt").unlink()
    assert command.main(["street", "stages.only.steps=3", "--out", str(tmp_path)]) == 0
    assert load_checkpoint(tmp_path).recipe == then
    assert "'street' has changed since the run" in caplog.text


def test_the_second_releases_run_exports(tmp_path, released):
    run = released.with_name("4f8b21d") / "run"
    assert export.main([str(run), "--out", str(tmp_path / "new.onnx"), "--onnx-only"]) == 0
    of_run, of_file = (evaluate.evaluate(p)["results"] for p in (run, tmp_path / "new.onnx"))
    assert min(abs(x["accuracy"] - of_file[0]["accuracy"]) for x in of_run) < 0.01


def test_its_run_exports_to_the_labels_of_its_model(tmp_path, released, clear):
    options = ["--out", str(tmp_path / "new.onnx"), "--onnx-only", "--score", "prototypes"]
    assert export.main([str(released / "run"), *options]) == 0
    new, old = (Segmenter.load(p, "cpu") for p in (tmp_path / "new.onnx", released / "model.onnx"))
    assert (new(clear[0]).certain_labels == old(clear[0]).certain_labels).mean() > 0.999
