"""A recording through the node's own Segmenter and OddWatch, one frame at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from uncert_seg_ros.errors import InferenceError, InputError, exhausted, one_line
from uncert_seg_ros.odd.frame_clock import FrameClock
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.recordings.recording import Frame, Recording


@dataclass(frozen=True)
class Judged:
    index: int
    time: float  # since the first frame; it never goes back
    frame: Frame
    status: OddStatus
    rgb: np.ndarray | None = None
    prediction: Prediction | None = None
    truth: np.ndarray | None = None
    accuracy: float = math.nan  # these two need the truth
    certain_errors: float = math.nan  # as a share of its labelled pixels


def timed_frames(recording: Recording) -> Iterator[tuple[int, float, Frame]]:
    clock, time = FrameClock(), 0.0
    frames = tqdm(recording.frames(), recording.name, recording.count, leave=False, disable=None)
    for index, frame in enumerate(frames):
        if not math.isnan(frame.stamp):
            time += clock.advance(frame.stamp, frame.arrival)[0]
        yield index, time, frame


def judge_frames(
    recording: Recording,
    segmenter: Segmenter,
    watch: OddWatch,
    moving: Callable[[int, Frame], bool | None] = lambda index, frame: None,
) -> Iterator[Judged]:
    """Raises InputError at the end if no frame could be judged."""
    first_fault, judged_any = "", False
    if recording.is_video:
        watch.expect_video()
    for index, time, frame in timed_frames(recording):
        try:
            rgb = frame.read()
            prediction = segmenter(rgb)
        except InputError as error:
            watch.skip(one_line(error))
            status = OddStatus("unknown", f"unreadable frame: {one_line(error)}")
        except InferenceError as error:
            if exhausted(error):
                raise
            status = watch.fail(one_line(error))
        else:
            status = watch.observe(prediction, frame.stamp, frame.arrival, moving(index, frame))
            judged_any = True
            yield Judged(index, time, frame, status, rgb, prediction)
            continue
        first_fault = first_fault or status.reason
        yield Judged(index, time, frame, status)
    if not judged_any:
        causes = "; ".join(filter(None, [first_fault, *recording.notes]))
        raise InputError(f"{recording.name} has no usable frame" + (causes and f": {causes}"))
