import json

import numpy as np
import pytest
from scripted import ID, frames, prediction, scene, write_result

from uncert_seg_ros.comparison.evidence import evidence
from uncert_seg_ros.comparison.release_check import check_release

CALM = "s" + "." * 200


def script(*stretches):
    """CALM, with each (first frame, marks) written over it."""
    text = CALM
    for first, marks in stretches:
        text = text[:first] + marks + text[first + len(marks) :]
    return text


def watchful(rgb):
    return prediction(scene(), doubt=(rgb != 90).any(axis=2))


def trusting(rgb):
    return prediction(scene())


def blind_from_150(index):
    hidden = (scene() == ID["pedestrian"]) & (index >= 150)
    return prediction(np.where(hidden, ID["road"], scene()).astype(np.uint8))


@pytest.fixture
def result(tmp_path):
    def write(folder, marks=CALM, segment=watchful, limit=2.0, **more):
        outcomes = frames(marks, limit=limit, **more)
        return write_result(tmp_path / folder, outcomes, folder[-1], segment=segment)

    return write


@pytest.mark.parametrize(
    ("old", "new", "gates", "shown"),
    [
        ({}, {}, [], []),
        ({}, {"marks": script((50, "X" * 24))}, [], []),  # one alarm at the limit tips over
        ({}, {"marks": script((50, "X" * 40))}, ["in_odd", "stops"], range(50, 90)),
        ({}, {"marks": script((100, "e" * 101))}, ["stops"], range(100, 201)),
        ({}, {"marks": script((20, "uu"), (40, "uu"), (60, "uu"))}, ["stops"], [20, 40, 60]),
        ({"marks": script((100, "e" * 101))}, {}, [], []),
        ({}, {"found": blind_from_150}, ["people"], range(150, 201)),
        (
            {"truth": scene()},
            {"truth": scene(), "found": blind_from_150},
            ["people"],
            range(150, 201),
        ),
        ({}, {"segment": trusting}, ["unknown_things"], range(0, 201, 16)),
        ({"segment": trusting}, {}, [], []),
        ({}, {"limit": 0.3}, ["stops"], range(201)),
        ({}, {"limit": None}, ["results"], []),
    ],
)
def test_a_clear_loss_fails_and_its_frames_are_shown(result, old, new, gates, shown):
    check = check_release(result("old", **old), result("new", **new))
    assert [finding.gate for finding in check.failures] == gates
    of_gates = [[x.frame for _, x in entry.frames] for entry in evidence(check) if entry.is_of_gate]
    assert bool(of_gates) == bool(shown)
    assert all(len(numbers) == 3 and {*numbers} <= {*shown} for numbers in of_gates)


def test_they_hold_beside_given_gates_until_they_are_turned_off(cli, result):
    paths = result("old", "s" + "." * 20), result("new", "s" + "e" * 20)
    text = cli("compare", *paths, "--fail-on", "alarms>0", status=1)
    assert text.startswith("The new model fails the check.\nFAILED stops: The new model stops the")
    assert len(text.splitlines()) < 20
    cli("compare", *paths, "--skip-gate", "people", status=1)
    assert "Every gate passed" in cli("compare", *paths, "--skip-gate", "stops")
    assert "no judgement" in cli("compare", *paths, "--no-default-gates")


def test_a_gate_that_could_not_be_measured_is_never_said_to_pass(cli, result):
    paths = (result(name, "s....", None, None) for name in ("old", "new"))
    text = cli("compare", *paths)
    assert "2 of the gates could not be measured" in text and "Every gate passed" not in text


def test_fewer_alarms_that_last_longer_are_no_gain(cli, result, tmp_path):
    old = result("old", script((20, "XX"), (60, "XX"), (100, "XX")))
    new = result("new", script((20, "XX"), (60, "X" * 141)))
    assert "no gain" in cli("compare", old, new, "--out", tmp_path / "check", status=1)
    alarms = json.loads((tmp_path / "check/comparison.json").read_text())["figures"]["alarms"]
    assert alarms["change"] == -1 and alarms["judgement"] != "better"


def test_a_long_drive_cannot_hide_a_short_one_that_no_longer_works(result, tmp_path):
    for side, mark in (("old", "."), ("new", "X")):
        result(f"{side}/a", "s" + "." * 40 + "-." * 10, None, None)
        result(f"{side}/b", "s" + mark * 40, None, None)
    (failure,) = check_release(tmp_path / "old", tmp_path / "new").failures
    assert failure.text.startswith("In b the new model is outside the ODD for 3.9 s of 4.0 s")


@pytest.mark.parametrize("marks", ["sXXXX", "seeee"])
def test_two_models_that_never_drive_do_not_pass_every_gate(cli, result, marks):
    text = cli("compare", result("old", marks), result("new", marks))
    assert "neither model lets the robot drive" in text and "Every gate passed" not in text
