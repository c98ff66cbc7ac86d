"""Each method's own loss, against the same seeded run with that loss at weight 0."""

from functools import cache

import numpy as np
import pytest
import tiny
import torch
from sklearn.metrics import roc_auc_score

from training.deployment.predictor import Predictor
from training.engine.checkpoints import load_checkpoint
from training.engine.run import train
from training.losses.doubt import cosine_log_odds
from training.networks.frames import frames_tensor
from uncert_seg_ros.perception.scaling import scale_nearest
from uncert_seg_ros.synthetic.street_renderer import render_street
from uncert_seg_ros.synthetic.weather import add_weather

STREETS = [render_street(seed, 40, (80, 144)) for seed in range(8)]
SCHEDULE = "schedule: one_cycle, loss_stride: 2, "
TAUGHT = f"{SCHEDULE}learning_rate: 2e-3, warm_up_steps: 10, teacher_momentum: 0.9, "


@pytest.fixture(scope="module")
def trained(tmp_path_factory, dropout_run):
    @cache
    def network(method, options, *more, steps=40):
        changes = [f"init={dropout_run}", f"stages.only={{{options}}}", *more]
        run = train(tiny.recipe(method, *changes, steps=steps), tmp_path_factory.mktemp(method))
        return load_checkpoint(run).network()

    return network


def outputs(network, pictures, scoring=None):
    found = map(Predictor.of_network(network, 80, scoring or network.scoring).predict, pictures)
    return np.array([[scale_nearest(x, (80, 144)) for x in pair] for pair in found]).swapaxes(0, 1)


def auroc_against(network, pictures):
    known, strange = (outputs(network, x)[1].ravel()[::7] for x in (in_weather("clear"), pictures))
    return roc_auc_score([1] * len(known) + [0] * len(strange), [*known, *strange])


def in_weather(kind):
    return [add_weather(street.rgb, street.depth, kind, 0.7) for street in STREETS]


def without_labels_for_the_branch(trained, consistency=1e-12, agreement=0):
    """At exactly 0 the target would also leave batch norm's batch."""
    weights = (
        f"consistency: {consistency}, agreement: {agreement}, prototype_supervised: 0, doubt: 0"
    )
    return trained("gamma_ssl", f"{TAUGHT}weights: {{{weights}}}")


def test_consistency_makes_the_branch_agree_with_the_head_on_the_target(trained):
    def disagreement(**weights):
        network = without_labels_for_the_branch(trained, **weights)
        branch, head = (
            outputs(network, in_weather("fog"), s)[0] for s in ("prototypes", "softmax")
        )
        return np.mean(branch != head)

    assert disagreement(consistency=1) < 0.7 * disagreement()


def test_the_agreement_loss_teaches_the_cosine_how_often_the_head_agrees(trained):
    def error(**weights):
        network = without_labels_for_the_branch(trained, consistency=1, **weights)
        labels, best = outputs(network, in_weather("fog"))
        agrees = labels == outputs(network, in_weather("fog"), "softmax")[0]
        said = cosine_log_odds(torch.tensor(best)).sigmoid().numpy()
        return np.mean((said - agrees) ** 2)

    assert error(agreement=2) < 0.8 * error()


def test_self_training_makes_the_target_more_accurate_than_batch_norm_alone(trained):
    def accuracy(*ablation):
        network = trained("self_training", f"{TAUGHT}threshold: 0.6", *ablation)
        labels = outputs(network, in_weather("fog"), "softmax")[0]
        return np.mean(labels == [street.labels for street in STREETS])

    assert accuracy() > accuracy("@batch_norm_only") + 0.02


def test_masked_ssl_teaches_the_student_to_fill_in_hidden_patches(trained, dropout_run):
    @torch.no_grad()
    def error(weight):
        student = trained("masked_ssl", f"{SCHEDULE}restart: false, weight: {weight}", steps=25)
        images = frames_tensor(in_weather("fog"), student, 80)
        kept = torch.rand(8, 1, 5, 9, generator=torch.Generator().manual_seed(0)) < 0.5
        teacher = load_checkpoint(dropout_run).network().logits(images).argmax(dim=1)
        logits = student.head(student.encode(images, kept))
        return torch.nn.functional.cross_entropy(logits, teacher)

    assert error(1) < 0.85 * error(0)


def test_the_contrastive_loss_sets_outliers_apart(trained):
    def auroc(weight):
        options = f"{SCHEDULE}sampled_pixels: 256, weight: {weight}"
        network = trained("oodcon", options, f"stages.only.target={tiny.NIGHT}")
        return auroc_against(network, in_weather("night"))

    assert auroc(1) > auroc(0) + 0.05


def test_the_doubt_loss_lowers_the_score_of_what_is_unknown(trained):
    def auroc(weight):
        weights = f"weights: {{consistency: 0, doubt: {weight}}}"
        options = f"{SCHEDULE}exposure_weight: 0, augment: {{blanks: 0.5}}, {weights}"
        blank = [np.full((80, 144, 3), level, np.uint8) for level in (0, 80, 160, 255)]
        return auroc_against(trained("gamma_ssl", options), blank)

    assert auroc(2) > auroc(0) + 0.05
