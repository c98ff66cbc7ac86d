"""A stored file that is cut off or edited gives one line that names it, and no traceback."""

import json
import zipfile

import pytest
from scripted import frames, prediction, scene, write_result

from uncert_seg_ros import InputError
from uncert_seg_ros.comparison.page import write_comparison
from uncert_seg_ros.comparison.release_check import check_release
from uncert_seg_ros.comparison.text import release_text


@pytest.fixture
def pair(tmp_path):
    return [
        write_result(
            tmp_path / name,
            frames(script, truth=scene(), limit=2.0, driven="2" * 8),
            segment=lambda _: prediction(scene()),
        )
        for name, script in (("old", "s......."), ("new", "s.XXuuuu"))
    ]


def is_refused(pair, name):
    """Either it is refused by its name, or all of compare works."""
    try:
        release_text(check := check_release(*pair, ["iou.*<0.5"]), all_figures=True)
        write_comparison(pair[0].parent / "check", check)
    except InputError as error:
        assert name in str(error)
        return True
    return False


def places(content, path=()):
    """The path of each value, in lists only of the first."""
    is_list = isinstance(content, list)
    for key in range(min(1, len(content))) if is_list else content if type(content) is dict else ():
        yield (*path, key)
        yield from places(content[key], (*path, key))


def test_any_value_of_the_summary_may_be_edited(pair):
    file, refused = pair[1] / "summary.json", set()
    (pair[1] / "samples.zip").unlink()  # quicker
    sound = file.read_text()
    content = json.loads(sound)
    content["settings"] = dict(list(content["settings"].items())[-5:]) | {"people_classes": []}
    content["figures"] = {k: v for k, v in content["figures"].items() if not k.startswith("best")}
    for path in places(content):
        for value in ("text", None):
            inner = edited = json.loads(json.dumps(content))
            for key in path[:-1]:
                inner = inner[key]
            inner[path[-1]] = value
            file.write_text(json.dumps(edited))
            refused |= {path} if is_refused(pair, "summary.json") else set()
    assert {("figures", "stops"), ("classes", 0, "union"), ("events", 0, "end")} < refused


def test_any_part_of_the_samples_may_be_damaged(pair):
    file = pair[1] / "samples.zip"
    sound = file.read_bytes()
    for length in (0, 100, len(sound) - 30):
        file.write_bytes(sound[:length])
        assert is_refused(pair, "samples.zip")
    for place in range(len(sound) - 70, len(sound), 3):  # the index
        file.write_bytes(sound[:place] + b"\xff" + sound[place + 1 :])
        is_refused(pair, "samples.zip")
    file.write_bytes(sound)
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for edit in ({"000000/labels.png": None}, {"000000/labels.png": b""}, {"x/camera.jpg": b""}):
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in (members | edit).items():
                content is None or archive.writestr(name, content)
        assert is_refused(pair, "samples.zip")


@pytest.mark.parametrize("text", ["", "[]", '{"format_version": 1, "drives": [{"name": 3}]}'])
def test_a_fleets_list_may_be_damaged(pair, tmp_path, text):
    (tmp_path / "fleet.json").write_text(text)
    assert is_refused([tmp_path] * 2, "fleet.json")
