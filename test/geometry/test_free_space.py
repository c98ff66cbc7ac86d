import math
from dataclasses import replace

import numpy as np
import pytest
from ground import FOCAL, INFO, PERSON, ROAD, SIZE, UNKNOWN, Box, Camera
from messages import depth_image

from uncert_seg_ros import InputError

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
    bearings, ranges = scanned(CAMERAS[name].free_space(Box(5, left=1.5, top=1.5)))
    hit = np.isfinite(ranges)
    x, y = ranges[hit] * np.cos(bearings[hit]), ranges[hit] * np.sin(bearings[hit])
    assert 4.6 < np.median(x) < 5.15 and abs(np.median(y) - 1.5) < 0.15
    assert np.isposinf(ranges[(np.abs(bearings + 0.2) < 0.3)]).all()


@pytest.mark.parametrize("ahead", [3, 6, 9])
def test_the_default_chance_ends_the_ground_at_most_a_cell_and_a_half_early(ahead):
    camera = Camera()
    free = camera.finder(min_drivable_chance=0.0)(camera.sees(Box(ahead)), camera.info, None)
    assert 0 <= FOCAL / range_at(free, 0) - FOCAL / ahead <= 6


def test_camera_fov_stands_in_for_camera_info():
    camera, box = Camera(), Box(6, -1)
    finder = camera.finder(camera_fov=2 * math.atan(SIZE[1] / 2 / FOCAL))
    found = finder(camera.sees(box), None, None)
    assert range_at(found, -1 / 6) == pytest.approx(range_at(camera.free_space(box), -1 / 6), 0.04)


