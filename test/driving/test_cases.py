"""Bags with faulty odometry, unusual mounts and wrong units, through `replay`."""

import csv

import pytest

FLAT = ("--camera-height", 1.5, "--odom", "/odom")
DEPTH = ("--depth", "/camera/depth")


@pytest.fixture
def replayed(cli, data, tmp_path):
    """What replay says, and the rows of frames.csv."""

    def run(case, *options, bag="input.mcap"):
        bag = data.parent / "cases" / case / bag
        said = cli("replay", bag, "--max-speed", 5, "--out", tmp_path / "out", *options)
        with open(tmp_path / "out/frames.csv") as file:
            return said, list(csv.DictReader(file))

    return run


@pytest.mark.parametrize(
    ("case", "options", "true"),
    [
        ("odom_twist_zero", FLAT, 2.0),
        ("odom_twist_in_world", (), 2.0),
        ("odom_yaw_rate_spike", (), 2.0),
        ("odom_unsigned_speed", (), 2.6),
        ("odom_no_yaw_rate", FLAT, 6.5),
        ("odom_yaw_rate_negated", (), 6.5),
        ("odom_yaw_rate_in_degrees", (), 6.5),
        ("odom_other_clock", (), 6.5),
        ("odom_crabbing", (), 6.5),
        ("mount_pitched", FLAT, 6.5),
        ("mount_turned", (), 6.5),
        ("mount_off_centre", (), 6.5),
        ("pitch_under_braking", (), 6.5),
        ("info_binned_one_way", (), 6.5),
    ],
)
def test_the_crate_is_where_it_is(replayed, case, options, true):
    _, (*_, last) = replayed(case, *options)
    assert true - 1 <= float(last["clear_distance"]) <= true + 0.4
    assert (float(last["speed_limit"]) == 0) == (true < 3)


@pytest.mark.parametrize(
    ("case", "options", "bag", "words"),
    [
        ("mount_upside_down", (), "input.mcap", "upside down"),
        ("depth_float_millimetres", DEPTH, "input.mcap", "metres, not millimetres"),
        ("depth_whole_metres", DEPTH, "input.mcap", "16UC1 must be millimetres"),
        ("depth_is_disparity", DEPTH, "input.mcap", "disparity"),
        ("info_roi_counted_twice", (), "input.mcap", "roi reaches outside its 320x180"),
        ("camera_height_in_centimetres", ("--camera-height", 80), "drive.mcap", "is in metres"),
    ],
)
def test_what_cannot_be_used_is_named_and_allows_no_speed(replayed, case, options, bag, words):
    said, rows = replayed(case, *options, bag=bag)
    assert words in said and not any(float(row["speed_limit"] or 0) for row in rows)


def test_a_person_whose_feet_are_under_the_picture_stays_near(replayed):
    _, rows = replayed("person_feet_below_picture")
    distances = [float(row["person_distance"]) for row in rows]
    assert max(distances) <= 3.3 and 0.3 <= distances[-1] <= 1.7
    assert not any(float(row["speed_limit"]) for row in rows)
