import math
import re
from dataclasses import replace

import numpy as np
import pytest
from ground import (
    FOCAL,
    GRID,
    INFO,
    INSIDE,
    PERSON,
    ROAD,
    SIDEWALK,
    SIZE,
    UNKNOWN,
    Box,
    Camera,
    cell_at,
)

from uncert_seg_ros.geometry.sight import Sight

CAMERAS = {
    "level": Camera(),
    "pitched": Camera(1.4, 0.35),
    "barrel": Camera(1.0, 0.1, ((-0.2, 0.05, 0, 0, 0),)),
    "fisheye": Camera(1.0, 0.2, ((0.02, 0, 0, 0), "equidistant")),
}


def scanned(free):
    scan = free.scan_fields()
    bearings = scan["angle_min"] + scan["angle_increment"] * np.arange(len(scan["ranges"]))
    assert bearings[-1] == pytest.approx(scan["angle_max"])
    return bearings, scan["ranges"]


def range_at(free, bearing):
    bearings, ranges = scanned(free)
    return ranges[np.abs(bearings - bearing).argmin()]


@pytest.mark.parametrize("name", CAMERAS)
def test_a_box_is_scanned_where_it_stands_and_the_rest_is_free(name):
    bearings, ranges = scanned(CAMERAS[name].ground(Box(5, left=1.5, top=1.5)))
    hit = np.isfinite(ranges)
    x, y = ranges[hit] * np.cos(bearings[hit]), ranges[hit] * np.sin(bearings[hit])
    assert 4.6 < np.median(x) < 5.15 and abs(np.median(y) - 1.5) < 0.15
    assert np.isposinf(ranges[(np.abs(bearings + 0.2) < 0.3)]).all()


@pytest.mark.parametrize("ahead", [3, 6, 9])
def test_the_default_chance_ends_the_ground_at_most_a_cell_and_a_half_early(ahead):
    ground = Camera().ground(Box(ahead), min_drivable_chance=0.0)
    assert 0 <= FOCAL / range_at(ground, 0) - FOCAL / ahead <= 6


def test_camera_fov_stands_in_for_camera_info():
    camera, box = Camera(), Box(6, -1)
    limiter = camera.limiter(camera_fov=2 * math.atan(SIZE[1] / 2 / FOCAL))
    found = limiter.observe(camera.sees(box), Sight(1, 1), INSIDE)
    assert range_at(found, -1 / 6) == pytest.approx(range_at(camera.ground(box), -1 / 6), 0.04)


