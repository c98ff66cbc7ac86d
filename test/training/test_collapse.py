"""The default form of γ-SSL does no harm, and a run that does is reported."""

import pytest
import tiny

from training import evaluate
from training.engine.checkpoints import Check, load_checkpoint
from training.engine.run import train
from training.engine.validation import clearly_worse
from training.recipes.reading import load_recipe
from uncert_seg_ros.support.errors import InputError

IN_FOG = "{name: rendered, split: val, frames: 6, weather: fog}"


def gone_on(start, out, stage, *more):
    stages = f"stages={{pretrain: null, adapt: null, only: {{batch_size: 4, {stage}}}}}"
    return train(load_recipe("rendered", [tiny.DATA, stages, f"init={start}", *more]), out)


@pytest.fixture(scope="module")
def start(tmp_path_factory, dropout_run):
    stage = "method: distillation, steps: 40, learning_rate: 5e-3, schedule: one_cycle"
    return gone_on(dropout_run, tmp_path_factory.mktemp("start"), stage)


def test_with_only_a_method_and_a_target_it_is_no_worse_than_more_source(tmp_path):
    """From the shipped weights, since a barely trained teacher has nothing to teach."""

    def scored(name, stage):
        # Past the warm-up, and past the steps that the collapse check waits for.
        stages = f"stages={{adapt: null, only: {{steps: 110, batch_size: 4, {stage}}}}}"
        run = train(load_recipe("protocol/shipped", [tiny.DATA, stages]), tmp_path / name)
        return evaluate.evaluate(run, [IN_FOG])["results"][0], load_checkpoint(run).collapse

    ours, collapse = scored("a", f"method: gamma_ssl, target: {tiny.FOG}")
    theirs, _ = scored("b", "method: distillation")
    assert collapse is None
    assert ours["miou"] > theirs["miou"] - 0.01 and ours["auroc"] > theirs["auroc"] - 0.02
    assert 0.3 < ours["certain_share"] < 1 and ours["certain_accuracy"] > ours["accuracy"]


def test_the_summed_uniformity_loss_is_reported_as_a_collapse(tmp_path, start, caplog):
    stage = f"method: gamma_ssl, steps: 12, target: {tiny.FOG}, warm_up_steps: 0"
    summed = "uniformity_form: sum, weights: {uniformity: 1}, learning_rate: 5e-3"
    run = gone_on(start, tmp_path, f"{stage}, {summed}", tiny.CLASS_MEANS, "data.held_out=[]")
    assert "on rendered/train fell from" in load_checkpoint(run).collapse
    assert "the run collapsed" in caplog.text


@pytest.mark.parametrize(
    ("miou", "auroc", "verdict"),
    [
        (0.52, 0.86, None),
        (0.33, 0.89, "mIoU on a fell from 0.55 to 0.33"),
        (0.55, 0.55, "AUROC on a fell from 0.89 to 0.55"),
        (0.70, 0.80, None),
    ],
)
def test_the_end_is_held_against_the_best_start(miou, auroc, verdict):
    history = [
        Check("first", 0, "a", "softmax", 0.8, 0.55, 0.89),
        Check("first", 0, "a", "prototypes", 0.1, 0.02, 0.5),  # a branch that is still untrained
        Check("first", 50, "a", "softmax", 0.9, 0.9, 0.99),
        Check("first", 0, "b", "softmax", 0.9, 0.9, 0.99),
    ]
    assert clearly_worse(history, [Check("", 0, "a", "prototypes", 0.8, miou, auroc)]) == verdict


def test_a_weak_model_that_loses_a_fifth_of_its_miou_has_collapsed():
    history = [Check("first", 0, "a", "prototypes", 0.64, 0.235, 0.79)]
    assert clearly_worse(history, [Check("", 0, "a", "prototypes", 0.62, 0.188, 0.78)])
    assert not clearly_worse(history, [Check("", 0, "a", "prototypes", 0.63, 0.221, 0.8)])


def test_the_teacher_is_frozen_only_where_it_has_been_trained(tmp_path, start):
    stage = f"method: gamma_ssl, steps: 2, target: {tiny.FOG}"
    only = f"stages={{pretrain: null, adapt: null, only: {{{stage}}}}}"
    assert load_recipe("rendered").last_stage.teacher_momentum == 1
    assert load_recipe("rendered", [only, f"init={start}"]).last_stage.teacher_momentum == 1
    assert load_recipe("rendered", [only]).last_stage.teacher_momentum == 0.99
    recipe = load_recipe("rendered", [tiny.DATA, only, f"init={start}"])
    recipe.classes[0].name = "heaven"
    with pytest.raises(InputError, match="lacks the class 'heaven'"):
        train(recipe, tmp_path / "run")
