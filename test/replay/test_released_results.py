"""What both releases stored still opens, and gives the same verdicts."""

import csv
import shutil
import subprocess
from pathlib import Path

import pytest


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
    assert "in_odd_share" in cli("compare", released / "replay", tmp_path / "out")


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
    assert "in_odd_share" in cli("compare", second / "replay", out)