def test_ground_that_leaves_the_picture_is_neither_free_nor_an_obstacle():
    ground = Camera(1.0, 0.8).ground()
    assert np.isnan(scanned(ground)[1]).all()
    ranges = ground.view.ranges
    assert ranges[len(ranges) // 2] == pytest.approx(1 / math.tan(0.8 - 0.447), 0.03)


@pytest.mark.parametrize("sure", [0.3, np.nan])
def test_doubt_that_reaches_under_the_picture_is_scanned_at_the_robots_front(sure):
    camera = Camera()
    ground = camera.ground(seen=camera.sees(sure=sure), robot_front=0.3)
    assert range_at(ground, 0) == pytest.approx(0.3, abs=0.03)
    assert np.nanmin(scanned(camera.ground(seen=camera.sees(sure=sure)))[1]) > 0.01  # for Nav2


def test_a_blank_scan_and_a_blank_map_clear_nothing():
    ground = Camera().ground(Box(5), robot_front=0.3)
    assert (ground.scan_fields(blank=True)["ranges"] < 0.45).all()
    assert set(ground.grid_fields(blank=True)["data"]) == {-1, 100}


def test_a_likely_unknown_thing_ends_ground_that_is_otherwise_sure():
    camera = Camera()
    seen = camera.sees()
    seen.grid_chances[ROAD, 50:54], seen.grid_chances[UNKNOWN, 50:54] = 0.75, 0.25
    strict, lax = (
        camera.ground(seen=seen, max_unknown_chance=most, min_drivable_chance=0.6)
        for most in (0.2, 0.3)
    )
    assert range_at(strict, 0) == pytest.approx(FOCAL / 72, 0.05)
    assert range_at(lax, 0) == math.inf


def test_doubt_between_road_and_sidewalk_counts_only_away_from_a_kerb():
    camera = Camera()
    seen = camera.sees(Box(0, -5.7, 10, kind=SIDEWALK, length=100))
    beside = camera.cast([Box(0, -0.62, 0.16, length=100)], GRID)[0] == UNKNOWN
    lone = camera.cast([Box(4, 1.5, 0.6, length=1)], GRID)[0] == UNKNOWN
    seen.grid_chances[ROAD, beside | lone], seen.grid_chances[SIDEWALK, beside | lone] = 0.65, 0.35
    ground = camera.ground(seen=seen, min_drivable_chance=0.8)
    assert range_at(ground, -0.15) > 3.85 and range_at(ground, math.atan2(1.5, 4.2)) < 4.7


@pytest.mark.parametrize(
    ("box", "blocks"),
    [
        (Box(2.5, width=0.06, top=0.06), False),
        (Box(2.5, width=0.06, top=0.3), True),
        (Box(2.5, width=0.3, top=0.06), True),
        (Box(2.0, width=0.06, top=0.1), True),  # only its top is in view
        (Box(12, width=0.2, top=0.2), True),
    ],
)
def test_only_a_speck_that_is_small_in_every_way_is_passed(box, blocks):
    passing, keen = (Camera().ground(box, min_obstacle_size=size).view for size in (0.1, 0.0))
    assert keen.blocked.any() and passing.blocked.any() == blocks


def test_an_ignored_bonnet_moves_the_start_of_the_view():
    camera, ignored = Camera(), np.zeros(SIZE, bool)
    seen = camera.sees(Box(8))
    seen.grid_chances[:, 62:], ignored[244:] = 0, True
    ground = camera.ground(seen=seen, ignored=ignored)
    assert range_at(ground, 0) == pytest.approx(8, 0.08) and ground.view.starts.min() > 2.95


def test_depth_measures_a_hill_and_an_overhang_that_flat_ground_gets_wrong():
    camera, boxes = Camera(hill=0.08), (Box(8, 2, 1, 1), Box(5, -2, 1, 2, bottom=0.5))
    flat = camera.ground(*boxes)
    ground = camera.ground(*boxes, metres=camera.metres(*boxes), camera_height=0.0, robot_height=2)
    for box in boxes:
        bearing, true = math.atan2(box.left, box.ahead), math.hypot(box.left, box.ahead)
        assert 0.92 * true < range_at(ground, bearing) < 1.02 * true < 0.7 * range_at(flat, bearing)


def test_ground_without_depth_is_not_free():
    camera = Camera()
    metres = camera.metres()
    metres[metres > 6], metres[:, :100] = np.nan, np.nan
    ground = camera.ground(metres=metres)
    assert not np.isinf(scanned(ground)[1]).any()
    assert [cell_at(ground, *at) for at in ((5.5, -1), (6.5, -1), (4, 2))] == [0, -1, -1]


@pytest.mark.parametrize(("ahead", "least", "most"), [(0.3, 0, 0.4), (5.0, 4.4, 5.25)])
def test_a_thing_on_a_bearing_without_any_depth_is_an_obstacle(ahead, least, most):
    camera, pole = Camera(), Box(ahead, 0.15 * ahead, 0.05 * ahead, top=2)
    metres = camera.metres(pole)
    metres[:, 97:113] = np.nan
    assert least < range_at(camera.ground(pole, metres=metres), 0.15) < most


@pytest.mark.parametrize("with_depth", [False, True])
def test_the_nearest_person_is_measured_at_the_feet_even_behind_a_box(with_depth):
    camera = Camera()
    boxes = Box(3, 1.2, top=0.1), Box(6, 2.5, top=1.7, kind=PERSON), Box(9, top=1.7, kind=PERSON)
    ground = camera.ground(*boxes, metres=camera.metres(*boxes) if with_depth else None)
    assert ground.person_distance == pytest.approx(6.4, 0.07)
    assert camera.ground(boxes[0]).person_distance == math.inf


def test_the_outline_runs_along_the_foot_of_a_wall():
    outline = Camera().ground(Box(5, width=100, top=3)).outline
    assert np.abs(outline[3:-3, 1] * SIZE[0] - (144 + FOCAL / 5)).max() < 3.5
    assert outline[0, 0] > 0.97 and outline[-1, 0] < 0.03


def test_the_model_files_miss_rate_is_used_only_for_what_it_was_fitted():
    bound = {"min_drivable_chance": 0.9, "drivable_classes": ["road"], "max_unknown_chance": 0.5}
    camera, info = Camera(), replace(INFO, calibration={"miss_rate": bound})
    given = {"seen": camera.sees(sure=0.85), "info": info}
    assert camera.ground(**given, min_drivable_chance=0.0).view.cut_off.any()
    assert not camera.ground(**given, min_drivable_chance=0.8).view.blocked.any()
    with pytest.raises(AssertionError, match="--miss-rate"):
        camera.ground(**given, min_drivable_chance=0.0, drivable_classes=("road", "sky"))


def test_ground_that_the_camera_cannot_resolve_is_not_trusted():
    camera = Camera(0.4)
    limiter = camera.limiter(max_range=200.0, max_speed=50.0)
    limiter.observe(camera.sees(), camera.sight(), INSIDE)
    found = limiter.limit(INSIDE, 100.0)
    assert 10 < found.clear_distance <= 0.4 * FOCAL / 8 and found.limit_reason == "unseen"
    assert "cannot resolve" in limiter.notes()["range"]


@pytest.mark.parametrize(
    ("settings", "has_info", "cause"),
    [
        ({}, False, "set camera_fov"),
        ({"camera_height": 0.0}, True, "/tf_static from base_link .* or set camera_height"),
        ({"camera_pitch": -0.9}, True, "sees no ground"),
        ({"camera_pitch": -0.41}, True, "sees no ground within 20 m"),
        ({"max_range": 2.0}, True, "sees no ground within 2 m"),
        ({"camera_height": 80.0}, True, "camera_height, which is in metres"),
        ({"drivable_classes": ("grass",)}, True, "drivable_classes names 'grass'"),
        ({"people_classes": ("child",)}, True, "people_classes names 'child'"),
    ],
)
def test_what_cannot_be_measured_gives_no_speed_and_its_cause(settings, has_info, cause):
    camera = Camera()
    limiter = camera.limiter(**settings)
    sight = camera.sight() if has_info else Sight(100.0, 100.0)
    assert limiter.observe(camera.sees(), sight, INSIDE) is None
    found = limiter.limit(INSIDE, 100.0)
    assert (found.speed_limit, found.limit_reason) == (0, "no_geometry")
    assert re.search(cause, found.reason)
