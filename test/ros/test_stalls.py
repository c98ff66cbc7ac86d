import numpy as np
import pytest

from uncert_seg_ros.ros.stalls import Stalls


def wait_after(stall, later, stamp_before, stamp):
    """A frame comes at 1 s. The node then stalls, and takes the next frame `later` after that."""
    stalls = Stalls(0.1)
    stalls.beat(1)
    if stamp_before is not None:
        assert stalls.longest_wait(stamp_before, 1) == 0
    for beat in np.arange(0, later, 0.1):
        stalls.beat(1 + stall + beat)
    return stalls.longest_wait(stamp, 1 + stall + later)


@pytest.mark.parametrize("later", [0, 0.05, 0.75, 3.05])
@pytest.mark.parametrize("offset", [0, -0.5, 7200])
def test_after_a_stall_stamps_tell_a_held_frame_from_a_new_one(offset, later):
    assert wait_after(2, later, 1 + offset, 1.5 + offset) == pytest.approx(1.5 + later)
    assert wait_after(2, later, 1 + offset, 3 + later + offset) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("stamps", [(0, 0), (None, 5), (50, 5), (5, 50)])
@pytest.mark.parametrize(
    ("stall", "later", "wait"),
    [(0.19, 0, 0), (0.4, 0.25, 0.65), (0.4, 0.35, 0), (2, 3.05, 5.05), (2, 3.55, 0)],
)
def test_without_telling_stamps_frames_are_dated_to_the_stalls_start(stamps, stall, later, wait):
    assert wait_after(stall, later, *stamps) == pytest.approx(wait)


def test_a_second_stall_does_not_end_the_doubt_of_the_first():
    stalls = Stalls(0.1)
    for beat in (0, 2, 2.1, 2.4, 2.5, 2.6, 2.7, 2.8):
        stalls.beat(beat)
    assert stalls.longest_wait(0, 2.85) == pytest.approx(2.85)
