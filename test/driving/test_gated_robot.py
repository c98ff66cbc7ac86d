"""The real limiter behind the interlock: what a planner gets for each kind of motion."""

import math

import numpy as np
import pytest
from ground import INFO, Box, Camera

from uncert_seg_ros.driving.footprint import Motion
from uncert_seg_ros.driving.interlock import GateSettings, Interlock
from uncert_seg_ros.driving.limiter import SpeedLimiter
from uncert_seg_ros.geometry.lens import Lens
from uncert_seg_ros.geometry.mount import Mount
from uncert_seg_ros.geometry.pose import Pose
from uncert_seg_ros.geometry.sight import Sight
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.pipeline.parameters import Parameters

CAMERA, INSIDE = Camera(1.0, 0.3), OddStatus("in_odd", "")
CREEP, HALF = 0.3, 0.4  # the defaults; the robot is a square


class Robot:
    """It drives along x as the gate says, at once. Other motions are only asked about."""

    def __init__(self, crate=None, looks=(1,), has_odometry=True, **parameters):
        self.limiters = {
            f"camera{way + 1}": (way, SpeedLimiter(*Parameters.of(parameters).of_the_map, INFO))
            for way in looks
        }
        self.gate = Interlock(GateSettings(limit_speed=True, cameras=tuple(self.limiters)))
        self.crate, self.has_odometry, self.place, self.now = crate, has_odometry, 0.0, 0.0

    def ask(self, forward, left=0.0, turn=0.0, frames=5):
        """Returns the speed of the fastest point that passed in each frame."""
        speeds = []
        for _ in range(frames):
            self.now += 0.1
            for name, (way, limiter) in self.limiters.items():
                if self.has_odometry:
                    limiter.move(Pose(self.now, self.now, self.place, 0.0, 0.0))
                self._film(way, limiter)
                limiter.command(Motion(forward, left, turn), self.now)
                self.gate.hear_clearance(name, limiter.limit(INSIDE, self.now).clearance, self.now)
            sent = self.gate.command([forward, left, 0, 0, 0, turn], self.now)
            self.place += sent[0] * 0.1
            speeds.append(math.hypot(*(np.abs(sent[:2]) + abs(sent[5]) * HALF)))
        return speeds

    def _film(self, way, limiter):
        boxes = [Box(way * (self.crate - self.place))] if self.crate else []
        mount = Mount.looking(CAMERA.height, CAMERA.pitch, yaw=math.acos(way))
        sight = Sight(self.now, self.now, lens=Lens.of(CAMERA.info, False), mount=mount)
        limiter.observe(CAMERA.sees(*boxes), sight, INSIDE)


@pytest.mark.parametrize("creep", [CREEP, 0.0])
@pytest.mark.parametrize("motion", [(-2, 0, 0), (0, 2, 0), (0, 0, 3)], ids=["back", "side", "spin"])
def test_ground_that_nothing_has_seen_is_crossed_at_a_creep_or_not_at_all(motion, creep):
    assert max(Robot(creep_speed=creep).ask(*motion, frames=8)) == pytest.approx(creep)


@pytest.mark.parametrize("motion", [(-2, 0, 0), (0, 2, 0), (0, 0, 3)], ids=["back", "side", "spin"])
def test_a_way_that_was_only_assumed_without_odometry_clears_no_ground_beside_or_behind(motion):
    assert max(Robot(has_odometry=False).ask(*motion, frames=20)) <= CREEP + 1e-9


def test_it_stops_for_a_crate_and_may_then_turn_or_back_over_the_ground_it_came_by():
    robot = Robot(crate=6)
    speeds = robot.ask(2, frames=60)
    assert max(speeds) == 2 and speeds[-1] < 0.02 and 3 < robot.place < 6 - HALF
    assert min(robot.ask(0, turn=1)) > 0.2
    assert robot.ask(-2)[-1] > 2 * CREEP


def test_a_rear_camera_vouches_for_reversing_and_stops_it_for_a_crate():
    robot = Robot(crate=-6, looks=(1, -1))
    speeds = robot.ask(-2, frames=60)
    assert max(speeds) == 2 and speeds[-1] < 0.02 and -6 + HALF < robot.place < -3
    assert robot.ask(2)[-1] == 2
