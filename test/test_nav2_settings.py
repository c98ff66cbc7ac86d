"""The shipped Nav2 file, merged into a user's, with the node's messages and a model of Nav2."""

from types import SimpleNamespace

import numpy as np
import pytest
from ground import INFO, PERSON, Box, Camera
from nav2 import LETHAL, Costmap, top_speed

from uncert_seg_ros.driving.interlock import GateSettings, Interlock
from uncert_seg_ros.driving.limiter import SpeedLimiter
from uncert_seg_ros.geometry.lens import Lens
from uncert_seg_ros.geometry.mount import Mount
from uncert_seg_ros.geometry.pose import Pose
from uncert_seg_ros.geometry.sight import Sight
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.pipeline.frame import Frame
from uncert_seg_ros.pipeline.outcome import Outcome
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.pipeline.topics import FrameTopics
from uncert_seg_ros.recordings.bag_writer import MESSAGES
from uncert_seg_ros.support.files import read_yaml, shipped

FILE = shipped("config/nav2_ground_map.yaml")
HEIGHT, VIEW_BEGINS, FRONT = 1.5, 3.1, 0.4
USERS_OWN = {
    "width": 3,
    "height": 3,
    "resolution": 0.2,
    "rolling_window": True,
    "track_unknown_space": True,
    "plugins": ["lidar", "camera_map", "camera_alive"],
    "lidar": {
        "plugin": "nav2_costmap_2d::ObstacleLayer",
        "observation_sources": "scan",
        "scan": {"topic": "/scan", "max_obstacle_height": 2.0},
    },
}


class Drive:
    """Along x, with a frame every 0.1 s."""

    def __init__(self, **parameters):
        ours = read_yaml(FILE)["local_costmap"]["local_costmap"]["ros__parameters"]
        self.costmap, self.parameters = Costmap(USERS_OWN | ours), Parameters.of(parameters)
        self.limiter = SpeedLimiter(*self.parameters.of_the_map, INFO)
        self.camera, self.place, self.now = Camera(HEIGHT), 0.0, 0.0

    def frames(self, count, speed=0.0, state="in_odd", sure=1.0, **thing):
        lens, status = Lens.of(self.camera.info, False), OddStatus(state, "")
        for _ in range(count):
            self.place, self.now = self.place + speed / 10, (now := self.now + 0.1)
            boxes = [Box(**thing | {"ahead": thing["ahead"] - self.place})] if thing else []
            prediction = self.camera.sees(*boxes, sure=sure)
            self.limiter.move(Pose(now, now, self.place, 0.0, 0.0))
            sight = Sight(now, now, lens=lens, mount=Mount.looking(HEIGHT))
            ground = self.limiter.observe(prediction, sight, status)
            frame, rgb = Frame(now, now, None), np.zeros((1, 1, 3))
            outcome = Outcome(frame, status, rgb=rgb, prediction=prediction, ground=ground)
            for name in ("ground_map", "free_space"):
                message = FrameTopics(outcome, self.parameters).message(name, MESSAGES)
                self.costmap.hear(f"/uncert_seg/{name}", message, now, (self.place, HEIGHT))

    def costs(self):
        return self.costmap.update(self.place, self.now)

    def nearest_in_lane(self):
        points, costs = self.costs()
        return points.real[(costs == LETHAL) & (np.abs(points.imag) < 0.3)].min(initial=np.inf)


def test_the_one_file_holds_nothing_but_nav2s_own_keys_and_leaves_the_users_list():
    assert list(FILE.parent.glob("nav2_*")) == [FILE]
    assert set(tree := read_yaml(FILE)) == {"local_costmap", "controller_server"}
    assert "plugins" not in tree["local_costmap"]["local_costmap"]["ros__parameters"]


def test_clear_ground_is_free_and_what_the_lidar_marks_stays():
    (drive := Drive()).frames(5)
    assert drive.nearest_in_lane() == np.inf
    scan = SimpleNamespace(ranges=[2.0], angle_min=0.0, angle_increment=0.1)
    drive.costmap.hear("/scan", scan, drive.now, (2.0, 0.3))
    assert drive.nearest_in_lane() == pytest.approx(4, abs=0.1)


def test_a_low_crate_is_marked_from_afar_and_stays_when_it_slips_under_the_picture():
    (drive := Drive()).frames(5, ahead=5.5, top=0.25)
    while drive.place < 4.7:
        assert 5 <= drive.nearest_in_lane() <= 5.6
        drive.frames(2, speed=1.5, ahead=5.5, top=0.25)


@pytest.mark.parametrize("ahead", [0.8, 1.3, 2.5])
def test_a_person_whose_feet_are_under_the_picture_is_not_put_where_the_view_begins(ahead):
    (drive := Drive()).frames(5)
    drive.frames(4, ahead=ahead, top=1.8, width=0.5, kind=PERSON)
    assert FRONT - 0.1 <= drive.nearest_in_lane() <= ahead + 0.05 < VIEW_BEGINS


@pytest.mark.parametrize("blank", [False, True])
@pytest.mark.parametrize("state", ["leaving_odd", "out_of_odd", "unknown"])
def test_leaving_the_odd_makes_no_cell_cheaper(state, blank):
    (drive := Drive(blank_outside_odd=blank)).frames(5, ahead=5, top=1.8, kind=PERSON)
    _, before = drive.costs()
    assert 4.5 <= drive.nearest_in_lane() <= 5.1
    for sure in (1.0, 0.1):  # the model misses the person, and then sees nothing at all
        drive.frames(12, state=state, sure=sure)
        assert (drive.costs()[1] >= before).all()
    drive.frames(12)
    assert drive.nearest_in_lane() == np.inf


def test_a_dead_node_leaves_its_obstacles_and_a_costmap_that_is_not_current():
    (drive := Drive()).frames(10, ahead=5)
    assert drive.nearest_in_lane() < 5.3 and drive.costmap.is_current
    drive.now += 0.6
    assert drive.nearest_in_lane() < 5.3 and not drive.costmap.is_current


@pytest.mark.parametrize("own", [0.5, 2.0])
@pytest.mark.parametrize("limit", [0, 1e-4, 0.73, 2, np.inf, np.nan])
def test_the_planners_limit_never_reads_as_none_and_never_speeds_it_up(own, limit):
    gate = Interlock(GateSettings(limit_speed=True))
    gate.hear_limit("camera", limit, 0)
    allowed = max(0.2, limit if limit > 0 else 0)
    planned = top_speed(own, gate.planner_percent(0), percentage=True)
    assert own / 2 * min(2, allowed - 0.1) <= planned <= min(own, allowed)
