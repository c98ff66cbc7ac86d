"""An hour's report with an alarm each minute: its size, and Chromium's time to show it."""

import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.odd_footage import SETTINGS, STEP, pictures
from uncert_seg_ros import Segmenter
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.recordings.recording import Frame
from uncert_seg_ros.replay.drive_summary import DriveSummary
from uncert_seg_ros.replay.judging import Judged
from uncert_seg_ros.report.drive_page import ReportData


def _write(path: Path) -> None:
    segmenter, report = Segmenter.load(backend="cpu"), ReportData()
    found, info = list(map(segmenter, pictures("bdd/test"))), segmenter.model.info
    drive = DriveSummary(info, "left_out", SETTINGS)
    for index in range(round(3600 / STEP)):
        figures = {"uncertain_fraction": index % 97 / 500, "novelty": index % 89 / 100}
        status = OddStatus("in_odd", "inside", "", figures | {"expected_accuracy": 0.9}, 0)
        status = replace(status, state="out_of_odd") if index % 600 > 570 else status
        one, time = found[index % len(found)], index * STEP
        frame = Frame(time, time, one.coarse_image.copy)
        report.add(drive.add(Judged(index, time, frame, status, one.coarse_image, one), None))
    summary = {"input": "an hour", "notes": [], "settings": vars(SETTINGS)} | drive.stored()
    summary |= {"figures": drive.figures(), "verdict": drive.verdict()}
    report.write(path, summary, {"commands": {}, "limits": {}})


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        _write(path := Path(folder, "report.html"))
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector("#picture[data-frame]")
        print(f"{path.stat().st_size / 1e6:.1f} MB, shown in {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    main()
