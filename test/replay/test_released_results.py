"""What the first release stored still opens, and gives the same verdicts."""

import csv
import os
import shutil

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


def test_its_result_is_replaced_only_while_untouched(cli, tmp_path, released):
    frame = released / "drive/000.png"
    untouched, edited = (
        shutil.copytree(released / "replay", tmp_path / name, copy_function=shutil.copyfile)
        for name in "ab"
    )
    for folder in (untouched, edited):
        folder.chmod(0o755)
    cli("replay", frame, "--out", untouched)
    os.utime(
        edited / "frames.csv", (later := (edited / "summary.json").stat().st_mtime + 60, later)
    )
    assert "frames.csv" in cli("replay", frame, "--out", edited, status=2)
