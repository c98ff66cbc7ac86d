"""The node's table of failures, on the state machines, with handed time."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from incident import lens, mount, odometry
from messages import depth_image

from uncert_seg_ros.driving.interlock import GateSettings, Interlock
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.pipeline.decide import Decider
from uncert_seg_ros.pipeline.frame import Frame
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.pipeline.perceive import Perceived, perceive
from uncert_seg_ros.pipeline.sensors import Sensors
from uncert_seg_ros.recordings.bag_writer import header
from uncert_seg_ros.support.errors import InferenceError, InputError
from uncert_seg_ros.synthetic.harmless import noisy
from uncert_seg_ros.synthetic.street_renderer import CAMERA_HEIGHT, render_street

PERIOD, BEAT, FOCAL = 0.1, 1 / 12, 396.0
GEOMETRY = {"tf_static": mount(CAMERA_HEIGHT), "camera_info": lens((360, 640), FOCAL)}


@pytest.fixture(scope="module")
def seen(segmenter):
    """A parked camera's predictions, and that of a covered lens."""
    street, rng = render_street(1, 0), np.random.default_rng(0)
    pictures = [*(noisy(street.rgb, 1.5, rng) for _ in range(12)), np.zeros_like(street.rgb)]
    *live, covered = (perceive(segmenter, Frame(0, 0, rgb.copy)) for rgb in pictures)
    return {"live": live, "covered": covered, "depth": street.depth[::4, ::4].clip(0, 60)}


class Robot:
    """It stands on a clear road with a sound camera, until a test hands it something else."""

    def __init__(self, model, seen, with_depth=False, with_odom=True, **values):
        parameters = Parameters.of(values)
        self.decider, self.sensors = Decider(model, parameters), Sensors(parameters)
        self.now, self.live = 100.0, itertools.cycle(seen["live"])
        self.with_odom = with_odom
        self.depth = depth_image(seen["depth"]) if with_depth else None
        for topic, message in GEOMETRY.items():
            self.sensors.hear(topic, message, self.now)
        self.recover()

    def frame(self, seen=None, latency=0.0, **changes):
        self.now += PERIOD
        frame = replace(Frame(self.now, self.now, None), **changes)
        if self.with_odom:
            self.sensors.hear("odom", odometry(frame.stamp), self.now)
        if self.depth:
            self.depth.header = header(round(frame.stamp * 1e9), "camera")
            self.sensors.hear("depth", self.depth, self.now)
        seen = replace(seen or next(self.live), frame=frame)
        return self.decider.decide(seen, self.sensors.at(frame), self.now + latency)

    def recover(self):
        for _ in range(45):
            if (outcome := self.frame()).status.state == "in_odd" and outcome.speed.speed_limit:
                return
        raise AssertionError(outcome)

    def stops_within(self, seconds, each_frame=lambda: None):
        """Returns the first heartbeat with a limit of 0."""
        began = self.now
        while True:
            before = self.now
            each_frame()
            self.now = before + PERIOD
            assert self.now - began <= seconds + 1e-6
            status, speed = self.decider.between_frames((), self.now)
            if speed.speed_limit == 0:
                return status, speed


@pytest.fixture
def robot(segmenter, seen):
    return Robot(segmenter.model, seen)


def test_a_silent_camera_or_a_pass_that_hangs_ends_the_verdict_in_0_9_s(robot):
    def beat(seconds):
        return robot.decider.between_frames((), robot.now + seconds)

    assert beat(0.79)[0].state == "in_odd"
    status, speed = beat(0.9 - BEAT)
    assert (status.state, status.reason, speed.speed_limit) == (
        "unknown",
        "the camera is silent",
        0,
    )
    robot.now += 5
    robot.recover()


def test_one_unreadable_frame_leaves_the_verdict_and_only_such_frames_end_it_in_0_9_s(robot):
    torn = Perceived(None, error=InputError("torn"))
    outcome = robot.frame(torn)
    assert (outcome.status.reason, outcome.prediction) == ("unreadable frame: torn", None)
    assert robot.decider.between_frames((), robot.now)[0].state == "in_odd"
    robot.recover()
    status, _ = robot.stops_within(0.9, lambda: robot.frame(torn))
    assert (status.state, status.reason) == ("unknown", "frames are unreadable: torn")
    robot.recover()


@pytest.mark.parametrize(("pictures", "seconds"), [(1, 0.5 + PERIOD), (3, 1.0)])
def test_a_frozen_or_repeating_camera_is_named_in_time(robot, seen, pictures, seconds):
    loop = itertools.cycle(seen["live"][-pictures:])
    for _ in range(pictures):
        robot.frame(next(loop))
    status, _ = robot.stops_within(seconds, lambda: robot.frame(next(loop)))
    assert status.state == "unknown" and "camera" in status.reason
    robot.recover()


