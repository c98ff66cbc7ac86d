"""Depth and camera_info as drivers send them, through `replay --bag`."""

import numpy as np
import pytest
from messages import stamped, write_bag

from uncert_seg_ros.geometry.clouds import POINT
from uncert_seg_ros.recordings.bags import Bag, Follower


@pytest.fixture
def replayed(cli, data, tmp_path):
    def run(case):
        bag = data.parent / "cases" / case / "input.mcap"
        options = "--bag", "--camera-info", "/camera/info", "--depth", "/camera/depth"
        said = cli("replay", bag, "--out", tmp_path / "out", *options)
        clouds = Bag(tmp_path / "out/bag").sound_messages("/uncert_seg/points")
        return said, [cloud.data.view(POINT) for cloud in clouds]

    return run


@pytest.mark.parametrize(
    ("case", "count"),
    [
        ("info_plumb_bob_eight", 4),
        ("info_equidistant_five", 4),
        ("depth_one_late", 8),
        ("depth_compressed", 4),
    ],
)
def test_each_frame_gets_its_cloud(replayed, case, count):
    said, clouds = replayed(case)
    assert len(clouds) == count and len(clouds[0]) == 1338
    assert np.median(clouds[0]["y"][clouds[0]["z"] < 5]) == pytest.approx(1.5, abs=0.01)
    assert "no cloud" not in said and "points are wrong" not in said


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("info_of_half_size", "principal point, (32, 18), is far from the middle"),
        ("depth_not_registered", "camera_depth_optical_frame and the image in camera_color"),
    ],
)
def test_what_looks_wrong_is_noted(replayed, case, words):
    assert words in replayed(case)[0]


@pytest.mark.parametrize(
    ("recorded", "asked"),
    [
        ([0, 2, 1, 3, 7, 4, 5, 6, 8], range(9)),
        ([0, 1, 9000, *range(2, 20)], range(20)),  # one wild stamp
        ([*range(50, 62), *range(12)], [*range(50, 62), *range(12)]),  # the clock jumps back
        (range(60), [0, 30, 31, 59]),
    ],
)
def test_a_message_is_found_by_its_stamp_though_it_came_late(tmp_path, recorded, asked):
    pictures = [np.zeros((2, 2), np.uint8)] * len(recorded)
    stamps = [10**9 + tenths * 10**8 for tenths in recorded]
    bag = Bag(write_bag(tmp_path / "bag", stamped(pictures, "/depth", stamps)))
    follower = Follower(bag, "/depth", ("Image",))
    assert all(follower.nearest(1 + tenths / 10, 0.01) for tenths in asked)
    assert follower.nearest(500, 0.01) is None
