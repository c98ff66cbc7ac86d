"""The report of scripted drives, in a browser."""

import re
import shlex
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from browsing import AWKWARD, on_timeline, rgb_of, shown, swipe, upright
from playwright.sync_api import expect
from scripted import frames, prediction, scene, write_result

from uncert_seg_ros.odd.signals.table import SIGNALS
from uncert_seg_ros.perception.drawing import FREE_SPACE_COLOUR, hatch
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.report import album

CALM = "." * 18
DOUBT = np.arange(64) >= 32


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    """Alarms at frames 20 and 40, and from 6.0 to 16.0 s a silent camera. It lasts 18 s."""
    script = f"ss{CALM}XX{CALM}BB{CALM}.-..!{CALM}"
    judged = frames(script, prediction(scene(), DOUBT), limit=2.5)
    return write_result(tmp_path_factory.mktemp("drive") / "out", judged) / "report.html"


def test_doubt_is_hatched_as_on_the_overlay_and_in_the_key(desktop, drive):
    page = desktop(drive, "#view=labels")
    shown(page, 20, "labels")
    expected = hatch(np.full((36, 64, 3), 90, np.uint8), np.broadcast_to(DOUBT, (36, 64)).copy())
    assert np.abs(rgb_of(page.locator("#picture")) - expected)[:20, 32:].max() <= 2
    swatch = rgb_of(page.locator("#key span", has_text="uncertain").locator("canvas"))
    assert swatch[0, :4, 0].tolist() == swatch[1, 7:11, 0].tolist() == [255, 255, 0, 110]


def test_the_speed_limit_has_a_lane_and_the_free_space_is_on_the_frame(desktop, drive):
    page = desktop(drive, "#frame=5&view=free")
    shown(page, 5, "free")
    picture = rgb_of(page.locator("#picture"))
    assert (picture[27, 2:-2] == FREE_SPACE_COLOUR).all()
    assert picture[33, 12, 1] > 150 and picture[33, 40, 1] < 100
    expect(page.locator("#key")).to_contain_text(re.compile("free space.*clear path"))
    expect(page.locator("#speed")).to_have_text("Speed limit 2.5 m/s: the way is clear")
    page.evaluate(
        "window.texts = []; CanvasRenderingContext2D.prototype.fillText = t => texts.push(t); 0"
    )
    page.click("#zoom-in")
    assert {"Speed limit", "2.5 m/s", "Clear distance"} < set(page.evaluate("texts"))


