"""The averaged teacher, the mean that a stage keeps, and the classes that are pasted in."""

import pytest
import tiny
import torch
from one_step import method_and_batch

from training.engine.checkpoints import load_checkpoint
from training.engine.run import train

WEIGHT = "head.classifier.weight"


@pytest.fixture
def stage_state(tmp_path, dropout_run):
    def state(steps, options):
        options = f"schedule: constant, warm_up_steps: 0, {options}"
        recipe = tiny.recipe("self_training", f"init={dropout_run}", steps=steps, options=options)
        out = train(recipe, tmp_path / str(len([*tmp_path.iterdir()]))).parent
        return torch.load(out / "stage_only.ckpt")["state_dict"]

    return state


def test_the_mean_of_the_last_steps_and_the_teacher_that_follows(stage_state, dropout_run):
    slow = "teacher_momentum: 0.75"
    start = load_checkpoint(dropout_run).weights[WEIGHT]
    first, second, third = (stage_state(steps, slow) for steps in (1, 2, 3))
    teacher = 0.75 * start + 0.25 * first[f"network.{WEIGHT}"]
    teacher = 0.75 * teacher + 0.25 * second[f"network.{WEIGHT}"]
    torch.testing.assert_close(second[f"slow_copy.network.{WEIGHT}"], teacher)
    assert stage_state(2, "teacher_momentum: 1")[f"slow_copy.network.{WEIGHT}"].equal(start)

    averaged = stage_state(3, f"{slow}, average_last: 0.6")
    for name in (f"network.{WEIGHT}", "network.branch.projection.0.1.running_mean"):
        assert not second[name].allclose(third[name])
        torch.testing.assert_close(averaged[name], (second[name] + third[name]) / 2)


def test_pasted_pixels_and_their_labels_are_the_sources():
    method, batch = method_and_batch(tiny.recipe("gamma_ssl", options="class_mix: 0.5"))
    view, pasted = method.class_mixed(torch.full((4, 3, 64, 64), -1.0), batch)
    covered = view[:, 0] >= 0
    assert covered.flatten(1).any(dim=1).tolist() == [True, True, False, False]
    assert covered.equal(pasted != 255) and pasted[covered].equal(batch["labels"][covered])
    assert view.permute(0, 2, 3, 1)[covered].equal(batch["source"][covered])

    size, whole = method.loss_size, torch.tensor([[1.0, 0, 0]] * 4)
    chances = method.with_pasted(torch.full((4, 11, size, size), 1 / 11), pasted, whole)
    best, labels = chances.max(dim=1)
    pasted = method.at_loss_size(pasted)
    assert (best > 0.99).equal(pasted != 255) and (labels == pasted).equal(pasted != 255)
    torch.testing.assert_close(chances.sum(dim=1), torch.ones_like(best))
