import cv2
import numpy as np
import pytest
from ground import ROAD, SKY, UNKNOWN, Box, Camera
from hypothesis import given
from hypothesis import strategies as st

from uncert_seg_ros import InputError
from uncert_seg_ros.calibration import miss_rate
from uncert_seg_ros.geometry.settings import CloudSettings, FreeSpaceSettings

CHANCES = st.integers(0, 31).map(lambda step: step / 32)


@given(
    st.lists(st.lists(CHANCES, min_size=1, max_size=4), min_size=9, max_size=30),
    st.floats(0.1, 0.9),
)
def test_the_threshold_is_the_least_that_meets_the_papers_inequality(frames, rate):
    def holds(threshold):
        losses = [sum(x >= threshold for x in frame) / len(frame) for frame in frames]
        return (sum(losses) + 1) / (len(frames) + 1) <= rate + 1e-10

    found = miss_rate.conformal_threshold(frames, rate)
    assert holds(found) and (found == 0.5 or not holds(found - 1e-4))


def test_the_rate_holds_on_new_frames_and_is_not_far_under():
    rng = np.random.default_rng(0)

    def frames(count):
        return [
            rng.uniform(0.5, 1, rng.integers(1, 4)) ** rng.uniform(0.5, 2) for _ in range(count)
        ]

    thresholds = [miss_rate.conformal_threshold(frames(40), 0.1) for _ in range(200)]
    assert 0.06 < np.mean([miss_rate.miss_share(frames(20), x) for x in thresholds]) <= 0.1


@pytest.mark.parametrize(
    ("frames", "cause"),
    [([], "at least 19"), ([[0.1]] * 18, "at least 19"), ([[1.0]] * 19, "quite sure")],
)
def test_a_rate_that_cannot_be_promised_is_refused(frames, cause):
    with pytest.raises(InputError, match=cause):
        miss_rate.conformal_threshold(frames, 0.05)


@pytest.mark.parametrize("seed", range(5))
def test_the_highest_thresholds_agree_with_thresholding_the_picture(seed):
    rng = np.random.default_rng(seed)
    chance, ground = rng.random((50, 100), np.float32), np.ones((50, 100), bool)
    ground[: 10 + 3 * seed] = False

    def free_rows(sure):
        blocked = cv2.erode(np.uint8(~sure[:40, 44:56]), np.ones((2, 3)))
        return 40 - np.nonzero(blocked)[0].max(initial=0)

    kept, missed = (
        miss_rate.lane_kept_up_to(chance, ground),
        miss_rate.missed_up_to(chance, ~ground),
    )
    assert free_rows(chance >= kept) >= 0.8 * free_rows(ground) > free_rows(chance > kept)
    assert (chance < missed)[~ground].mean() <= 0.25 < (chance <= missed)[~ground].mean()


def test_only_things_that_stand_on_the_ground_are_obstacles_and_the_cost_is_counted():
    camera, pairs = Camera(), []
    for index in range(20):
        box = Box(4, left=1.5, width=1.0, top=0.6)
        seen, truth = camera.sees(box), camera.cast([box], (288, 512))[0].astype(np.uint8)
        truth[200:, :40] = SKY  # a wall at the side
        road, thing = seen.grid_chances[ROAD], seen.grid_chances[UNKNOWN]
        road[road > 0], road[thing > 0], thing[:] = (0.6, 0.95)[index > 4], 0.4 + index / 50, 0
        pairs.append((seen, truth))
    bound = miss_rate.fit_miss_rate(pairs, 0.15, CloudSettings(), FreeSpaceSettings())
    assert (bound.frames, bound.obstacles, bound.missed) == (20, 20, 0.1)
    assert bound.min_drivable_chance == pytest.approx(0.74, abs=1e-4)
    assert "15 of 20 clear lanes stay clear (75%)" in bound.describe()
