"""What each release stored still opens, and gives the same verdicts."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from uncert_seg_ros.comparison.release_check import check_release

EVERY_FIGURE = "--all-figures", "--no-default-gates"


def states(path):
    return [row["state"] for row in csv.DictReader(path.read_text().splitlines())]


@pytest.mark.parametrize(
    ("source", "stored"), [("drive", "replay/frames.csv"), ("incident", "incident_frames.csv")]
)
def test_its_model_repeats_its_verdicts(cli, tmp_path, released, source, stored):
    text = cli(
        "replay", released / source, "--model", released / "model.onnx", "--out", tmp_path / "out"
    )
    assert states(tmp_path / "out/frames.csv") == states(released / stored)
    assert "afresh" not in text
    assert "in_odd_share" in cli("compare", released / "replay", tmp_path / "out", *EVERY_FIGURE)


def test_its_calibration_can_be_widened(cli, tmp_path, released):
    options = (
        "--model",
        released / "model.onnx",
        "--add",
        "--end",
        1,
        "--out",
        tmp_path / "new.onnx",
    )
    assert "widened by 11" in cli("calibrate", released / "drive", *options)


def test_its_result_has_no_record_and_so_needs_overwrite(cli, tmp_path, released):
    out = shutil.copytree(released / "replay", tmp_path / "out", copy_function=shutil.copyfile)
    out.chmod(0o755)
    command = "replay", released / "drive/000.png", "--out", out
    before = states(out / "frames.csv")
    assert "--overwrite" in cli(*command, status=2)
    assert states(out / "frames.csv") == before
    cli(*command, "--overwrite")
    assert len(states(out / "frames.csv")) == 1


@pytest.fixture(scope="module")
def second(released):
    return released.with_name("4f8b21d")


@pytest.fixture(scope="module")
def second_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("released") / "street.onnx"
    command = ["git", "-C", Path(__file__).parent, "show", "4f8b21d:models/street.onnx"]
    path.write_bytes(subprocess.check_output(command))
    return path


def test_the_second_releases_incident_repeats_its_verdicts(cli, tmp_path, second, second_model):
    text = cli("replay", second / "incident", "--model", second_model, "--out", tmp_path / "out")
    assert states(tmp_path / "out/frames.csv") == states(second / "incident_frames.csv")
    assert "resumes" in text


def test_the_second_releases_result_is_repeated_replaced_and_compared(
    cli, tmp_path, second, second_model
):
    out = shutil.copytree(second / "replay", tmp_path / "out", copy_function=shutil.copyfile)
    out.chmod(0o755)
    cli("replay", second / "drive", "--model", second_model, "--input-size", 192, "--out", out)
    assert states(out / "frames.csv") == states(second / "replay/frames.csv")
    old, new = ((x / "frames.csv").read_text().split()[0] for x in (second / "replay", out))
    assert new.startswith(old)
    assert "in_odd_share" in cli("compare", second / "replay", out, *EVERY_FIGURE)


def test_the_third_releases_fleet_compares_with_a_new_one(cli, tmp_path, released):
    third, model = released.with_name("f0c5384"), tmp_path / "street.onnx"
    command = ["git", "-C", Path(__file__).parent, "show", "f0c5384:models/street.onnx"]
    model.write_bytes(subprocess.check_output(command))
    for bag in third.glob("bags/*"):
        robot = "--model", model, "--params", third / "robot.yaml", "--odom", "/odom"
        cli("replay", bag, *robot, "--out", tmp_path / "new" / bag.name)
    check = check_release(third / "fleet", tmp_path / "new")
    figures = check.comparison.figures
    assert list(check.comparison.faults()) == [] and figures["disagreement"].change < 0.001
    assert figures["verdict_disagreement"].change == 0
    assert (figures["stops"].old, figures["standstill_seconds"].old) == (1, 0.9)
    assert check_release(third / "fleet", third / "fleet").passed
    stored = json.loads((third / "comparison.json").read_text())
    cli("compare", third / "fleet", third / "fleet", "--out", tmp_path / "check")
    written = json.loads((tmp_path / "check/comparison.json").read_text())
    assert stored.keys() <= written.keys() and stored["figures"].keys() <= written["figures"].keys()
    assert stored["drives"][0].keys() <= written["drives"][0].keys()
