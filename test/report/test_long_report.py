import json
import re
from pathlib import Path

import numpy as np
from scripted import frames, prediction, scene, street_info

from uncert_seg_ros.odd.status import STATES
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.replay.drive_summary import DriveSummary
from uncert_seg_ros.report.drive_page import DriveReport


def page_of(tmp_path, script, found):
    parameters = Parameters.of({})
    report = DriveReport(Path("drive"), ReplayOptions(), parameters)
    drive = DriveSummary(street_info(), "left_out", parameters)
    for outcome in frames(script, found, limit=2.0, driven="1" * len(script)):
        report.add(drive.add(outcome, None))
    summary = drive.stored() | {"topic": None, "settings": {"model": "", "model_sha256": ""}}
    report.write(tmp_path / "report.html", summary, tmp_path)
    page = (tmp_path / "report.html").read_bytes()
    return len(page), json.loads(re.search(rb'application/json">(.*?)</script>', page)[1])


def noisy():
    """Its pictures take as many bytes as those of a real frame."""
    found = prediction(scene().repeat(4, axis=0).repeat(4, axis=1))
    found.coarse_image[:] = np.random.default_rng(0).integers(0, 256, found.coarse_image.shape)
    return found


def test_the_report_of_an_hour_is_small_and_keeps_all_near_an_alarm(tmp_path):
    size, data = page_of(tmp_path, "." * 20_001 + "X" + "." * 15_998, noisy())
    assert size < 15e6
    assert data["series"]["state"].count(STATES.index("out_of_odd")) == 1
    assert {frame["frame"] for frame in data["frames"]} > set(range(19_987, 20_016))


def test_among_very_many_stops_the_long_ones_keep_their_frames(tmp_path):
    size, data = page_of(tmp_path, ("......u" * 50 + "......ppp") * 12, noisy())
    long = {x["frame"] for x in data["summary"]["stops"] if x["limit_reason"] == "person"}
    assert size < 13e6 and data["unlisted"]["stops"] == 112
    assert len(long) == 12 and long < {frame["frame"] for frame in data["frames"]}
