"""Shapes as LabelMe and COCO save them."""

import base64
import json

import numpy as np
import pytest
from messages import file_bytes
from PIL import Image

from uncert_seg_ros import InputError
from uncert_seg_ros.metrics.mask_files import find_masks
from uncert_seg_ros.metrics.mask_pairing import MaskFolder, read_aligned
from uncert_seg_ros.recordings.labels import read_label_map
from uncert_seg_ros.replay.results import read_summary

CODING = read_label_map(None, ["soil", "young crop"])
ROWS, COLUMNS = np.mgrid[:40, :60]
BOX = (ROWS >= 10) & (ROWS < 20) & (COLUMNS >= 5) & (COLUMNS < 35)
WHOLE = [0, 0, 60, 0, 60, 40, 0, 40]


def shape(kind, points, label="young crop", **more):
    return {"label": label, "points": points, "shape_type": kind, **more}


def labelme(*shapes):
    return {"shapes": shapes, "imageHeight": 40, "imageWidth": 60, "imagePath": "..\\a.jpg"}


def coco(*outlines, names=("a.jpg",)):
    return {
        "images": [
            {"id": i, "file_name": x, "height": 40, "width": 60} for i, x in enumerate(names)
        ],
        "categories": [{"id": 7, "name": "young crop"}, {"id": 0, "name": "soil"}],
        "annotations": [
            {"image_id": 0, "category_id": category, "segmentation": outline}
            for category, outline in outlines
        ],
    }


def drawn(folder, saved, coding=CODING):
    (folder / "a.json").write_text(json.dumps(saved), encoding="utf-8-sig")
    return find_masks(folder, ())[0].read(coding, lambda: (40, 60))


PATCH = base64.b64encode(file_bytes(np.ones((10, 30), np.uint8), "PNG")).decode()


@pytest.mark.parametrize(
    "box",
    [
        shape("polygon", [[5, 10], [34, 10], [34, 19], [5, 19]]),
        shape(None, [[5, 10], [34, 10], [34, 19], [5, 19]], " Young_Crop"),
        shape("rectangle", [[34, 10], [5, 19]]),
        shape("mask", [[5, 10], [34, 19]], mask=PATCH),
    ],
)
def test_labelmes_later_shape_covers_the_earlier_and_the_rest_is_void(tmp_path, box):
    soil = shape("rectangle", [[0, 0], [29, 39]], "soil")
    expected = np.where(BOX, 1, np.where(COLUMNS < 30, 0, 255))
    assert np.array_equal(drawn(tmp_path, labelme(soil, box)), expected)


def test_a_circle_goes_through_its_second_point(tmp_path):
    inside = drawn(tmp_path, labelme(shape("circle", [[30, 20], [39, 32]]))) == 1
    distance = np.hypot(ROWS - 20, COLUMNS - 30)
    assert inside[distance < 14].all() and not inside[distance > 16].any()


def test_a_class_named_background_takes_what_is_not_drawn(tmp_path):
    assert not drawn(tmp_path, labelme(), read_label_map(None, ["background", "crop"])).any()


@pytest.mark.parametrize("form", ["polygon", "runs", "packed runs"])
def test_cocos_small_region_covers_a_large_one_in_any_order(tmp_path, form):
    edges = np.flatnonzero(np.diff(BOX.T.ravel())) + 1
    outline = {"size": [40, 60], "counts": np.diff([0, *edges, BOX.size]).tolist()}
    if form == "polygon":
        outline = [[5, 10, 35, 10, 35, 20, 5, 20]]
    elif form == "packed runs":
        from pycocotools.mask import encode

        outline["counts"] = encode(np.asfortranarray(BOX, np.uint8))["counts"].decode()
    assert np.array_equal(drawn(tmp_path, coco((7, outline), (0, [WHOLE]))), BOX)


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        (labelme(shape("polygon", [[0, 0], [9, 0], [9, 9]], "weed")), "'weed' is not one of soil"),
        (labelme(shape("cuboid", [[0, 0], [9, 9]])), "'cuboid'"),
        (labelme(shape("polygon", [[0, 0], [9, 0], [9, float("nan")]])), "far outside"),
        (labelme() | {"imageWidth": 10**9}, "megapixels"),
        ({"shapes": []}, "lacks 'imageHeight'"),
        (coco((7, [])), "a box and no outline"),
        (coco((7, [[0, 0, 9, 0, 1e9, 9]])), "far outside"),
        (coco((7, {"size": [40, 60], "counts": [5, 10**8]})), "do not add up"),
        (coco((7, {"size": [40, 60], "counts": "5"})), "do not add up"),
        (coco((3, [WHOLE])), "lacks 3"),
    ],
)
def test_a_fault_is_named_with_its_file(tmp_path, saved, words):
    with pytest.raises(InputError, match=rf"a\.json.*{words}"):
        drawn(tmp_path, saved)


def test_a_label_map_gives_other_names_a_class(tmp_path):
    (tmp_path / "map.yaml").write_text("maize: young crop")
    coding = read_label_map(tmp_path / "map.yaml", ["soil", "young crop"])
    found = drawn(tmp_path, labelme(shape("rectangle", [[5, 10], [34, 19]], "maize")), coding)
    assert np.array_equal(found == 1, BOX)


@pytest.mark.parametrize("prefix", ["", "images/", "C:\\work\\images\\", "../images/"])
def test_coco_names_its_images_from_any_folder_and_drives_are_not_mixed_up(tmp_path, prefix):
    names = [f"{prefix}day1/a.jpg", f"{prefix}day2/b.jpg"]
    (tmp_path / "all.json").write_text(json.dumps(coco(names=names)))
    frames = ["day1/a.jpg", "day2/a.jpg", "day2/b.jpg"]
    masks = MaskFolder(tmp_path / "all.json", [tmp_path / "images" / x for x in frames], None)
    found = [masks.find(index, name) for index, name in enumerate(frames)]
    assert [mask and mask.image["id"] for mask in found] == [0, None, 1]


def test_a_mask_counts_before_shapes_and_other_json_is_passed_over(tmp_path):
    Image.fromarray(BOX.astype(np.uint8)).save(tmp_path / "a.png")
    for name, saved in {"a": labelme(), "b": labelme(), "all": coco(), "meta": [1]}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(saved))
    assert [mask.name for mask in find_masks(tmp_path, ())] == ["a.png", "b.json"]


def test_labelme_draws_on_the_upright_photo(tmp_path):
    (exif := Image.Exif())[0x0112] = 3
    Image.fromarray(BOX.astype(np.uint8)).save(tmp_path / "a.jpg", exif=exif)
    drawn(tmp_path, labelme(shape("rectangle", [[5, 10], [34, 19]])))
    (mask,) = find_masks(tmp_path, [tmp_path / "a.jpg"])
    assert np.array_equal(read_aligned(mask, CODING, tmp_path / "a.jpg", "unset") == 1, BOX)


def test_labelmes_files_give_the_figures_of_their_masks(cli, tmp_path, data):
    case = data.parent / "cases/labelme_polygons"
    for labels in ("images", "clean"):
        cli("replay", case / "images", "--labels", case / labels, "--out", tmp_path / labels)
    shapes, masks = (read_summary(tmp_path / name)["figures"] for name in ("images", "clean"))
    assert shapes["labelled_frames"] == 3
    assert shapes["accuracy"] == pytest.approx(masks["accuracy"], abs=0.003)
