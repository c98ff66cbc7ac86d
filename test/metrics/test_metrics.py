import numpy as np
import pytest
from sklearn import metrics as reference
from sklearn.isotonic import IsotonicRegression

from training.studies.error_metrics import Sparsification, auce, observed_coverages
from uncert_seg_ros import InputError
from uncert_seg_ros.metrics.accuracy_map import fit_accuracy_map
from uncert_seg_ros.metrics.reliability import ece, reliability_sums
from uncert_seg_ros.metrics.tally import PixelCounter
from uncert_seg_ros.metrics.thresholds import gamma_for_precision, gamma_for_share

RNG = np.random.default_rng(0)
SCORE = RNG.random(4000).astype(np.float32)
TRUTH = RNG.integers(0, 4, 4000).astype(np.uint8)
LABELS = np.where(RNG.random(4000) < SCORE**0.5, TRUTH, (TRUTH + 1) % 4).astype(np.uint8)
RIGHT = LABELS == TRUTH


def plain_ause(confidence, error, power=1):
    def curve(order):
        kept = [error[order[: round(len(order) * (1 - step / 100))]].mean() for step in range(100)]
        return (np.array(kept) / error.mean()) ** power

    gaps = curve(np.argsort(-confidence)) - curve(np.argsort(error))
    return reference.auc(np.arange(100) / 100, gaps)


@pytest.mark.parametrize("scale", ["cosine", "probability", "unbounded"])
def test_streamed_figures_equal_the_exact_ones(scale):
    count = PixelCounter(4, scale, 0.4)
    found = (
        count(TRUTH[:999], LABELS[:999], SCORE[:999])
        + count(TRUTH[999:], LABELS[999:], SCORE[999:])
    ).figures()
    precision, recall, _ = reference.precision_recall_curve(RIGHT, SCORE)
    certain = SCORE >= 0.4
    best = max(SCORE, key=lambda t: np.mean((t <= SCORE) == RIGHT))
    exact = {
        "accuracy": RIGHT.mean(),
        "miou": reference.jaccard_score(TRUTH, LABELS, average="macro"),
        "auroc": reference.roc_auc_score(RIGHT, SCORE),
        "aupr": reference.average_precision_score(RIGHT, SCORE),
        "best_f05": np.max(1.25 * precision * recall / (0.25 * precision + recall)),
        "best_a_md": np.mean((best <= SCORE) == RIGHT),
        "f05": reference.fbeta_score(RIGHT, certain, beta=0.5),
        "a_md": np.mean(certain == RIGHT),
        "p_ac": np.mean(certain & RIGHT),
        "certain_accuracy": RIGHT[certain].mean(),
        "ause": plain_ause(SCORE, 1.0 - RIGHT),
    }
    assert {name: found[name] for name in exact} == pytest.approx(exact, abs=1e-3)


def test_void_is_left_out_or_counted_as_an_error():
    truth, labels, score = np.array([0, 1, 255, 255]), np.array([0, 1, 1, 0]), np.ones(4)
    found = [
        PixelCounter(2, "cosine", 0, v)(truth, labels, score).figures()
        for v in ("left_out", "error")
    ]
    assert [(f["accuracy"], f["miou"]) for f in found] == [(1, 1), (0.5, 0.5)]
    assert np.isnan(found[0]["auroc"])


@pytest.mark.parametrize("root", [False, True])
def test_ause_of_any_error(root):
    error, sparsification = (
        (np.random.default_rng(1).normal(0, 1.1 - SCORE)) ** 2,
        Sparsification("probability", root),
    )
    sparsification.add(SCORE, error)
    assert sparsification.ause() == pytest.approx(
        plain_ause(SCORE, error, 0.5 if root else 1), abs=1e-3
    )


def test_ece_weighs_bins_by_count_and_puts_one_in_the_last():
    sums = reliability_sums(np.array([1.0, 0.9, 0.25, 0.25]), np.array([True, False, True, False]))
    assert ece(sums) == pytest.approx(0.5 * abs(0.95 - 0.5) + 0.5 * abs(0.25 - 0.5))


def test_auce_is_zero_when_calibrated_and_half_when_blind():
    error = np.random.default_rng(0).normal(0, 2, 100_000)
    assert [auce(observed_coverages(error, np.array(v))) for v in (4, 1e-12)] == pytest.approx(
        [0, 0.49], abs=0.004
    )


def test_gamma_for_a_share_and_for_a_precision():
    histogram = PixelCounter(4, "cosine", 0)(TRUTH, LABELS, SCORE).histogram
    assert np.mean(gamma_for_share(histogram, "cosine", 0.7) <= SCORE) == pytest.approx(
        0.7, abs=0.002
    )
    assert RIGHT[gamma_for_precision(histogram, "cosine", 0.85) <= SCORE].mean() == pytest.approx(
        0.85, abs=0.002
    )
    with pytest.raises(InputError, match="no γ"):
        gamma_for_precision(histogram[::-1], "cosine", 0.9)


def test_the_accuracy_map_is_scikit_learns_isotonic_regression():
    rng = np.random.default_rng(0)
    score = rng.random(200_000, np.float32)
    right = rng.random(len(score)) < score**2 + 0.1 * np.sin(20 * score)
    tally = PixelCounter(2, "cosine", 0.5)(np.ones(len(score), np.uint8), np.uint8(right), score)
    grid = np.linspace(0.05, 0.95, 50)
    ours = np.interp(grid, *fit_accuracy_map(tally.histogram, "cosine"))
    assert ours == pytest.approx(IsotonicRegression().fit(score, right).predict(grid), abs=0.05)
