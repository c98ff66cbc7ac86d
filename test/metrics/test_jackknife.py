import numpy as np
import pytest

from uncert_seg_ros.metrics.jackknife import interval


def share(sums):
    return sums[..., 0] / sums[..., 1]


@pytest.mark.parametrize("drives", [2, 3, 8, 500])
def test_the_interval_of_a_mean_is_students(drives):
    from scipy import stats

    values = np.random.default_rng(drives).normal(size=drives)
    expected = stats.t.interval(0.95, drives - 1, values.mean(), stats.sem(values))
    terms = np.column_stack([values, np.ones(drives)])
    assert interval(terms, share) == pytest.approx(expected, rel=1e-5)


def test_it_covers_the_true_ratio_of_a_few_unequal_drives():
    random, covered = np.random.default_rng(0), 0
    for _ in range(1000):
        pixels = random.uniform(1, 10, 5)
        low, high = interval(np.column_stack([random.normal(0.6, 0.1, 5) * pixels, pixels]), share)
        covered += low <= 0.6 <= high
    assert 925 <= covered <= 975


def test_one_drive_that_adds_to_a_figure_gives_no_interval():
    assert np.isnan(interval(np.array([[1.0, 2.0], [0, 0]]), share)).all()
