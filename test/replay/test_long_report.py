import json
import re
from dataclasses import replace

from uncert_seg_ros.odd.status import STATES, OddStatus
from uncert_seg_ros.recordings.recording import Frame
from uncert_seg_ros.replay.judging import Judged
from uncert_seg_ros.report.drive_page import ReportData


def test_the_report_of_an_hour_is_small_and_keeps_all_near_an_alarm(tmp_path, segmenter, clear):
    report, found = ReportData(), segmenter(clear[0])
    calm = OddStatus(
        "in_odd", "inside the calibrated ODD", "", {"uncertain_fraction": 0.1, "novelty": 0.5}
    )
    for index in range(36_000):
        status = replace(calm, state="out_of_odd") if index == 20_001 else calm
        report.add(Judged(index, index / 10, Frame(0, 0, None), status, None, found))
    report.write(tmp_path / "report.html", {"events": [], "doubts": []}, {})
    page = (tmp_path / "report.html").read_bytes()
    data = json.loads(re.search(rb'application/json">(.*?)</script>', page)[1])
    assert len(page) < 20e6
    assert data["series"]["state"].count(STATES.index("out_of_odd")) == 1
    assert {frame["frame"] for frame in data["frames"]} > set(range(19_987, 20_016))
