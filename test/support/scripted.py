"""Replay results from scripted verdicts and labels, through replay's own writers and no network."""

import math
from contextlib import closing
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np

from uncert_seg_ros.driving.ground import SKETCH
from uncert_seg_ros.driving.limit import SpeedLimit
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.perception.classes import STREET_CLASSES
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.pipeline.frame import Frame
from uncert_seg_ros.pipeline.outcome import NO_LIMIT, Outcome
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.replay.drive_summary import DriveSummary
from uncert_seg_ros.replay.samples import SampleFile
from uncert_seg_ros.replay.sinks import FramesCsv
from uncert_seg_ros.report.drive_page import DriveReport
from uncert_seg_ros.support.files import write_json

ID = {name: index for index, name in enumerate(STREET_CLASSES)}
STATUSES = {
    "s": OddStatus("unknown", "settling: too few good frames yet", inside=True),
    ".": OddStatus("in_odd", "inside the calibrated ODD", inside=True),
    "!": OddStatus("in_odd", "inside the calibrated ODD", inside=False),
    "X": OddStatus("out_of_odd", "the scene is unlike the ODD", "novelty", inside=False),
    "B": OddStatus("out_of_odd", "the model cannot see well", "expected_accuracy", inside=False),
    "?": OddStatus("unknown", "the model has no calibration at this size"),
}
# Frames inside the ODD with a speed limit of 0.
STOPS = {"p": "person", "u": "unknown_thing", "e": "edge"}
PLACE, PATH = (0.75, 0.5), np.array([[0.1, 1], [0.1, 0.8], [0.3, 0.8], [0.3, 1]])
GROUND = SimpleNamespace(
    outline=np.array([[1, 0.75], [0.5, 0.75], [0, 0.75]]),
    in_picture=np.array,
    sketch_metres=24.0,
    sketch=lambda speed: np.full(
        (8, 8), [*SKETCH].index((speed.place and speed.limit_reason) or "free"), np.uint8
    ),
)


@cache
def street_info():
    return ModelFile.read().info


def scene(car=16):
    """Sky over road, with a vehicle that is `car` pixels wide, and one pedestrian."""
    labels = np.full((36, 64), ID["road"], np.uint8)
    labels[:12] = ID["sky"]
    labels[14:22, 4 : 4 + car] = ID["vehicle"]
    labels[12:22, 50:53] = ID["pedestrian"]
    return labels


def prediction(labels, doubt=False, info=None, shade=90):
    info = info or street_info()
    image = np.full((*labels.shape, 3), shade, np.uint8)
    score = np.full(labels.shape, info.score_range[1], np.float32)
    score[np.broadcast_to(doubt, labels.shape)] = info.score_range[0]
    return Prediction(image, labels, score, np.zeros(1), info, labels.shape)


def _speed(mark, status, limit, driven):
    if cause := STOPS.get(mark):
        speed = SpeedLimit(0.0, 0.4, math.inf, f"the {cause} is 0.4 m ahead", cause, PLACE)
    elif status.state != "in_odd":
        speed = SpeedLimit(0.0, 7.0, math.inf, status.reason, "odd")
    else:
        speed = SpeedLimit(limit, 7.0, math.inf, "the way is clear")
    return replace(speed, path=PATH, driven_speed=driven)


def frames(script, found=None, truth=None, limit=None, driven=""):
    """One frame a tenth of a second for each key of STATUSES or STOPS. A dash is a silence of 10 s.

    `found` is a Prediction, or gives one for a frame's number. With a `limit` for the clear way
    there is a ground map. `driven` has a digit for each frame, in m/s.
    """
    found, time, index = found or prediction(scene()), 0.0, 0
    for mark in script:
        if mark == "-":
            time += 10 - 0.1
            continue
        one, time = found(index) if callable(found) else found, round(time, 6)
        status = STATUSES["." if mark in STOPS else mark]
        status = replace(status, figures={"novelty": 2.0 if mark in "X!" else 0.5})
        frame = Frame(time, time, one.coarse_image.copy, index=index, time=time)
        speed = _speed(mark, status, limit, float(driven[index : index + 1] or "nan"))
        speed, ground = (speed, GROUND) if limit else (NO_LIMIT, None)
        yield Outcome(frame, status, speed, one.coarse_image, one, ground, truth=truth)
        time, index = time + 0.1, index + 1


def write_result(folder, outcomes, name="drive", exits=None, source=None, segment=None):
    """`segment` stands for the network on frames with pasted things."""
    folder.mkdir(parents=True)
    parameters, drive = Parameters.of({}), None
    report = DriveReport(source or folder / name, ReplayOptions(), parameters)
    people = [ID["pedestrian"]]
    with closing(FramesCsv(folder)) as table, closing(SampleFile(folder, people)) as samples:
        for outcome in outcomes:
            drive = drive or DriveSummary(outcome.prediction.info, "left_out", parameters)
            outcome = drive.add(replace(outcome, truth=None), outcome.truth)
            for sink in (table, samples, report):
                sink.add(outcome)
        drive.unknown_things += samples.paste_unknown_things(segment, ["road"]) if segment else []
    settings = {"gamma": 0.5, "model": f"{folder.name}.onnx", "model_sha256": str(folder)}
    summary = drive.stored(exits) | {
        "job": "",
        "input": name,
        "path": str(source or folder / name),
        "topic": None,
        "notes": [],
        "limits": {"novelty": 1},
        "settings": vars(parameters.monitor) | vars(parameters.free_space) | settings,
    }
    report.write(folder / "report.html", summary, folder)
    write_json(folder / "summary.json", summary)
    return folder
