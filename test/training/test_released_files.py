"""The recipes, runs and teacher's labels of every release still serve."""

import shutil

import pytest
import tiny
from ruamel.yaml import YAML

from training import evaluate, export
from training import train as command
from training.engine.checkpoints import load_checkpoint
from training.engine.run import train
from training.methods.registry import METHODS
from training.recipes.reading import ShippedBase, load_recipe
from training.recipes.stages import STAGES
from uncert_seg_ros import InputError, Segmenter
from uncert_seg_ros.support.files import read_yaml, shipped

EACH = pytest.mark.parametrize("commit", ["7571518", "4f8b21d", "f0c5384"])
# Each released name that is still shipped: its network, its stages, and its last method.
RELEASED = {
    "few_labels": "mobile distil,adapt gamma_ssl",
    "light/gamma_ssl": "pyramid pretrain,near,far gamma_ssl",
    "light/masked_ssl": "dinov2 first,task masked_ssl",
    "light/oodcon": "pyramid source oodcon",
    "light/plain": "pyramid source supervised",
    "own_robot": "pyramid pretrain,adapt gamma_ssl",
    "rendered": "pyramid pretrain,adapt gamma_ssl",
    "sampling/quick": "pyramid source supervised",
    "sampling/quick_dropout": "pyramid source supervised",
    "sampling/quick_gamma_ssl": "pyramid source gamma_ssl",
    "sampling/synscapes": "deeplabv3 source supervised",
    "sampling/synscapes_dropout": "deeplabv3 source supervised",
    "sampling/synscapes_gamma_ssl": "deeplabv3 source,adapt gamma_ssl",
    "street": "mobile distil,adapt gamma_ssl",
    "street_data": "pyramid only supervised",
    "thesis/gamma_ssl": "deeplabv3plus source,adapt gamma_ssl",
    "thesis/gamma_ssl_as_published": "deeplabv3plus source,adapt gamma_ssl",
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
    assert all(r.network.dropout for name, r in recipes.items() if "dropout" in name)
    assert STAGES.keys() == METHODS.keys()


def test_earlier_keys_change_a_base_that_has_the_present_ones(tmp_path):
    text = """
stages: {distil: {taught: [wide], augment: {hardships: 0.11, things: null}}}
with_gpu: {stages: {distil: {taught_batch_size: 3}}, teacher: {augment: {obstacles: 0.12}}}
"""
    recipe = as_base(tmp_path, "street", "stages.adapt.pseudo_labelled=[]", text=text)
    distil, adapt = recipe.stages.values()
    assert [s.name for s in distil.pseudo_labelled] == ["wide"] and not adapt.pseudo_labelled
    assert (distil.augment.corruptions, distil.augment.large_outliers) == (0.11, 0)
    assert (distil.pseudo_labelled_batch_size, recipe.teacher.augment.small_outliers) == (3, 0.12)
    with pytest.raises(InputError, match="give only 'pseudo_labelled'"):
        as_base(tmp_path, "street", text="stages: {adapt: {taught: [], pseudo_labelled: []}}")


@pytest.mark.parametrize("key", ["taught=[]", "augment.hardships=0", "warm_up_steps=10"])
def test_the_command_line_takes_only_the_present_keys(key):
    with pytest.raises(InputError, match="unknown key"):
        load_recipe("street", [f"stages.distil.{key}"])


def test_a_files_distil_stage_still_takes_gamma_ssls_keys_and_says_so(tmp_path, caplog):
    text = "stages: {distil: {target: [wide], weights: {uniformity: 0.1}}}"
    distil = as_base(tmp_path, "street", text=text).stages["distil"]
    assert "trains as gamma_ssl" in caplog.text
    assert (distil.method, distil.weights.uniformity) == ("gamma_ssl", 0.1)
    assert not distil.learns_gamma and distil.weights.prototype_supervised


@EACH
def test_its_recipe_trains_from_its_run(tmp_path, released, commit):
    stored = released.with_name(commit)
    brief = ["stages={pretrain: {steps: 1}, adapt: {steps: 1}}", tiny.DATA, f"init={stored}/run"]
    brief += [f"teacher={labels}" for labels in stored.glob("run/taught/*")]
    run = train(load_recipe(stored / "recipe.yaml", brief), tmp_path)
    assert evaluate.evaluate(run)["results"][0]["accuracy"] > 0.6
    assert load_recipe(stored / "run/recipe.yaml") == load_checkpoint(stored / "run").recipe


@EACH
def test_its_run_is_finished_under_its_own_command(tmp_path, released, commit):
    stored = released.with_name(commit)
    run = shutil.copytree(stored / "run", tmp_path / "run")
    before = (run / "final.ckpt").read_bytes()
    assert command.main([str(stored / "recipe.yaml"), "--out", str(run)]) == 0
    assert (run / "final.ckpt").read_bytes() == before


@EACH
def test_a_stored_recipe_keeps_the_form_of_its_release(released, commit):
    recipe = load_checkpoint(released.with_name(commit) / "run").recipe
    adapt = recipe.last_stage
    assert (adapt.teacher_momentum, adapt.class_mix, adapt.augment.strong_student_colours) == (
        0,
        0,
        0,
    )
    assert (adapt.weights.doubt, adapt.weights.agreement) == (0, commit == "f0c5384")
    assert recipe.network.learnt_prototypes == (commit != "7571518")


@pytest.mark.parametrize("base", [None, "a_deleted_recipe"])
def test_a_run_that_began_under_the_earlier_defaults_goes_on_with_them(tmp_path, caplog, base):
    content = {
        "classes": "street",
        "data": {"source": [{"name": "rendered", "frames": 12}], "size": 80, "crop": 64},
        "network": {"pretrained": False, "width": 16, "blocks": [1, 1, 1]},
        "stages": {
            "only": {
                "method": "gamma_ssl",
                "steps": 1,
                "target": [{"name": "rendered", "frames": 2}],
            }
        },
    }
    mine, run = tmp_path / "mine.yaml", tmp_path / "run"
    YAML().dump({"base": base} if base else content, mine)
    kept = ShippedBase(base, content) if base else None
    then = load_recipe(mine, base=kept, earlier_defaults=True)
    assert (then.last_stage.uniformity_form, then.last_stage.weights.uniformity) == ("sum", 1)
    (train(then, run, base=kept)).unlink()
    assert command.main([str(mine), "--out", str(run)]) == 0
    assert load_checkpoint(run).recipe == then != load_recipe(mine, base=kept)
    assert "keeps its saved recipe" in caplog.text


def test_a_released_run_resumes_although_its_shipped_recipe_has_changed(tmp_path, caplog):
    """Those releases left a stage's checkpoint and recipe.yaml, and no record of the base."""
    then = tiny.recipe("gamma_ssl")
    train(then, tmp_path)
    saved = then.model_dump(mode="json", exclude_none=True)
    saved["stages"]["only"]["taught"] = saved["stages"]["only"].pop("pseudo_labelled")
    YAML().dump(saved | {"format_version": 1}, tmp_path / "recipe.yaml")
    (tmp_path / "final.ckpt").unlink()
    assert command.main(["street", "stages.only.steps=3", "--out", str(tmp_path)]) == 0
    assert load_checkpoint(tmp_path).recipe == then
    assert "'street' has changed since the run" in caplog.text


@pytest.mark.parametrize("commit", ["4f8b21d", "f0c5384"])
def test_a_later_releases_run_exports(tmp_path, released, commit):
    run = released.with_name(commit) / "run"
    assert export.main([str(run), "--out", str(tmp_path / "new.onnx"), "--onnx-only"]) == 0
    of_run, of_file = (evaluate.evaluate(p)["results"] for p in (run, tmp_path / "new.onnx"))
    assert min(abs(x["accuracy"] - of_file[0]["accuracy"]) for x in of_run) < 0.01


def test_its_run_exports_to_the_labels_of_its_model(tmp_path, released, clear):
    options = ["--out", str(tmp_path / "new.onnx"), "--onnx-only", "--score", "prototypes"]
    assert export.main([str(released / "run"), *options]) == 0
    new, old = (Segmenter.load(p, "cpu") for p in (tmp_path / "new.onnx", released / "model.onnx"))
    assert (new(clear[0]).certain_labels == old(clear[0]).certain_labels).mean() > 0.999
