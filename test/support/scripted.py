"""Replay results from scripted verdicts and labels, through replay's own writers and no network."""

from contextlib import closing
from dataclasses import replace
from functools import cache

import numpy as np

from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.perception.classes import STREET_CLASSES
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.recordings.recording import Frame
from uncert_seg_ros.replay.drive_summary import DriveSummary
from uncert_seg_ros.replay.exits import score_alarms
from uncert_seg_ros.replay.judging import Judged
from uncert_seg_ros.replay.results import RESULT_FORMAT_VERSION
from uncert_seg_ros.replay.samples import SampleFile
from uncert_seg_ros.replay.sinks import FramesCsv
from uncert_seg_ros.report.drive_page import ReportData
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


def frames(script, found=None, truth=None, **more):
    """One frame a tenth of a second for each key of STATUSES. A dash is a silence of 10 s.

    `found` is a Prediction, or gives one for a frame's number.
    """
    found, time, index = found or prediction(scene()), 0.0, 0
    for mark in script:
        if mark == "-":
            time += 10 - 0.1
            continue
        one, time = found(index) if callable(found) else found, round(time, 6)
        status = replace(STATUSES[mark], figures={"novelty": 2.0 if mark in "X!" else 0.5})
        frame = Frame(time, time, one.coarse_image.copy)
        yield Judged(index, time, frame, status, one.coarse_image, one, truth, **more)
        time, index = time + 0.1, index + 1


def write_result(folder, judged_frames, name="drive", exits=None, commands=None):
    folder.mkdir(parents=True)
    settings, report, drive = MonitorSettings(), ReportData(), None
    with closing(FramesCsv(folder)) as table, closing(SampleFile(folder)) as samples:
        for judged in judged_frames:
            drive = drive or DriveSummary(judged.prediction.info, "left_out", settings)
            judged = drive.add(replace(judged, truth=None), judged.truth)
            for sink in (table, samples, report):
                sink.add(judged)
    alarms = [(event["start"], event["end"]) for event in drive.events]
    odd = exits and score_alarms(alarms, exits, 0, drive.duration)
    summary = drive.stored() | {
        "format_version": RESULT_FORMAT_VERSION,
        "input": name,
        "topic": None,
        "figures": drive.figures(),
        "verdict": drive.verdict(odd),
        "odd": odd,
        "notes": [],
        "settings": vars(settings) | {"gamma": 0.5, "model_sha256": str(folder)},
    }
    about = {"commands": commands or {}, "in_fleet": False, "limits": {"novelty": 1}}
    report.write(folder / "report.html", summary, about)
    write_json(folder / "summary.json", summary)
    return folder
