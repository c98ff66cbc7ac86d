"""The shipped settings, under the rules by which Nav2's layers mark and clear a cell."""

from types import SimpleNamespace

import numpy as np
import pytest
from messages import camera_info, depth_image

from uncert_seg_ros import Prediction
from uncert_seg_ros.driving.settings import DrivingSettings
from uncert_seg_ros.geometry.clouds import Clouds
from uncert_seg_ros.pipeline.parameter_file import read_parameter_file
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.support.files import read_yaml, shipped

SIZE, FOCAL, HEIGHT, CELL, LETHAL = (360, 640), 396.0, 1.5, 0.05, 254


def settings_of(name, *path):
    file = shipped(f"config/nav2_{name}.yaml")
    tree = read_yaml(file)
    for key in path:
        tree = tree[key]
    return Parameters.of(read_parameter_file(file)), tree["ros__parameters"]


class Approach:
    """The lane's middle in the obstacle layer, as a robot nears a box of 20 cm at 7 m."""

    def __init__(self, info, with_depth):
        parameters, costmap = settings_of("obstacle_layer", "local_costmap", "local_costmap")
        layer = costmap["camera_layer"]
        self.sources = [layer[name] for name in layer["observation_sources"].split()]
        self.blanks, self.info, self.with_depth = (
            parameters.node.blank_outside_odd,
            info,
            with_depth,
        )
        settings = vars(parameters.clouds) | {"camera_height": HEIGHT, "point_stride": 4}
        self.clouds = Clouds(type(parameters.clouds)(**settings), info.class_names, None)
        self.marked = set()

    def see(self, place, has_box=True, in_odd=True):
        rows, columns = np.mgrid[: SIZE[0], : SIZE[1]]
        fall, ahead = (rows - 179.75) / FOCAL, 7 - place
        box = has_box & (np.abs(fall * ahead - HEIGHT + 0.1) <= 0.1)
        box &= np.abs(columns - 319.5) / FOCAL * ahead <= 0.2
        depth = np.where(box, ahead, HEIGHT / np.maximum(fall, 1e-3))
        labels = np.where(box | (fall < 0), 0, self.info.class_names.index("road")).astype("u1")
        sure = np.full(SIZE, self.info.score_range[1], np.float32)
        roi = SimpleNamespace(x_offset=0, y_offset=0, height=0, width=0)
        clouds = self.clouds(
            Prediction(None, labels, sure, None, self.info, SIZE),
            SimpleNamespace(roi=roi, **camera_info(SIZE, FOCAL)),
            depth_image(depth) if self.with_depth else None,
            in_odd or not self.blanks,
        )
        for source in sorted(self.sources, key=lambda source: source["marking"]):
            points = clouds[source["topic"].rpartition("/")[2]]
            reach = points["z"][np.abs(points["x"]) < CELL]
            if source["clearing"] and len(reach):  # in 2D, along the whole ray
                near, far = source["raytrace_min_range"], source["raytrace_max_range"]
                ends = (round((place + x) / CELL) for x in (near, min(far, reach.max())))
                self.marked -= set(range(*ends))
            if source["marking"]:
                reach = reach[reach <= source["obstacle_max_range"]]
                self.marked |= {round((place + x) / CELL) for x in reach.tolist()}
        return set(self.marked)


@pytest.fixture(params=[True, False], ids=["depth", "flat"])
def approach(request, segmenter):
    return Approach(segmenter.model.info, request.param)


def test_a_low_obstacle_stays_when_it_slips_under_the_picture(approach):
    for place in np.arange(0, 6.6, 0.5):
        assert any(abs(cell * CELL - 7) < 0.1 for cell in approach.see(place))


def test_a_cell_is_cleared_inside_the_odd_and_never_outside(approach):
    marked = approach.see(1)
    assert marked and marked <= approach.see(1, has_box=False, in_odd=False)
    assert not marked & approach.see(1, has_box=False)


def test_a_dead_camera_does_not_stay_current(approach):
    assert all(0 < source["expected_update_rate"] <= 1 for source in approach.sources)


def test_the_segmentation_layer_has_every_class_and_doubt_is_never_cheaper(segmenter):
    parameters, costmap = settings_of("segmentation_layer", "local_costmap", "local_costmap")
    camera = costmap["segmentation"]["camera"]
    rules = {
        name: camera[kind] for kind in camera["class_types"] for name in camera[kind]["classes"]
    }
    assert set(rules) ^ set(segmenter.model.info.class_names) == {"uncertain"}
    assert parameters.node.blank_outside_odd and rules.pop("road")["max_cost"] == 0
    for rule in rules.values():  # any of these can take a cell from any other
        assert rule["base_cost"] == rule["max_cost"] == LETHAL and rule["dominant_priority"]


def test_the_collision_monitor_looks_further_than_the_robot_needs_to_stop():
    parameters, monitor = settings_of("collision_monitor", "collision_monitor")
    robot = DrivingSettings()
    assert parameters.node.blank_outside_odd and monitor["source_timeout"] > 0
    stop_seconds = robot.reaction_time + robot.max_speed / robot.braking
    assert monitor["approach"]["time_before_collision"] >= stop_seconds