def test_a_covered_lens_alarms_in_a_quarter_of_a_second_and_a_frame(robot, seen):
    states = [robot.frame(seen["covered"]) for _ in range(5)]
    assert (states[2].status.state, states[2].speed.speed_limit) == ("leaving_odd", 0)
    assert (states[4].status.state, states[4].status.signal) == ("out_of_odd", "featureless")
    robot.recover()


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"seen": Perceived(None, error=InferenceError("NaN scores"))}, "NaN scores"),
        ({"latency": 0.81}, "past max_frame_age"),
        ({"stamp": 5.0}, "settling"),  # a looped bag
    ],
)
def test_these_stop_the_robot_with_that_very_frame(robot, fault, words):
    outcome = robot.frame(**fault)
    assert (outcome.status.state, outcome.speed.speed_limit) == ("unknown", 0)
    assert words in outcome.status.reason and (outcome.prediction is None) == ("stamp" not in fault)
    assert robot.decider.between_frames((), robot.now)[0].state == "unknown"
    robot.recover()


@pytest.mark.parametrize("stamp", [lambda now: 0.0, lambda now: 99.5, lambda now: now + 7200])
def test_stamps_that_are_zero_repeated_or_hours_off_change_no_verdict(robot, stamp):
    for _ in range(8):
        robot.frame(stamp=stamp(robot.now + PERIOD))
    outcome = robot.frame(stamp=stamp(robot.now + PERIOD))
    assert (outcome.status.state, outcome.speed.speed_limit) == ("in_odd", 2)


@pytest.mark.parametrize("stamp", [{}, {"stamp": 0.0}])
def test_without_its_depth_the_verdict_stands_and_the_limit_is_0_in_1_1_s(segmenter, seen, stamp):
    robot = Robot(segmenter.model, seen, with_depth=True)
    assert [robot.frame(**stamp) for _ in range(8)][-1].speed.speed_limit > 0
    robot.depth = None
    status, speed = robot.stops_within(1.1, lambda: robot.frame(**stamp))
    assert status.state == "in_odd" and speed.limit_reason in ("stale", "no_geometry")
    assert "depth is stale" in robot.frame(**stamp).lack


def test_a_building_engine_gives_no_verdict_for_as_long_as_it_takes(segmenter):
    decider = Decider(segmenter.model, Parameters.of({}))
    for now in (0, 0.5, 600):
        status, speed = decider.between_frames((), now, "building an engine")
        assert (status.state, status.reason, speed.speed_limit) == (
            "unknown",
            "building an engine",
            0,
        )


def test_a_model_without_a_calibration_never_gives_a_verdict(robot):
    model = robot.decider.model
    bare = ModelFile.from_graph(
        model.content, replace(model.info, calibration=None, other_sizes=None)
    )
    robot.decider = Decider(bare, robot.decider.parameters)
    for outcome in (robot.frame() for _ in range(45)):
        assert (outcome.status.state, outcome.speed.speed_limit) == ("unknown", 0)
    assert "calibrat" in outcome.status.reason


@pytest.mark.parametrize(
    ("heard", "missing"), [("tf_static", "camera_info"), ("camera_info", "tf_static")]
)
def test_without_a_lens_or_a_mount_the_verdict_stands_and_the_limit_is_0_in_1_1_s(
    robot, heard, missing
):
    robot.sensors = Sensors(robot.decider.parameters)
    robot.sensors.hear(heard, GEOMETRY[heard], robot.now)
    status, speed = robot.stops_within(1.1, robot.frame)
    assert (status.state, speed.limit_reason) == ("in_odd", "no_geometry")
    assert missing in robot.frame().lack


def test_the_gate_closes_half_a_second_after_the_node_falls_silent():
    gate = Interlock(GateSettings())
    for tenth in range(40):
        gate.hear("camera", False, tenth / 10)
    assert gate.is_open(3.9 + 2 * BEAT) and not gate.is_open(3.9 + 0.5 - BEAT)


def test_a_frame_that_is_older_by_its_stamp_or_its_pass_allows_less_speed(segmenter, seen):
    def limit(**timing):
        robot = Robot(segmenter.model, seen, with_odom=False, max_speed=20)
        return [robot.frame(**timing) for _ in range(3)][-1].speed.speed_limit

    fresh = limit()
    assert 0 < limit(delay=0.4) < limit(latency=0.09) < fresh
    assert limit(latency=0.04) == limit(delay=3600) == limit(delay=-3) == fresh
    assert limit(delay=2.0) < limit(delay=0.4)


def test_stamps_that_lag_far_behind_are_named(robot):
    robot.frame(delay=0.1)
    assert "delay" not in robot.decider.notes()
    robot.frame(delay=0.6)
    assert "0.6 s or more after their stamps" in robot.decider.notes()["delay"]


def test_drivable_classes_can_change_while_it_runs(robot):
    def drive_on(*classes):
        robot.decider.change(Parameters.of({"drivable_classes": classes}))
        return [robot.frame() for _ in range(8)][-1].speed

    kept_off, crossing = drive_on("sidewalk"), drive_on("sidewalk", "road")
    assert (kept_off.speed_limit, kept_off.limit_reason) == (0, "edge")
    assert crossing.speed_limit > 0 and crossing.limit_reason != "edge"
