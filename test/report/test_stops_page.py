"""How often, where and why a robot stopped, as the pages tell it on each kind of screen."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from browsing import on_timeline, rgb_of, shown
from playwright.sync_api import expect
from scripted import frames, write_result

from uncert_seg_ros.driving.ground import SKETCH
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.replay.drive import replay
from uncert_seg_ros.replay.fleet import replay_many
from uncert_seg_ros.report.drive_page import PAGES

SCRIPT = "ss...uuu" + "." * 12 + "p" * 10 + "." * 10
DRIVEN = "2" * 18 + "1111" + "0" * 8 + "1" * 10


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    """It drives through a stop at frame 5, and halts for a person from frame 20."""
    outcomes = frames(SCRIPT, limit=2.5, driven=DRIVEN)
    return write_result(tmp_path_factory.mktemp("stops") / "out", outcomes) / "report.html"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, data):
    """Real replays of two rendered drives, for a robot that may use only the sidewalk."""
    folder, bags = tmp_path_factory.mktemp("fleet"), data.parent / "released/f0c5384/bags"
    shutil.copytree(data.parent / "cases/labels_voc_background_first/images", folder / "stills")
    options = ReplayOptions({"threads": 1, "drivable_classes": "sidewalk"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("uncert_seg_ros.replay.fleet._in_own_process", replay)  # quicker
        replay_many(
            [folder / "stills", bags / "ahead.mcap"], folder / "out", options, 1, None, PAGES
        )
    return folder / "out/index.html"


def test_each_stop_is_listed_and_one_click_shows_its_place_and_its_map(visit, drive):
    page = visit(drive)
    expect(page.locator("#verdict.stops")).to_contain_text(
        "Stopped 2 times, for 1.3 s of 3.9 s, mostly because of a person. "
        "1 of them was probably needless"
    )
    assert "out.onnx" in page.title()
    page.get_by_role("button", name="2 stops").click()
    expect(page.locator("#stop-count")).to_be_in_viewport()
    causes = ["A person: 1 stop, 1.0 s", "An unknown thing: 1 stop, 0.3 s, 1 probably needless"]
    expect(page.locator("#causes article")).to_contain_text(causes)
    stops = page.locator("#stops .entry")
    expect(stops).to_contain_text(
        [
            re.compile("probably needless0:00.5, for 0.3 s1 m into.*unknown_thing.*drove on"),
            re.compile("stop0:02.0, for 1.0 s4 m into.*person is 0.4 m ahead.*halted here too"),
        ]
    )
    stops.last.click()
    shown(page, 20)
    for part in ("#picture", "#map", "#speed"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    expect(page.locator("#speed")).to_have_text("Speed limit 0.0 m/s: the person is 0.4 m ahead")
    assert rgb_of(page.locator("#picture"))[18, 44].tolist() == pytest.approx([255, 40, 40], abs=20)
    assert (rgb_of(page.locator("#map")) == SKETCH["person"]).all()
    expect(page.locator("#map-key")).to_have_text("person")
    assert page.locator("#picture").bounding_box()["height"] > 190
    page.click("#return")
    page.get_by_role("button", name="Probably needless", exact=True).click()
    expect(stops).to_have_count(1)
    expect(page.locator("#stops code")).to_contain_text(f"--needless-stops {drive.parent}")


def test_the_limit_is_drawn_against_the_driven_speed(desktop, drive):
    page = desktop(drive, "#frame=6")
    expect(page.locator("#signals")).to_contain_text(re.compile("limit0.0 m/s.*Driven speed2.0"))
    lane = rgb_of(page.locator("#timeline"))[59:97]
    columns = 50 + (lane.shape[1] - 56) * np.array([0.65, 1.3, 2.6]) / 3.9
    needless, clear, needed = (lane[:, int(x) - 8 : int(x) + 8] for x in columns)
    assert (clear.max(axis=2) < 110).any(axis=1)[[8, 9]].any()  # dotted, at 2.0 of 2.5 m/s
    assert (
        needless[15:25].mean(axis=(0, 1)).argmax() == 2
        and needed[15:25].mean(axis=(0, 1)).argmax() == 0
    )


def test_a_thing_under_the_picture_can_be_seen_earlier(desktop, tmp_path):
    outcomes = (
        replace(
            x,
            speed=replace(
                x.speed, speed_limit=float(x.index < 6), place=(0.5, min(1, x.index / 4))
            ),
        )
        for x in frames("uuuuuuuu", limit=2.0)
    )
    page = desktop(write_result(tmp_path / "out", outcomes) / "report.html")
    shown(page, 6)
    expect(page.locator("#speed")).to_contain_text("outside the picture")
    page.get_by_role("button", name="See it 0.3 s earlier").click()
    shown(page, 3)


def test_a_robot_that_never_moves_leads_the_fleet_and_the_page_says_why(visit, fleet):
    page = visit(fleet)
    stuck, blind = page.locator("#drives tr").all()[1:]
    expect(stuck).to_contain_text(re.compile("cannot drive.*edge.*calls road.*is sidewalk"))
    expect(blind).to_contain_text("no speed limit")
    expect(page.locator("#causes article").first).to_contain_text("drivable_classes")
    assert "–" not in page.inner_text("body")
    page.get_by_role("link", name="The longest").click()
    shown(page)
    expect(page.locator("#verdict.stuck")).to_be_visible()
    page.evaluate("document.querySelectorAll('details').forEach(x => x.open = true)")
    assert "–" not in page.inner_text("body")
    if page.evaluate("matchMedia('(pointer: coarse)').matches"):
        for target in page.locator("a:visible, button:visible, summary:visible").all():
            assert min(target.bounding_box()[side] for side in ("width", "height")) >= 43.9
    page.get_by_role("link", name="All drives").click()
    expect(page.locator("#drives")).to_be_visible()


def test_a_copied_report_has_no_dead_link(desktop, fleet, tmp_path):
    page = desktop(Path(shutil.copy(next(fleet.parent.glob("ahead*/report.html")), tmp_path)))
    shown(page)
    assert not page.locator("a:visible").count()


def test_the_timeline_of_a_stretch_has_the_recordings_times(desktop, tmp_path):
    outcomes = (x for x in frames("." * 100 + SCRIPT, limit=2.5) if x.index >= 100)
    page = desktop(write_result(tmp_path / "out", outcomes) / "report.html")
    shown(page, 105)
    expect(page.locator("#window")).to_have_text("0:10.0 to 0:13.9")
    page.click("#timeline", position=on_timeline(page, 20 / 39))
    shown(page, 120)
