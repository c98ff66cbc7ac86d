"""The report and the fleet's index of real replays, in a browser."""

import csv
import re
import shlex

import numpy as np
import pytest
from browsing import AWKWARD, shown, upright
from messages import stamped, write_bag
from playwright.sync_api import expect

from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.replay.drive import replay
from uncert_seg_ros.replay.fleet import replay_many
from uncert_seg_ros.report.drive_page import PAGES
from uncert_seg_ros.synthetic.rendered_drive import DENSE_FOG
from uncert_seg_ros.synthetic.street_renderer import render_street
from uncert_seg_ros.synthetic.weather import add_weather

PARAMETERS = {"threads": 1, "backend": "cpu", "recover_after": 0.2}


@pytest.fixture(scope="module")
def incident(tmp_path_factory):
    """With labels: fog from frame 8, a covered lens from 14, and fog again from 30."""
    streets = [render_street(1, 2 * index) for index in range(36)]
    pictures = [
        add_weather(s.rgb, s.depth, "fog", DENSE_FOG) if 8 <= index < 14 or index >= 30 else s.rgb
        for index, s in enumerate(streets)
    ]
    pictures[14:17] = [np.zeros_like(pictures[0])] * 3
    folder = tmp_path_factory.mktemp("incident")
    records = stamped(pictures) + stamped([s.labels for s in streets], "/truth")
    bag = write_bag(folder / "bag", records).rename(folder / AWKWARD)
    replay(bag, folder / "out", ReplayOptions(PARAMETERS, labels="/truth"), pages=PAGES)
    return folder / "out/report.html"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, clear, foggy):
    folder, damaged = tmp_path_factory.mktemp("fleet"), stamped(clear[:12])
    for _, _, message in damaged[5::2]:
        message.step = 5
    gap = stamped(clear[:10])
    for _, _, message in gap[5:]:
        message.header.stamp.sec += 30
    drives = {
        "monday/drive": stamped(clear[:6]),
        "tuesday/drive": stamped(foggy[:6]),
        "gap": [(t, time + 30 * 10**9 * (i >= 5), m) for i, (t, time, m) in enumerate(gap)],
        "damaged": damaged,
    }
    bags = [write_bag(folder / name, records) for name, records in drives.items()]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("uncert_seg_ros.replay.fleet._in_own_process", replay)  # quicker
        replay_many(bags, folder / "out", ReplayOptions(PARAMETERS), 1, None, PAGES)
    return folder / "out/index.html"


def pixels(page, selector="#picture"):
    return page.locator(selector).evaluate("canvas => canvas.toDataURL()")


@upright
def test_the_index_ranks_by_need_and_no_banner_misleads(visit, fleet):
    page = visit(fleet)
    paths = page.locator("#drives td:nth-child(2) .quiet")
    order = ["tuesday/drive", "gap", "damaged", "monday/drive"]
    expect(paths).to_have_text([re.compile(f"/{name}$") for name in order])
    expect(page.locator("#drives td[data-title='Stopped for']").nth(1)).to_have_text("29.3 s")
    banners = ["✕ Never inside the ODD", "? No verdict for 30", "4 of 12 frames (33%)", "✓ Inside"]
    for row, words in enumerate(banners):
        page.locator("#drives a").nth(row).click()
        expect(page.locator("#verdict")).to_contain_text(words)
        assert (page.get_attribute("#verdict", "class") == "fine") == (row == 3)
        page.get_by_text("All drives").click()
    for end in (paths.last, paths.first):
        page.get_by_role("button", name="Length").click()
        expect(end).to_contain_text("/gap")


@upright
def test_pinning_stepping_playing_and_a_link_to_the_moment(visit, incident):
    page = visit(incident)
    first = shown(page)
    assert 8 <= first <= 12
    page.keyboard.press("ArrowRight")
    shown(page, first + 1)
    page.click("#next-event")
    expect(page.locator("#moment")).to_contain_text(re.compile(r"frame 3\d"))
    page.click("#previous-event")
    shown(page, first)
    page.click("#view-doubt")
    shown(page, first, "doubt")
    page.click("#link")
    link = "#" + page.input_value("#address").partition("#")[2]
    page.click("#play")
    shown(page, 35)
    page.goto("about:blank")
    shown(visit(incident, link), first, "doubt")


