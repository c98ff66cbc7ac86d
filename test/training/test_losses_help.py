"""Each method's own loss, against the same seeded run with that loss at weight 0."""

import numpy as np
import pytest
import tiny
from sklearn.metrics import roc_auc_score

from training.deployment.predictor import Predictor
from training.engine.checkpoints import load_checkpoint
from training.engine.run import train
from uncert_seg_ros.perception.scaling import scale_nearest
from uncert_seg_ros.synthetic.street_renderer import render_street
from uncert_seg_ros.synthetic.weather import add_weather

STREETS = [render_street(seed, 40, (80, 144)) for seed in range(8)]
SCHEDULE = "schedule: one_cycle, loss_stride: 2, "
BRANCH = f"{SCHEDULE}temperature: 0.2, prototype_momentum: 0.9, zoom: [0.6, 0.9], "
WEIGHTS = "uniformity: 0, spread: 0.3, prototype_supervised: 1"


@pytest.fixture
def trained(tmp_path, dropout_run):
    def network(method, options, *more, steps=50):
        recipe = tiny.recipe(method, f"init={dropout_run}", *more, steps=steps, options=options)
        return load_checkpoint(train(recipe, tmp_path / str(len([*tmp_path.iterdir()])))).network()

    return network


def outputs(network, pictures, scoring=None):
    found = map(Predictor.of_network(network, 80, scoring or network.scoring).predict, pictures)
    return np.array([[scale_nearest(x, (80, 144)) for x in pair] for pair in found]).swapaxes(0, 1)


def auroc_against(network, pictures):
    known, strange = (outputs(network, x)[1].ravel()[::7] for x in (in_weather("clear"), pictures))
    return roc_auc_score([1] * len(known) + [0] * len(strange), [*known, *strange])


def in_weather(kind):
    return [add_weather(street.rgb, street.depth, kind, 0.7) for street in STREETS]


def test_consistency_makes_the_branch_agree_with_the_head_on_the_target(trained):
    def disagreement(weight):
        weights = f"weights: {{consistency: {weight}, uniformity: 0, spread: 0.3}}"
        network = trained("gamma_ssl", f"{BRANCH}detach_head_view: true, {weights}")
        branch, head = (
            outputs(network, in_weather("fog"), s)[0] for s in ("prototypes", "softmax")
        )
        return np.mean(branch != head)

    # At exactly 0 the target would also leave batch norm's batch.
    assert disagreement(1) < 0.7 * disagreement(1e-12)


def test_the_contrastive_loss_sets_outliers_apart(trained):
    def auroc(weight):
        options = f"{SCHEDULE}sampled_pixels: 256, weight: {weight}"
        network = trained("oodcon", options, f"stages.only.target={tiny.NIGHT}")
        return auroc_against(network, in_weather("night"))

    assert auroc(1) > auroc(0) + 0.05


def test_the_doubt_loss_lowers_the_score_of_what_is_unknown(trained):
    def auroc(weight):
        weights = f"weights: {{consistency: 0, doubt: {weight}, {WEIGHTS}}}"
        options = f"{BRANCH}exposure_weight: 0, augment: {{blanks: 0.5}}, {weights}"
        blank = [np.full((80, 144, 3), level, np.uint8) for level in (0, 80, 160, 255)]
        return auroc_against(trained("gamma_ssl", options), blank)

    assert auroc(2) > auroc(0) + 0.05
