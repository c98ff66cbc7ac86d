import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from uncert_seg_ros.__main__ import main
from uncert_seg_ros.replay import sinks
from uncert_seg_ros.replay.results import read_summary
from uncert_seg_ros.support.files import DRAFT_PREFIX, remove_drafts
from uncert_seg_ros.support.ownership import owned_file, owned_folder


@pytest.fixture
def frames(folder_of, clear):
    return folder_of(clear[:2])


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.mark.parametrize("name", ["labels/000001.png", "labels/mine.png", "notes.txt"])
def test_replay_keeps_what_the_user_changed_or_added(cli, frames, out, name):
    for _ in range(2):
        cli("replay", frames, "--out", out, "--masks")
    (out / name).write_text("mine")
    assert name in cli("replay", frames, "--out", out, "--masks", status=2)
    assert (out / name).read_text() == "mine"
    cli("replay", frames, "--out", out, "--masks", "--overwrite")
    assert ((out / name).read_bytes() == b"mine") == ("000001" not in name)


def test_overwrite_works_inside_the_folder_and_leaves_the_users_files_in_place(
    cli, frames, out, monkeypatch
):
    cli("replay", frames, "--out", out, "--masks")
    monkeypatch.chdir(out)
    folder = out.stat()
    with open("labels/robot.log", "w", buffering=1) as log:
        print("before", file=log)
        cli("replay", frames, "--out", ".", "--overwrite")
        print("after", file=log)
    assert os.path.samestat(folder, out.stat())  # which a shell or a mount may hold
    assert (out / "labels/robot.log").read_text() == "before\nafter\n"
    assert os.listdir("labels") == ["robot.log"] and not (out / "uncertainty_mask").exists()
    assert not list(out.parent.glob(".*")) + list(out.glob(".partial*"))


@pytest.mark.parametrize("obstacle", ["link", "file", "folder"])
def test_overwrite_never_follows_a_link_or_removes_what_is_in_the_way(cli, frames, out, obstacle):
    (theirs := out.parent / "theirs").mkdir()
    (theirs / "000000.png").write_text("mine")
    cli("replay", frames, "--out", out)
    if obstacle == "link":
        (out / "labels").symlink_to(theirs)
    elif obstacle == "file":
        (out / "labels").write_text("mine")
    else:
        shutil.copytree(theirs, out / "labels/000001.png")
    before = {path: path.is_file() and path.read_bytes() for path in out.parent.rglob("*")}
    assert "in the way" in cli("replay", frames, "--out", out, "--masks", "--overwrite", status=2)
    assert {path: path.is_file() and path.read_bytes() for path in out.parent.rglob("*")} == before


def write_result(out, text):
    with owned_folder(out, "replay", False, last="summary") as draft:
        for name in ("a", "summary", "z"):
            (draft / name).write_text(text)


@pytest.mark.parametrize("moves", range(3))
@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_a_result_is_whole_or_has_no_summary_and_the_next_run_mends_it(
    out, monkeypatch, error, moves
):
    def move(*paths, left=iter(range(moves, -9, -1)), real=shutil.move):  # noqa: B008
        if not next(left):
            raise error
        real(*paths)

    write_result(out, "old")
    monkeypatch.setattr(shutil, "move", move)
    with pytest.raises(error):
        write_result(out, "new")
    found = {path.name: path.read_text() for path in out.glob("[!.]*")}
    whole = dict.fromkeys(("a", "z", "summary"), "new")
    assert found == (whole if error is KeyboardInterrupt else dict(list(whole.items())[:moves]))
    write_result(out, "again")


def test_a_disk_that_fills_at_the_very_end_leaves_the_earlier_result(out, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space")

    write_result(out, "old")
    with pytest.raises(OSError, match="No space"), owned_folder(out, "replay", False) as draft:
        (draft / "summary").write_text("new")
        monkeypatch.setattr(Path, "write_text", fail)
    assert [path.read_text() for path in out.glob("[!.]*")] == ["old"] * 3


def test_only_the_drafts_of_dead_writers_are_removed(out):
    for name in (f"{DRAFT_PREFIX}dead", ".partial-download"):
        (out / name).mkdir(parents=True)
    with owned_file(out / "site.onnx", "calibrate", False) as draft:
        draft.write_text("model")
        remove_drafts(out)
    assert [path.name for path in out.glob(".partial*")] == [".partial-download"]
    assert (out / "site.onnx").read_text() == "model"


def test_a_fleet_keeps_the_users_own_index(cli, frames, folder_of, clear, out):
    out.mkdir()
    (out / "index.html").write_text("mine")
    other = folder_of(clear[:1], "other")
    assert "index.html" in cli("replay", frames, other, "--out", out, status=2)
    assert [path.read_text() for path in out.iterdir()] == ["mine"]


def test_add_without_a_model_keeps_the_sites_calibration(cli, tmp_path, folder_of, clear):
    drive, site = folder_of(clear[:12]), tmp_path / "site.onnx"
    cli("calibrate", drive, "--out", site)
    before = site.read_bytes()
    assert "--model" in cli("calibrate", drive, "--add", "--out", site, status=2)
    copy = shutil.copy(site, tmp_path / "copy.onnx")
    assert "--overwrite" in cli("calibrate", drive, "--out", copy, status=2)
    assert site.read_bytes() == copy.read_bytes() == before


def test_a_second_harvest_keeps_the_first(cli, frames, out):
    cli("harvest", frames, "--out", out)
    assert "--overwrite" in cli("harvest", frames, "--out", out, status=2)


@pytest.mark.parametrize("command", ["replay", "harvest", "calibrate"])
def test_a_second_writer_is_refused(cli, frames, tmp_path, command):
    out = tmp_path / "out.onnx"
    with (owned_file if command == "calibrate" else owned_folder)(out, command, False) as draft:
        draft.touch()
        assert "another command is writing" in cli(command, frames, "--out", out, status=2)


def test_replay_does_not_read_its_own_masks_as_frames(cli, frames):
    for _ in range(2):
        cli("replay", frames, "--out", frames / "out", "--masks")
    assert read_summary(frames / "out")["figures"]["frames"] == 2


@pytest.mark.parametrize(
    ("error", "words"),
    [(OSError(errno.ENOSPC, "No space"), "disk is full"), (MemoryError(), "memory has run out")],
)
def test_running_out_of_room_has_one_line_and_its_own_status(
    cli, frames, out, monkeypatch, capsys, error, words
):
    def fail(*_):
        raise error

    cli("replay", frames, "--out", out)
    before = sorted(out.parent.rglob("*"))
    monkeypatch.setattr(sinks, "write_png", fail)
    assert main(["replay", str(frames), "--out", str(out), "--masks", "--backend", "cpu"]) == 3
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line and sorted(out.parent.rglob("*")) == before


def test_sigterm_leaves_nothing_behind(frames, tmp_path):
    for index in range(2, 3000):
        os.link(frames / "frame0.png", frames / f"frame{index}.png")
    command = [sys.executable, "-m", "uncert_seg_ros", "replay", frames, "--out", tmp_path / "out"]
    with subprocess.Popen(command) as process:
        while not any(tmp_path.glob("out/.partial-*/result/frames.csv")):
            assert process.poll() is None
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert list(tmp_path.iterdir()) == [frames]
