"""The page of `compare --out`, in a browser."""

import numpy as np
import pytest
from browsing import AWKWARD, rgb_of, shown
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


def test_the_most_changed_frames_stand_side_by_side(visit, check):
    page = visit(check(scene(), "--fail-on", "people_missed.change>0", status=1))
    expect(page.locator("#verdict.alarm")).to_contain_text("people_missed.change>0: it is 1")
    expect(page.locator("#headline")).to_contain_text("1 gained, 0 lost")
    expect(page.locator("#classes td").first).to_have_text("pedestrian")
    headings = page.locator("#changed h3").all_inner_texts()
    assert [x.split(", frame ")[1][0] for x in headings] == ["3", "7"] and AWKWARD in headings[0]
    assert not page.locator("img").count()
    frame = page.locator("#changed article").last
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


def test_without_labels_or_gates_it_shows_disagreement_and_passes_no_judgement(visit, check):
    page = visit(check(None))
    expect(page.locator("#verdict.ungated")).to_be_visible()
    expect(page.locator("#classes-title")).to_contain_text("disagree")
    expect(page.locator("#classes td").first).to_have_text("building")
    expect(page.locator("#moves")).to_contain_text("sky → building 1.1%")
    expect(page.locator("#alarms")).to_contain_text(f"Gained{AWKWARD}, 0:00.7")
