import pytest

from uncert_seg_ros.ros.stalls import Stalls


@pytest.mark.parametrize(
    ("beats", "now", "wait"),
    [
        ([], 5.0, 0),
        ([0, 0.1, 0.27, 0.3], 0.39, 0),
        ([0, 0.1], 3.0, 2.9),
        ([0, 0.1, 3.0], 3.01, 2.91),
        ([0, 0.1, 3.0, 3.001, 3.1], 3.15, 3.05),
        ([0, 0.1, 3.0, 3.001, 3.1, 3.2], 3.21, 0),
        ([0, 1.0, 2.0], 2.05, 2.05),
    ],
)
def test_frames_are_dated_to_the_start_of_a_stall_until_the_beat_is_regular(beats, now, wait):
    stalls = Stalls(0.1)
    for beat in beats:
        stalls.beat(beat)
    assert stalls.longest_wait(now) == pytest.approx(wait)
