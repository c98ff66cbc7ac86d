"""The fit, against models whose true chances are known."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from training.deployment.unknown_chance import fit_unknown_chance
from uncert_seg_ros.calibration.chances import fit_class_chances

CLASSES, SIDE = 4, 48


class Echo:
    """A segmenter whose frames are its own results."""

    model = SimpleNamespace(info=SimpleNamespace(class_names=range(CLASSES)))

    def __call__(self, frame):
        return SimpleNamespace(grid_chances=frame, unknown=frame)


def softmax(logits):
    return (np.exp(logits) / np.exp(logits).sum(axis=0)).astype(np.float32)


def frames(count, priors):
    """True logits, what a network trained with class weights would say, and drawn labels."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        true = rng.normal(0, 2, (CLASSES, SIDE, SIDE)) + np.reshape(priors, (-1, 1, 1))
        said = 2.5 * true + np.reshape([0, 1, 3, -2], (-1, 1, 1))
        yield true, said, (true + rng.gumbel(size=true.shape)).argmax(axis=0).astype(np.uint8)


def mapped(chance_map, logits):
    return softmax(np.tensordot(chance_map.matrix, logits, 1) + chance_map.bias[:, None, None])


def test_it_undoes_class_weights_and_a_wrong_temperature():
    made = list(frames(16, [1, 0, -1.5, 0]))
    fitted = fit_class_chances(Echo(), [(softmax(said), truth) for _, said, truth in made], 16)
    true, said, _ = made[0]
    assert np.abs(softmax(said) - softmax(true)).mean() > 0.08
    assert np.abs(mapped(fitted, said) - softmax(true)).mean() < 0.01


def test_a_class_that_the_frames_lack_keeps_its_chance():
    made = [(softmax(said), truth) for _, said, truth in frames(4, [0, 0, 0, -30])]
    sure_of_the_last = np.reshape([0, 0, 0, 12.0], (-1, 1, 1))
    assert mapped(fit_class_chances(Echo(), made, 4), sure_of_the_last)[3] > 0.8


def test_void_masks_fit_nothing():
    _, said, truth = next(frames(1, [0] * 4))
    assert fit_class_chances(Echo(), [(softmax(said), np.full_like(truth, 255))], 1) is None
    assert fit_class_chances(Echo(), [], 0) is None


def test_the_unknown_chance_is_a_logistic_regression():
    rng = np.random.default_rng(0)
    logits = rng.uniform(-1.9, 8, (200, 200))
    is_unknown = 0.6 * logits - 2 + rng.logistic(size=logits.shape) > 0
    chances, truth = 1 / (1 + np.exp(-logits)), np.where(is_unknown, 254, 3)
    reference = LogisticRegression(C=1e9).fit(logits.reshape(-1, 1), is_unknown.ravel())
    empty_street = chances, np.zeros_like(truth)
    fitted = fit_unknown_chance(Echo(), [(chances, truth), empty_street])
    assert fitted == pytest.approx((reference.coef_[0, 0], reference.intercept_[0]), abs=0.02)
    assert fit_unknown_chance(Echo(), [empty_street]) is None
    strange_throughout = np.full((900, 900), 0.999), np.pad([[254]], (0, 899), constant_values=3)
    slope, _ = fit_unknown_chance(Echo(), [(chances, truth)] * 20 + [strange_throughout])
    assert slope > 0.3
    assert fit_unknown_chance(Echo(), [(chances, np.where(is_unknown, 3, 254))]) is None
