"""A run's folder, when the user or an upgrade has changed something since it began."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny
from PIL import Image

from training import train as command
from training.engine.checkpoints import load_checkpoint
from training.recipes import reading
from uncert_seg_ros.support.files import shipped

BRIEF = tiny.overrides("supervised", 2)
OWN_FOLDERS = [
    *BRIEF,
    "classes=[floor, wall]",
    "data={source: [{name: folder, images: images, masks: masks}], held_out: []}",
]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_users_own_recipe_in_the_runs_folder_is_kept():
    mine, text = Path("run/recipe.yaml"), "format_version: 1\nbase: rendered  # my note\n"
    mine.parent.mkdir()
    mine.write_text(text)
    for more in ([], ["description=again"]):
        assert command.main([str(mine), *BRIEF, *more, "--out", "run"]) == 0
        assert mine.read_text() == text
    assert reading.load_recipe("run/resolved_recipe.yaml") == load_checkpoint(Path("run")).recipe


def test_the_saved_recipe_follows_the_run_until_it_is_edited():
    saved = Path("run/recipe.yaml")
    for description in ("first", "second"):
        assert command.main(["rendered", *BRIEF, f"description={description}", "--out=run"]) == 0
        assert reading.load_recipe(saved).description == description
    saved.write_text(edited := saved.read_text().replace("second", "third  # my note"))
    assert command.main([str(saved), "--out=run"]) == 0
    assert saved.read_text() == edited


def write_mask(index, floor_from):
    Image.fromarray(np.uint8(np.mgrid[:80, :96][0] < floor_from)).save(f"masks/{index}.png")


@pytest.mark.parametrize("removed", ["final.ckpt", "stage_only.ckpt"])
def test_a_changed_mask_is_noticed_and_a_copied_one_is_not(capsys, removed):
    for folder in ("images", "masks"):
        Path(folder).mkdir()
    for index in range(3):
        Image.new("RGB", (96, 80), (80 * index, 90, 0)).save(f"images/{index}.png")
        write_mask(index, 40)
    arguments = ["rendered", *OWN_FOLDERS, "--out=run"]
    assert command.main(arguments) == 0
    write_mask(1, 40)
    assert command.main(arguments) == 0
    Path("run", removed).unlink()
    write_mask(1, 41)
    assert command.main(arguments) == 2
    assert "masks have changed" in capsys.readouterr().err


def test_a_run_keeps_its_recipe_when_the_shipped_one_changes(tmp_path, monkeypatch, caplog):
    shutil.copytree(shipped("config"), "installed/config")
    monkeypatch.setattr(reading, "shipped", lambda name: tmp_path / "installed" / name)
    Path("mine.yaml").write_text("base: rendered")
    arguments = ["mine.yaml", *BRIEF, "--out=run"]
    assert command.main([*arguments, "seed=1"]) == 0
    Path("run/final.ckpt").unlink()
    assert command.main(arguments) == 2  # the user's own change is still refused
    assert "has changed" not in caplog.text

    recipe = Path("installed/config/training/rendered.yaml")
    recipe.write_text(recipe.read_text().replace("width: 32", "width: 16"))
    assert command.main(arguments) == 2
    assert command.main([*arguments, "seed=1"]) == 0
    assert load_checkpoint(Path("run")).recipe.network.width == 32
    assert "'rendered' has changed since the run" in caplog.text
