import csv
import json
import shutil
import zipfile

import numpy as np
import pytest
from messages import stamped, write_bag
from PIL import Image
from scripted import frames, write_result

from uncert_seg_ros.commands.harvest import harvest
from uncert_seg_ros.perception.image_files import find_images, read_rgb
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.recordings.stretch import Stretch
from uncert_seg_ros.replay.results import read_summary


def test_it_picks_the_doubtful_frames_without_near_copies(cli, tmp_path, folder_of, clear, foggy):
    source, out = folder_of(clear[:10] + foggy[:1] * 5 + clear[10:12] + foggy[:1]), tmp_path / "out"
    cli("harvest", source, "--out", out, "--count", 4, "--masks")
    rows = csv.DictReader((out / "harvest.csv").read_text().splitlines())
    picked = [int(row["frame"]) for row in rows]
    assert len(picked) == 4
    assert sum(index in (10, 11, 12, 13, 14, 17) for index in picked) == 1
    with zipfile.ZipFile(out / "cvat_masks.zip") as archive:
        names = archive.read("ImageSets/Segmentation/default.txt").decode().split()
        assert find_images(out) == [out / "images" / f"{name}.png" for name in names]
        assert "road:128,64,128::" in archive.read("labelmap.txt").decode()
        mask = read_rgb(archive.read(f"SegmentationClass/{names[0]}.png"))
    assert mask[-5, 320].tolist() == [128, 64, 128]


def test_replay_reads_its_masks_packed_unpacked_or_alone(cli, tmp_path, clear, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, pictures in (("day 1", clear[:1]), ("day 2", clear[9:10]), ("day 3", clear[:1])):
        write_bag(tmp_path / name, stamped(pictures))
    cli("harvest", "day 1", "day 2", "--masks", "--out", "set")
    shutil.unpack_archive("set/cvat_masks.zip", "unpacked")
    shutil.copytree("unpacked/SegmentationClass", "unpacked/SegmentationObject")
    shutil.copytree("unpacked/SegmentationClass", "alone")
    first, second = find_images(tmp_path / "alone")
    erased = np.array(read_rgb(first))
    erased[:100] = 0
    Image.fromarray(erased).save(first)
    Image.fromarray(read_rgb(second)).quantize().save(second)  # as an optimiser leaves it
    for source, labels, count in (
        ("set/images", "set/cvat_masks.zip", 2),
        ("set/images", "unpacked", 2),
        ("set/images", "alone", 2),
        ("set/images/1_day_2", "unpacked/SegmentationClass", 1),
        ("day 2", "alone", 1),
    ):
        cli("replay", source, "--labels", labels, "--out", "out")
        figures = read_summary(tmp_path / "out")["figures"]
        assert (figures["labelled_frames"], figures["accuracy"]) == (count, pytest.approx(1))
    text = cli("replay", "day 2", "day 3", "--labels", "set/cvat_masks.zip", "--out", "fleet")
    assert text.count("accuracy 1,") == text.count("drive has no labels") == 1
    flat = "alone/0_day_1"
    assert "folder of its name" in cli(
        "replay", "day 1", "day 2", "--labels", flat, "--out", "x", status=2
    )
    shutil.copytree("day 1", "robot 2/day 1")
    twins = "day 1", "robot 2/day 1", "--labels", "alone", "--out", "x"
    assert "several drives" in cli("replay", *twins, status=2)
    shutil.rmtree("alone/1_day_2")
    assert "of another drive" in cli("replay", "day 3", "--labels", "alone", "--out", "x")


def test_it_picks_the_frames_of_needless_stops(cli, tmp_path, folder_of, clear):
    source, out = folder_of(clear[:20], "drive"), tmp_path / "out"
    for name, driven in (("moved", "22222222222222100000"), ("parked", "0" * 20), ("blind", "")):
        write_result(tmp_path / name, frames("..uuu..........ppp..", limit=2.0, driven=driven))
    for name, words in (("parked", "no needless stop"), ("blind", "with odometry")):
        assert words in cli(
            "harvest", source, "--needless-stops", tmp_path / name, "--out", out, status=2
        )
    stops = "--needless-stops", tmp_path / "moved", "--out", out
    assert "is not the result of" in cli("harvest", folder_of(clear[:1]), *stops, status=2)
    cli("harvest", source, *stops)
    assert [int(path.stem) for path in find_images(out)] == [2, 3, 4]


@pytest.mark.parametrize("kind", ["images", "bag"])
def test_shapes_drawn_on_a_harvest_label_the_original_drive(cli, tmp_path, folder_of, clear, kind):
    pictures, out = clear[:12:3], tmp_path / "set"
    source = (
        folder_of(pictures) if kind == "images" else write_bag(tmp_path / "bag", stamped(pictures))
    )
    assert (
        harvest([source], out, ReplayOptions({"threads": 1}), 9, True, Stretch(), among=[{1, 2}])
        == 2
    )
    sky = {"label": "sky", "shape_type": "rectangle", "points": [[310, 0], [330, 9]]}
    drawn = {"shapes": [sky], "imageHeight": clear[0].shape[0], "imageWidth": clear[0].shape[1]}
    find_images(out)[1].with_suffix(".json").write_text(json.dumps(drawn))
    cli("replay", source, "--labels", out / "images", "--out", tmp_path / "out")
    rows = csv.DictReader((tmp_path / "out/frames.csv").read_text().splitlines())
    assert [row["frame"] for row in rows if row["accuracy"]] == ["2"]
