"""A recording through the node's own Pipeline, with a few frames under way at once."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from uncert_seg_ros.driving.speed_limit import SpeedLimit
from uncert_seg_ros.geometry.free_space import FreeSpace
from uncert_seg_ros.odd.frame_clock import FrameClock
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.pipeline.decide import Outcome, Pipeline
from uncert_seg_ros.pipeline.overlap import in_order
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.pipeline.topics import FrameTopics
from uncert_seg_ros.recordings.recording import Frame, Recording
from uncert_seg_ros.replay.sensors import Sensors
from uncert_seg_ros.support.errors import InferenceError, InputError, exhausted

_NO_SPEED = SpeedLimit(math.nan, math.nan, math.nan, "")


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
    free_space: FreeSpace | None = None  # from here on, they need the camera's geometry
    clear_path: np.ndarray | None = None  # a polygon in shares of the picture
    speed_limit: float = math.nan
    clear_distance: float = math.nan
    person_distance: float = math.nan
    speed_reason: str = ""
    speed: SpeedLimit = _NO_SPEED

    def topics(self, parameters: Parameters) -> FrameTopics:
        """For a frame that has a prediction."""
        outcome = Outcome(self.status, self.speed, self.rgb, self.prediction, self.free_space)
        return FrameTopics(outcome, parameters)


def _judged(index: int, time: float, frame: Frame, outcome: Outcome, sees_ground: bool) -> Judged:
    judged = Judged(index, time, frame, outcome.status, outcome.rgb, outcome.prediction)
    if not sees_ground:
        return judged
    speed = outcome.speed
    return replace(
        judged,
        free_space=outcome.free_space,
        clear_path=speed.outline(outcome.free_space) if outcome.free_space else None,
        speed_limit=speed.speed_limit,
        clear_distance=speed.clear_distance,
        person_distance=speed.person_distance,
        speed_reason=speed.reason,
        speed=speed,
    )


def timed_frames(recording: Recording) -> Iterator[tuple[int, float, Frame]]:
    clock, time = FrameClock(), 0.0
    frames = tqdm(recording.frames(), recording.name, recording.count, leave=False, disable=None)
    for index, frame in enumerate(frames):
        if not math.isnan(frame.stamp):
            time += clock.advance(frame.stamp, frame.arrival)[0]
        yield index, time, frame


def judge_frames(recording: Recording, pipeline: Pipeline, sensors: Sensors) -> Iterator[Judged]:
    """Raises InputError at the end if no frame could be judged."""
    first_fault, judged_any, faults = "", False, Counter[str]()
    frames = ((i, time, frame, sensors(i, frame)) for i, time, frame in timed_frames(recording))
    outcomes = in_order(lambda item, wait: pipeline.process(item[-1], wait), frames)
    for (index, time, frame, _), outcome in outcomes:
        if (error := outcome.error) is None:
            judged_any = True
        elif isinstance(error, InputError | InferenceError) and not exhausted(error):
            first_fault = first_fault or outcome.status.reason
        else:
            raise error
        if sensors.sees_ground and outcome.why_no_free_space:
            faults[outcome.why_no_free_space] += 1
        yield _judged(index, time, frame, outcome, sensors.sees_ground)
    for why, count in faults.most_common(5):
        recording.notes.append(f"{count} frames have no free space: {why}")
    if not judged_any:
        causes = "; ".join(filter(None, [first_fault, *recording.notes]))
        raise InputError(f"{recording.name} has no usable frame" + (causes and f": {causes}"))