def test_ground_that_leaves_the_picture_is_neither_free_nor_an_obstacle():
    free = Camera(1.0, 0.8).free_space()
    assert np.isnan(scanned(free)[1]).all()
    assert free.ranges[len(free.ranges) // 2] == pytest.approx(1 / math.tan(0.8 - 0.447), 0.03)


@pytest.mark.parametrize("sure", [0.3, np.nan])
def test_doubtful_ground_ends_at_the_lower_edge_where_nav2_still_marks_it(sure):
    camera = Camera()
    free = camera.finder()(camera.sees(sure=sure), camera.info, None)
    assert range_at(free, 0) == pytest.approx(FOCAL / 144, 0.02)
    assert np.nanmin(scanned(free)[1]) > free.scan_fields()["range_min"]


def test_a_blanked_scan_clears_nothing():
    free = Camera().free_space(Box(5))
    assert np.array_equal(scanned(free.blanked())[1][1:-1], free.nearest[1:-1])


def test_a_likely_unknown_thing_ends_ground_that_is_otherwise_sure():
    camera = Camera()
    seen = camera.sees()
    seen.grid_chances[ROAD, 50:54], seen.grid_chances[UNKNOWN, 50:54] = 0.75, 0.25
    strict, lax = (
        camera.finder(max_unknown_chance=most, min_drivable_chance=0.6) for most in (0.2, 0.3)
    )
    assert range_at(strict(seen, camera.info, None), 0) == pytest.approx(FOCAL / 72, 0.05)
    assert range_at(lax(seen, camera.info, None), 0) == math.inf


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
    camera = Camera()
    passing, keen = (
        camera.finder(min_obstacle_size=size)(camera.sees(box), camera.info, None)
        for size in (0.1, 0.0)
    )
    assert keen.blocked.any() and passing.blocked.any() == blocks


def test_an_ignored_bonnet_moves_the_start_of_the_view():
    camera, ignored = Camera(), np.zeros(SIZE, bool)
    seen = camera.sees(Box(8))
    seen.grid_chances[:, 62:], ignored[244:] = 0, True
    free = camera.finder(ignored)(seen, camera.info, None)
    assert range_at(free, 0) == pytest.approx(8, 0.08) and free.nearest.min() > 2.95


def test_depth_measures_a_hill_and_an_overhang_that_flat_ground_gets_wrong():
    camera, boxes = Camera(hill=0.08), (Box(8, 2, 1, 1), Box(5, -2, 1, 2, bottom=0.5))
    seen = camera.sees(*boxes)
    flat = camera.finder()(seen, camera.info, None)
    free = camera.finder(camera_height=0.0)(seen, camera.info, camera.depth(*boxes))
    for box in boxes:
        bearing, true = math.atan2(box.left, box.ahead), math.hypot(box.left, box.ahead)
        assert 0.92 * true < range_at(free, bearing) < 1.02 * true < 0.7 * range_at(flat, bearing)


def test_ground_without_depth_is_not_free():
    camera = Camera()
    metres = camera.cast([], SIZE)[1]
    metres[metres > 6], metres[:, :200] = np.nan, 0
    free = camera.finder()(camera.sees(), camera.info, depth_image(metres))
    assert not np.isinf(scanned(free)[1]).any()
    assert free.ranges[-1] == 0 and 5.5 < free.ranges[len(free.ranges) // 2] <= 6.1


@pytest.mark.parametrize(("ahead", "at_most"), [(0.3, 2.2), (5.0, 5.25)])
def test_a_thing_on_a_bearing_without_any_depth_is_an_obstacle(ahead, at_most):
    camera, pole = Camera(), Box(ahead, 0.2 * ahead, 0.05 * ahead, top=2)
    metres = camera.cast([pole], SIZE)[1]
    metres[:, 180:212] = np.nan
    free = camera.finder()(camera.sees(pole), camera.info, depth_image(metres))
    assert 0.85 * at_most < range_at(free, 0.2) < at_most


@pytest.mark.parametrize("with_depth", [False, True])
def test_the_nearest_person_is_measured_at_the_feet_even_behind_a_box(with_depth):
    camera = Camera()
    boxes = Box(3, 1.2, top=0.1), Box(6, 2.5, top=1.7, kind=PERSON), Box(9, top=1.7, kind=PERSON)
    free = camera.finder()(
        camera.sees(*boxes), camera.info, camera.depth(*boxes) if with_depth else None
    )
    assert free.person_distance == pytest.approx(6.4, 0.07)
    assert camera.free_space(boxes[0]).person_distance == math.inf


def test_the_outline_runs_along_the_foot_of_a_wall():
    outline = Camera().free_space(Box(5, width=100, top=3)).outline
    assert np.abs(outline[3:-3, 1] * SIZE[0] - (144 + FOCAL / 5)).max() < 3.5
    assert outline[0, 0] > 0.97 and outline[-1, 0] < 0.03


def test_the_model_files_miss_rate_is_used_only_for_what_it_was_fitted():
    bound = {"min_drivable_chance": 0.9, "drivable_classes": ["road"], "max_unknown_chance": 0.5}
    camera, info = Camera(), replace(INFO, calibration={"miss_rate": bound})
    seen = camera.sees(sure=0.85)
    assert camera.finder(info=info, min_drivable_chance=0.0)(seen, camera.info, None).cut_off.any()
    assert not camera.finder(info=info, min_drivable_chance=0.8)(
        seen, camera.info, None
    ).blocked.any()
    with pytest.raises(InputError, match="--miss-rate"):
        camera.finder(info=info, min_drivable_chance=0.0, drivable_classes=("road", "sky"))(
            seen, camera.info, None
        )


@pytest.mark.parametrize(
    ("settings", "has_info", "cause"),
    [
        ({}, False, "set camera_fov"),
        ({"camera_height": 0.0}, True, "set camera_height"),
        ({"camera_pitch": -0.9}, True, "sees no ground"),
        ({"drivable_classes": ("grass",)}, True, "drivable_classes names 'grass'"),
        ({"people_classes": ("child",)}, True, "people_classes names 'child'"),
    ],
)
def test_what_cannot_be_measured_is_refused_with_its_cause(settings, has_info, cause):
    camera = Camera()
    with pytest.raises(InputError, match=cause):
        camera.finder(**settings)(camera.sees(), camera.info if has_info else None, None)
