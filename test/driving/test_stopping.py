"""Whatever came before, the robot can stop from its limit before any blocked cell of its path."""

import math
from dataclasses import replace

import numpy as np
import pytest
from ground import INSIDE, PERSON, SIDEWALK, SKY, UNKNOWN, Box, Camera, Robot
from hypothesis import given, settings
from hypothesis import strategies as st

from uncert_seg_ros.driving.footprint import Footprint, Motion
from uncert_seg_ros.driving.limit import REASONS
from uncert_seg_ros.odd.status import OddStatus


def tenths(low, high):
    return st.integers(round(10 * low), round(10 * high)).map(lambda x: x / 10)


def driven(points, motion, seconds, steps=400):
    """Steps × points: where the robot has them, by integrating its motion."""
    forward, left, turn = motion
    headings = turn * seconds * np.arange(steps + 1) / steps
    moves = complex(forward, left) * np.exp(0.5j * (headings[1:] + headings[:-1])) * seconds / steps
    return (points - np.r_[0, moves.cumsum()][:, None]) * np.exp(-1j * headings)[:, None]


def inside(points, front, rear, half_width):
    return (points.real < front) & (points.real > -rear) & (np.abs(points.imag) < half_width)


MOTIONS = st.tuples(tenths(-1, 3), st.just(0.0) | tenths(-1, 1), st.just(0.0) | tenths(-1.5, 1.5))
BOXES = st.builds(
    Box,
    tenths(1, 9),
    tenths(-2, 2),
    tenths(0.1, 2),
    tenths(0.1, 2),
    kind=st.sampled_from([UNKNOWN, PERSON, SKY, SIDEWALK]),
)
FAULTS = st.sampled_from(
    [{}] * 6 + [{"x": 1e3}, {"y": math.nan}, {"heading": 2.0}, {"stamp": 0.0}, {"pitch": 1.0}, None]
)
STATUSES = st.sampled_from([INSIDE] * 7 + [OddStatus("out_of_odd", "")])
STEPS = st.tuples(st.lists(BOXES, max_size=3), MOTIONS, st.integers(1, 4), FAULTS, STATUSES)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(MOTIONS.filter(any), tenths(0, 2), tenths(0.1, 1), tenths(0.1, 1))
def test_the_footprint_meets_each_point_when_a_step_by_step_drive_does(motion, front, rear, half):
    points = np.random.default_rng(0).uniform(-4, 4, (200, 2)) @ [1, 1j]
    points = points[~inside(points, front + 0.01, rear + 0.01, half + 0.01)]
    found = Footprint(front, rear, 2 * half).contact(points, Motion(*motion))
    places = driven(points, motion, 2.0)
    early, late = (
        np.where(
            (hit := inside(places, front + x, rear + x, half + x)).any(axis=0),
            hit.argmax(axis=0) / 200,
            np.inf,
        )
        for x in (0.03, -0.001)
    )
    assert (found <= late + 1e-9).all() and (found >= np.minimum(early, 2) - 0.006).all()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(STEPS, min_size=1, max_size=5),
    st.lists(MOTIONS.filter(any), min_size=4, max_size=4),
    st.booleans(),
    tenths(0, 0.6),
)
def test_no_sequence_of_inputs_gives_a_limit_that_reaches_a_blocked_cell(
    steps, commands, depth, front
):
    robot = Robot(Camera(1.0, 0.2), depth=depth, offset=0.4 + 0.1j, robot_front=front)
    driving = robot.limiter.settings
    for boxes, (forward, left, turn), frames, fault, status in steps:
        robot.odometry = fault is not None
        robot.report = lambda pose, fault=fault: replace(pose, **fault)
        robot.drive(*boxes, speed=complex(forward, left), turn=turn, frames=frames, status=status)
        grid = robot.ground.grid
        rows, columns = np.nonzero(grid.cells == 100)
        cells = complex(*grid.origin) + (columns + 0.5 + 1j * (rows + 0.5)) * grid.resolution
        cells = (cells - complex(*grid.robot[:2])) * np.exp(-1j * grid.robot[2])
        # What blocks a cell can be in a corner of it.
        body = np.array([0.4 + front, 0.4, 0.4])
        cells, body = cells[~inside(cells, *body + 0.075)], body - 0.075
        for command in commands:
            robot.limiter.command(Motion(*command), robot.time)
            found = robot.limiter.limit(status, robot.time)
            assert found.limit_reason in REASONS and 0 <= found.speed_limit <= driving.max_speed
            assert status is INSIDE or found.speed_limit == found.command_limit == 0
            checks = [(found.command_limit, found.clearance.fastest_point(command))]
            checks += [(found.speed_limit, math.hypot(*command[:2]))] * (command[0] > 0)
            for speed, pace in checks:
                way = speed * driving.reaction_time + speed**2 / (2 * driving.braking)
                way = min(way, 3 * pace / max(abs(command[2]), 1e-9))
                assert not inside(driven(cells, command, way / pace, 100), *body).any()


@pytest.mark.parametrize(("motion", "is_met"), [((1, 0, 0), True), ((-1, 0, 0), False)])
def test_what_is_inside_the_footprint_stops_only_a_motion_that_goes_deeper(motion, is_met):
    (seconds,) = Footprint(0.5, 0.5, 1).contact(np.array([0.45 + 0j]), Motion(*motion))
    assert seconds == (0 if is_met else math.inf)
