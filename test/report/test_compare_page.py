"""The page of `compare --out`, in a browser."""

import re
from dataclasses import replace

import numpy as np
import pytest
from browsing import AWKWARD, rgb_of, shown, upright
from playwright.sync_api import expect
from scripted import ID, frames, prediction, scene, write_result


def spoilt(index):
    """Frame 3 loses its pedestrian, and frame 7 most of its vehicle and of its sky."""
    labels = scene(4 if index == 7 else 16)
    labels[: 8 * (index == 7)] = ID["building"]
    if index == 3:
        labels[labels == ID["pedestrian"]] = ID["road"]
    return prediction(labels)


@pytest.fixture
def check(tmp_path, cli):
    def run(truth, *gates, status=0):
        old, new = tmp_path / "old #1", tmp_path / "new 100%"
        for name in (AWKWARD, "calm"):
            found, script = (None, "ss........") if name == "calm" else (spoilt, "ss.....BB.")
            write_result(old / name, frames("ss........", truth=truth), name)
            write_result(new / name, frames(script, found, truth), name)
        cli("compare", old, new, "--out", tmp_path / "check", *gates, status=status)
        return tmp_path / "check/compare.html"

    return run


def test_the_verdict_leads_and_its_evidence_stands_side_by_side(visit, check):
    page = visit(check(scene(), "--fail-on", "people_missed.change>0", status=1))
    expect(page.locator("#verdict.alarm")).to_be_in_viewport(ratio=1)
    expect(page.locator("#gates article").first).to_contain_text("is +1, and must be at most +0")
    assert page.title().startswith("New: ") and page.locator("#headline > div").count() < 12
    page.get_by_role("link", name="See the frames").first.click()
    evidence = page.locator("#evidence-0")
    expect(evidence.locator("h2")).to_be_in_viewport()
    expect(evidence).to_contain_text(re.compile("People missed.*frame 3.*in the white boxes"))
    expect(evidence.locator(".picture").last).to_have_attribute("width", "64")
    assert rgb_of(evidence.locator(".picture").last)[15, 47].tolist() == [255, 255, 255]
    expect(page.locator("#headline")).to_contain_text("1 gained, 0 lost")
    expect(page.locator("#classes td").first).to_have_text("pedestrian")
    most = page.locator("#changed > div").last
    headings = most.locator("h3").all_inner_texts()
    assert [x.split(", frame ")[1][0] for x in headings] == ["7", "3"] and AWKWARD in headings[0]
    assert not page.locator("img").count()
    frame = most.locator("article").first
    for canvas in frame.locator(".picture, .difference").all():
        expect(canvas).to_have_attribute("width", "64")
    old, new = (x.bounding_box() for x in frame.locator(".picture").all())
    assert old["y"] == new["y"] and old["x"] + old["width"] < new["x"]
    before, after, difference = map(rgb_of, frame.locator(".picture, .difference").all())
    changed = spoilt(7).labels != scene()
    assert np.array_equal((before != after).any(axis=2), changed)
    assert np.array_equal(difference[..., 0] > 200, changed)
    frame.get_by_role("link", name="New").click()
    shown(page, 7)
    expect(page.locator("#reason")).to_have_text("the model cannot see well")


@upright
def test_without_labels_or_gates_it_shows_disagreement_and_passes_no_judgement(visit, check):
    page = visit(check(None, "--no-default-gates"))
    expect(page.locator("#verdict.ungated")).to_be_visible()
    expect(page.locator("#classes-title")).to_contain_text("disagree")
    expect(page.locator("#classes td").first).to_have_text("building")
    expect(page.locator("#moves")).to_contain_text("sky → building 1.1%")
    expect(page.locator("#alarms")).to_contain_text(f"New alarm{AWKWARD}, 0:00.7")


def test_the_errors_view_of_a_frame_without_labels_shows_the_models(desktop, tmp_path, cli):
    for side, found in (("old", None), ("new", spoilt)):
        outcomes = frames("ss........", found)
        write_result(
            tmp_path / side, (replace(x, truth=scene()) if x.index == 3 else x for x in outcomes)
        )
    cli("compare", tmp_path / "old", tmp_path / "new", "--out", tmp_path / "check")
    page = desktop(tmp_path / "check/compare.html")
    assert "new.onnx" in page.title() and "old.onnx" in page.inner_text("h1")
    page.click("#view-errors")
    bare = page.locator("#changed article", has_text="frame 7").last
    expect(bare.get_by_text("No true labels here").first).to_be_visible()
    assert len(np.unique(rgb_of(bare.locator(".picture").first).reshape(-1, 3), axis=0)) == 4