@upright
def test_the_text_is_of_the_pictures_frame_and_the_timeline_zooms(visit, incident):
    page = visit(incident)
    rows = list(csv.DictReader(incident.with_name("frames.csv").read_text().splitlines()))
    width = page.locator("#timeline").bounding_box()["width"] - 56
    for frame in (4, 15, 33):
        page.click("#timeline", position={"x": 50 + width * frame / 35, "y": 20})
        page.mouse.move(0, 0)
        shown(page, frame)
        assert page.inner_text("#reason") == rows[frame]["reason"]
        assert f"{float(rows[frame]['expected_accuracy']):.1%}" in page.inner_text("#signals")
    assert re.search(r"Expected accuracy\s+[\d.]+% ✕\s+≥ \d", page.inner_text("#signals"))
    page.click("#zoom-in")
    expect(page.locator("#window")).to_have_text("0:02.3 to 0:03.5")
    page.click("#zoom-all")
    expect(page.locator("#window")).to_have_text("0:00.0 to 0:03.5")


def test_each_view_has_its_picture_and_its_key(desktop, incident):
    page, seen = desktop(incident), set()
    keys = {"camera": "", "labels": "road", "doubt": "not trust", "truth": "sky", "errors": "wrong"}
    for view, words in keys.items():
        page.click(f"#view-{view}")
        shown(page, view=view)
        assert words in page.inner_text("#key")
        seen.add(pixels(page))
    assert len(seen) == 5


@upright
def test_figures_are_in_words_and_the_worst_frames_are_the_least_accurate(visit, incident):
    page = visit(incident)
    assert "0.5 is chance" in page.inner_text("#headline")
    assert "_" not in page.inner_text("#headline")
    expect(page.locator("#curves svg").first).to_contain_text("Wrong pixels kept certain")
    rows = csv.DictReader(incident.with_name("frames.csv").read_text().splitlines())
    worst = min(rows, key=lambda row: float(row["accuracy"]))
    page.locator("#worst button").first.click()
    shown(page, worst["frame"], "errors")


def test_an_alarm_gives_each_reason_and_a_command_that_runs(
    desktop, incident, cli, tmp_path, monkeypatch
):
    page = desktop(incident)
    assert AWKWARD in page.inner_text("h1") and not page.locator("img").count()
    alarm = page.locator("#events article").first
    expect(alarm).to_contain_text(re.compile("cannot see well.*featureless"))
    alarm.get_by_text("What to do").click()
    expect(alarm).to_contain_text(re.compile("cannot see.* not help"))
    harvest = shlex.split(alarm.locator("code").inner_text())
    assert harvest[1:3] == ["harvest", str(incident.parents[1] / AWKWARD)]
    monkeypatch.chdir(tmp_path)
    cli(*harvest[1:])
    numbers = [int(path.stem) for path in tmp_path.glob("harvested_*/images/*/*.png")]
    assert 8 in numbers and max(numbers) < 18


def test_dark_mode_and_states_without_colour(desktop, incident):
    page, background = desktop(incident), "getComputedStyle(document.body).backgroundColor"
    page.emulate_media(color_scheme="dark")
    assert max(map(int, re.findall(r"\d+", page.evaluate(background)))) < 50
    expect(page.locator("#moment .badge")).to_have_text("▲ leaving")
    marks = page.locator("#state-key canvas").evaluate_all(
        """swatches => swatches.map(canvas => {
          const { data } = canvas.getContext("2d").getImageData(0, 0, 8, 8);
          return data.filter((_, i) => i % 4 == 0).map(red => red != data[8]).join("");
        })"""
    )
    assert len(set(marks)) == 4
