"""An hour's report with an alarm and five stops each minute: its size, and the time to show it."""

import math
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.odd_footage import STEP, pictures
from uncert_seg_ros.odd.status import State
from uncert_seg_ros.pipeline.frame import Frame
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.options import ReplayOptions, open_segmenter
from uncert_seg_ros.recordings.recording import Recording
from uncert_seg_ros.replay.drive_summary import DriveSummary
from uncert_seg_ros.replay.judging import Playback
from uncert_seg_ros.replay.results import Summary
from uncert_seg_ros.report.drive_page import DriveReport


def _write(path: Path) -> None:
    """Real frames with their ground maps, repeated under scripted verdicts and speeds."""
    parameters = Parameters.of({"camera_height": 1.3, "camera_fov": 1.2})
    frames = [Frame(i * STEP, i * STEP, x.copy) for i, x in enumerate(pictures("bdd/test"))]
    segmenter = open_segmenter(parameters)
    playback = Playback(Recording("an hour", frames.__iter__), segmenter, parameters)
    real = list(playback.outcomes())
    report = DriveReport(path, ReplayOptions(), parameters)
    drive = DriveSummary(segmenter.model.info, "left_out", parameters)
    for index in range(round(3600 / STEP)):
        one, now = real[index % len(real)], index * STEP
        state: State = "out_of_odd" if now % 60 > 57 else "in_odd"
        cause = "odd" if state != "in_odd" else "obstacle" if now % 12 < 1.5 else "clear"
        limit, driven = 2.0 * (cause == "clear"), 1 + math.sin(now)
        speed = replace(one.speed, speed_limit=limit, limit_reason=cause, driven_speed=driven)
        frame, status = replace(one.frame, index=index, time=now), replace(one.status, state=state)
        report.add(drive.add(replace(one, frame=frame, status=status, speed=speed), None))
    settings = vars(parameters.monitor) | {"model": "", "model_sha256": segmenter.model.sha256}
    about: Summary = {
        "input": "an hour",
        "topic": None,
        "notes": [],
        "limits": playback.watch.limits(),
    }
    report.write(path, drive.stored() | about | {"settings": settings}, path.parent)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        _write(path := Path(folder, "report.html"))
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        profiler = page.context.new_cdp_session(page)
        profiler.send("Performance.enable")
        started = time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector("#picture[data-frame]")
        seconds = time.perf_counter() - started
        metrics = {
            x["name"]: x["value"] for x in profiler.send("Performance.getMetrics")["metrics"]
        }
        print(
            f"{path.stat().st_size / 1e6:.1f} MB, shown in {seconds:.2f} s, "
            f"with {metrics['ProcessTime']:.2f} s of the page's CPU time"
        )


if __name__ == "__main__":
    main()