@pytest.mark.parametrize("row", ["#events .entry >> nth=1", "#worst button >> nth=0"])
def test_a_tapped_entry_shows_its_picture_with_its_reason_and_leads_back(phone, drive, row):
    page = phone(drive)
    page.locator(row).scroll_into_view_if_needed()
    expect(page.locator("#picture")).not_to_be_in_viewport()
    page.tap(row)
    for part in ("#picture", "#moment", "#reason"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    if "events" in row:
        shown(page, 40)
        expect(page.locator("#reason")).to_have_text("the model cannot see well")
    page.tap("#return")
    expect(page.locator(row)).to_be_in_viewport()
    expect(page.locator("#return")).to_be_hidden()


def test_on_the_timeline_a_tap_pins_and_a_swipe_only_moves_the_view(phone, drive):
    page = phone(drive)
    shown(page, 20)
    page.tap("#zoom-in")
    expect(page.locator("#window")).to_have_text("0:00.0 to 0:06.0")
    page.evaluate("scrollBy(0, timeline.getBoundingClientRect().top - 400)")
    for part in ("#picture", "#reason"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    bottom = 600
    swipe(page, 300, bottom, right=-150)
    expect(page.locator("#window")).to_contain_text(re.compile(r"^0:0[23]"))
    scrolled = page.evaluate("scrollY")
    swipe(page, 200, bottom, down=-60)
    page.wait_for_function(f"scrollY > {scrolled}")
    assert page.url.endswith("#frame=20&view=free") and shown(page) == 20
    page = phone(drive, "#frame=2")
    page.reload()
    page.evaluate("scrollBy(0, timeline.getBoundingClientRect().top - 400)")
    page.tap("#timeline", position=on_timeline(page, 4 / 18))
    shown(page, 40)


@upright
def test_a_camera_gap_shows_no_frame_and_no_green(visit, drive):
    page = visit(drive)
    for go in (
        lambda: page.click("#timeline", position=on_timeline(page, 6.3 / 18)),
        lambda: page.click("#timeline", position=on_timeline(page, 15.7 / 18)),
        lambda: page.locator("#events .entry").last.click(),
    ):
        page.evaluate("location.hash = 'frame=3'")
        shown(page, 3)
        go()
        expect(page.locator("#moment")).to_contain_text(re.compile("no verdict.*no frame"))
        expect(page.locator("#reason")).to_contain_text("silent for 10.0 s")
        assert not rgb_of(page.locator("#picture"))[:8].any()
    page.reload()
    expect(page.locator("#moment")).to_contain_text("no frame")


def test_a_frame_that_was_not_kept_is_never_swapped_silently(desktop, tmp_path, monkeypatch):
    monkeypatch.setattr(album, "_OTHER_BYTES", 12_000)
    report = write_result(tmp_path / "out", frames("." * 201)) / "report.html"
    page, notice = desktop(report, "#frame=33"), "#notice"
    kept = shown(page)
    expect(page.locator(notice)).to_have_text(
        f"The page does not keep frame 33. This is frame {kept}."
    )
    page.click("#timeline", position=on_timeline(page, kept / 200))
    expect(page.locator(notice)).to_be_hidden()
    page.click("#timeline", position=on_timeline(page, 37 / 200))
    expect(page.locator(notice)).to_contain_text(re.compile(r"at 0:03\.\d+ \(in the ODD\).* later"))
    page.keyboard.press("ArrowRight")
    expect(page.locator(notice)).to_contain_text(re.compile(r"Skipped \d+ frames"))


@upright
def test_the_link_to_a_moment_is_shown_and_copied(visit, drive):
    page = visit(drive, "#t=4&view=doubt")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.click("#link")
    expect(page.locator("#copied")).to_have_text("Copied:")
    expect(page.locator("#address")).to_be_in_viewport()
    link = f"{drive.as_uri()}#frame=40&view=doubt"
    assert page.input_value("#address") == page.evaluate("navigator.clipboard.readText()") == link


def test_shares_say_what_they_count_and_the_words_are_explained(desktop, drive):
    page = desktop(drive)
    cards = page.inner_text("#headline")
    assert f"Time in the ODD\n{8.3 / 18.1:.1%}" in cards
    assert f"Frames inside the limits\n{77 / 82:.1%}" in cards
    assert "Time stopped\n9.6 s" in cards and "Time outside the ODD\n9.6 s" in cards
    page.get_by_text("What ODD").click()
    expect(page.locator("#glossary")).to_contain_text(
        re.compile("ODDThe operational design domain.*γ.*score under which.*NoveltyHow unlike")
    )


def test_a_missed_true_exit_is_no_green_banner(desktop, tmp_path):
    page = desktop(write_result(tmp_path / "out", frames(CALM), exits=[(1, 1.5)]) / "report.html")
    expect(page.locator("#verdict.alarm")).to_contain_text("Missed the true exit at 0:01.0")
    expect(page.locator("#events")).to_contain_text("missed exit")
    shown(page, 10)


def test_a_second_false_alarm_is_mended_after_a_first(
    desktop, tmp_path, folder_of, clear, cli, monkeypatch
):
    source = folder_of(clear[:12], AWKWARD)
    result = write_result(tmp_path / "out", frames(".X.....X.BB."), source=source)
    page = desktop(result / "report.html")
    for advice in page.get_by_text("What to do").all():
        advice.click()
    expect(page.get_by_role("checkbox")).to_have_count(2)  # none where the model cannot see
    monkeypatch.chdir(tmp_path)
    alarms = page.locator("#events article").all()
    for alarm in alarms[:2]:
        alarm.get_by_role("checkbox").check()
        for command in alarm.locator(".widening code").inner_text().split(" &&\n"):
            cli(*(words := shlex.split(command))[1:])
    expect(alarms[1]).to_contain_text(f"alarms at 0:00.1 and 0:00.7. Then use {words[-1]}")
    alarms[1].get_by_role("checkbox").uncheck()
    expect(alarms[1].locator(".widening")).to_be_empty()
    expect(alarms[0]).to_contain_text("by the alarm at 0:00.1.")
    assert ModelFile.read(words[-1]).info.calibration["report"]["inputs"].count(AWKWARD) == 2


def test_a_new_signal_needs_no_change_to_the_report(desktop, tmp_path):
    glare = {"name": "glare", "figure": "glare", "title": "Glare", "explanation": "Of the sun."}
    SIGNALS.append(SimpleNamespace(**glare, is_share=True, low_is_bad=False, widens=False))
    try:
        judged = (
            replace(x, status=replace(x.status, figures={"glare": 0.25})) for x in frames("..")
        )
        page = desktop(write_result(tmp_path / "out", judged) / "report.html")
    finally:
        SIGNALS.pop()
    expect(page.locator("#signals")).to_contain_text("Glare25.0%")
    expect(page.locator("#glossary")).to_contain_text("Of the sun.")
