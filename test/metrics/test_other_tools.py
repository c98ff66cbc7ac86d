"""Labels as VOC, YOLO and Supervisely save them."""

import base64
import json
import zlib

import numpy as np
import pytest
from messages import file_bytes
from PIL import Image

from uncert_seg_ros import InputError
from uncert_seg_ros.metrics.mask_files import coding_for, find_masks
from uncert_seg_ros.recordings.labels import read_label_map
from uncert_seg_ros.replay.results import read_summary

CODING = read_label_map(None, ["soil", "crop"])


def read(folder, notes=None):
    masks = find_masks(folder, ())
    coding = coding_for(folder, masks, CODING, ([] if notes is None else notes).append)
    return masks[0].read(coding, lambda: (10, 20))


@pytest.mark.parametrize(
    ("case", "images", "labels", "accuracy"),
    [
        ("voc_background_first", "images", "input", 0.961),
        ("yolo_polygons", "input/images", "input/labels", 0.988),
        ("yolo_polygons", "input/images", "input", 0.988),
        ("supervisely", "input/street/img", "input/street/ann", 0.988),
        ("supervisely", "input/street/img", "input", 0.988),
    ],
)
def test_each_gives_the_accuracy_of_its_masks(cli, data, tmp_path, case, images, labels, accuracy):
    folder, out = data.parent / "cases" / f"labels_{case}", tmp_path / "out"
    text = cli("replay", folder / images, "--labels", folder / labels, "--out", out)
    assert read_summary(out)["figures"]["accuracy"] == pytest.approx(accuracy, abs=0.005)
    assert ("labelmap.txt" in text) == ("voc" in case) and "no frame" not in text


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize(
    ("names", "expected"),
    [(["background", "crop", "soil"], [255, 1, 0, 255]), (["soil", "crop"], [0, 1, 255, 255])],
)
def test_grey_ids_are_the_lines_of_a_labelmap(tmp_path, mode, names, expected):
    Image.fromarray(np.array([[0, 1, 2, 255]], np.uint8)).convert(mode).save(tmp_path / "a.png")
    lines = [f"{name}:{64 * line},0,0::\r\n" for line, name in enumerate(names)]
    lines[1] = f"{names[1]}\n"  # a line counts without a colour too
    (tmp_path / "labelmap.txt").write_text("".join(["# label:color_rgb\r\n", *lines]))
    assert read(tmp_path, notes := []).tolist() == [expected]
    assert len(notes) == (names[0] == "background")


@pytest.mark.parametrize(
    "names",
    [
        {"data.yaml": "names: [crop, soil]"},
        {"dataset.yml": "names: {1: soil, 0: Crop}"},
        {"classes.txt": "\ufeffcrop\r\nsoil\r\n"},
    ],
)
def test_in_yolo_a_smaller_polygon_covers_a_larger(tmp_path, names):
    (folder := tmp_path / "labels/train").mkdir(parents=True)
    (folder / "a.txt").write_text("\ufeff0 0 0 .25 0 2.5e-1 .5 0 .5\r\n\r\n1 0 0 1 0 1 .8 0 .8\r\n")
    (folder / "README.txt").write_text("2 sets were labelled")
    with pytest.raises(InputError, match=r"a.txt: no data\.yaml"):
        read(folder)
    for name, text in names.items():
        (tmp_path / name).write_text(text)
    assert read(folder)[[2, 2, 9], [2, 12, 12]].tolist() == [1, 0, 255]
    for line, words in (
        ("0 .5 .5 .2 .2", "is a box"),
        ("7 0 0 1 0 1 1", "class 7"),
        ("0 0 0 1 0 1 1 x", "as YOLO saves"),
    ):
        (folder / "a.txt").write_text(line)
        with pytest.raises(InputError, match=words):
            read(folder)


def test_supervisely_has_holes_rectangles_and_bitmaps(tmp_path):
    patch = zlib.compress(file_bytes(np.array([[255, 0]], np.uint8), "PNG"))
    ring = {
        "exterior": [[0, 0], [9, 0], [9, 9], [0, 9]],
        "interior": [[[3, 3], [6, 3], [6, 6], [3, 6]]],
    }
    things = [
        {
            "geometryType": "rectangle",
            "classTitle": "soil",
            "points": {"exterior": [[0, 0], [14, 9]]},
        },
        {"geometryType": "polygon", "classTitle": "crop", "points": ring},
        {
            "geometryType": "bitmap",
            "classTitle": "crop",
            "bitmap": {"origin": [17, 4], "data": base64.b64encode(patch).decode()},
        },
    ]
    saved = {"size": {"height": 10, "width": 20}, "objects": things}
    (tmp_path / "a.jpg.json").write_text(json.dumps(saved))
    assert read(tmp_path)[4, [1, 4, 12, 17, 18]].tolist() == [1, 0, 0, 1, 255]
