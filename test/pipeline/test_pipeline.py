from dataclasses import replace

import pytest

from uncert_seg_ros.pipeline.decide import Capture, Pipeline
from uncert_seg_ros.pipeline.overlap import in_order
from uncert_seg_ros.pipeline.parameter_file import read_parameter_file
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import shipped


def captures(pictures):
    return [Capture(lambda rgb=rgb: rgb, 1 + i / 10, 1 + i / 10) for i, rgb in enumerate(pictures)]


GEOMETRY = Parameters.of({"camera_height": 1.5, "camera_fov": 1.36, "max_speed": 20})


def unreadable():
    raise ValueError("torn")


def test_overlapped_outcomes_equal_the_serial_ones(segmenter, clear, foggy):
    frames = captures(clear[:7] + foggy[:7])
    frames[3] = replace(frames[3], read=unreadable)
    serial = list(map(Pipeline(segmenter, GEOMETRY).process, frames))
    overlapped = [x for _, x in in_order(Pipeline(segmenter, GEOMETRY).process, frames)]
    assert repr([(x.status, x.speed) for x in overlapped]) == repr(
        [(x.status, x.speed) for x in serial]
    )
    assert all(x.speed.speed_limit == 0 for x in serial if x.status.state != "in_odd")
    assert max(x.speed.speed_limit for x in serial) > 1
    assert {"in_odd", "out_of_odd"} < {outcome.status.state for outcome in serial}


@pytest.mark.parametrize(
    ("change", "words", "then"),
    [({"read": unreadable}, "torn", "in_odd"), ({"age": lambda: 0.9}, "max_frame_age", "unknown")],
)
def test_a_frame_without_a_verdict_has_no_outputs(segmenter, clear, change, words, then):
    pipeline, (*frames, last) = Pipeline(segmenter, Parameters()), captures(clear[:8])
    assert [pipeline.process(frame) for frame in frames][-1].status.state == "in_odd"
    outcome = pipeline.process(replace(last, **change))
    assert (outcome.status.state, outcome.prediction) == ("unknown", None)
    assert words in outcome.status.reason
    assert pipeline.watch.status(last.arrival).state == then


def test_an_older_frame_allows_less_speed(segmenter, clear):
    def last_limit(**timing):
        pipeline = Pipeline(segmenter, GEOMETRY)
        outcomes = [pipeline.process(replace(x, **timing)) for x in captures(clear[:5])]
        return outcomes[-1].speed.speed_limit

    assert 0 < last_limit(age=lambda: 0.5, transit=0.2) < last_limit()


@pytest.mark.parametrize(
    "cameras", ["a=/x/image,b_2=y", " a = /x/image  b_2=y,", ["a=/x/image", "/b_2=y"]]
)
def test_cameras_as_users_type_them(cameras):
    assert Parameters.of({"cameras": cameras}).node.camera_topics() == {"a": "/x/image", "b_2": "y"}


@pytest.mark.parametrize("cameras", ["a=/x,b", "a=/x,a=/y", "a-1=/x", "a=", "a=/x//y", "é=/x"])
def test_cameras_that_ros_would_refuse_or_confuse(cameras):
    with pytest.raises(InputError, match="cameras"):
        Parameters.of({"cameras": cameras}).node.camera_topics()


def test_the_gates_cameras_in_a_shared_file_name_no_topics():
    assert Parameters.of({"cameras": ["front", "rear"]}).node.camera_topics() == {}


def test_the_shipped_parameter_file_holds_the_defaults():
    assert Parameters.of(read_parameter_file(shipped("config/segment.yaml"))) == Parameters()
