from dataclasses import replace

import pytest

from uncert_seg_ros.overlap import in_order
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.pipeline import Capture, Pipeline


def captures(pictures):
    return [Capture(lambda rgb=rgb: rgb, 1 + i / 10, 1 + i / 10) for i, rgb in enumerate(pictures)]


def unreadable():
    raise ValueError("torn")


def test_overlapped_outcomes_equal_the_serial_ones(segmenter, clear, foggy):
    frames = captures(clear[:7] + foggy[:7])
    frames[3] = replace(frames[3], read=unreadable)
    serial = list(map(Pipeline(segmenter, Parameters()).process, frames))
    overlapped = in_order(Pipeline(segmenter, Parameters()).process, frames)
    assert [repr(found.status) for _, found in overlapped] == [repr(x.status) for x in serial]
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
