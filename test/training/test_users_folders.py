import json
import shutil

import numpy as np
import pytest
import tiny
from PIL import Image

from training.data.catalogue import open_set
from training.recipes.data_schema import SetSpec
from uncert_seg_ros import InputError


def labels_of(images, masks, classes="street", **options):
    recipe = tiny.recipe("supervised", f"classes={classes}")
    found = open_set(SetSpec(name="folder", images=images, masks=masks, **options), recipe)
    return [found.to_classes(recipe.class_names)[sample.labels()] for sample in found.samples]


def test_it_trains_on_the_masks_that_harvest_wrote(cli, tmp_path, folder_of, clear, segmenter):
    out = tmp_path / "set"
    cli("harvest", folder_of(clear[:1]), "--masks", "--out", out)
    shutil.unpack_archive(archive := out / "cvat_masks.zip", tmp_path / "unpacked")
    shutil.copytree(tmp_path / "unpacked/SegmentationClass", out / "masks")
    expected, names = segmenter(clear[0]).labels, segmenter.model.info.class_names
    for masks in (archive, out / "masks"):
        assert np.array_equal(labels_of(out / "images", masks), [expected])
    with pytest.raises(InputError, match=r"\(70, 130, 180\) sky"):
        labels_of(out / "images", archive, "[track, rest]")
    rename = dict.fromkeys(names, "rest") | {"road": "track"}
    found = labels_of(out / "images", archive, "[track, rest]", rename=rename)
    assert np.array_equal(found, [expected != names.index("road")])


def test_unknown_ids_mark_unknown_things_and_a_class_that_is_not_trusted_is_void(folder_of):
    images = folder_of([np.zeros((1, 4, 3), np.uint8)])
    masks = folder_of([np.array([[0, 3, 77, 255]], np.uint8)], "masks")
    assert labels_of(images, masks, unknown_ids=[77])[0].tolist() == [[0, 3, 254, 255]]
    (found,) = labels_of(images, masks, unknown_ids=[77], trusted=["road"])
    assert found.tolist() == [[255, 3, 254, 255]]
    with pytest.raises(InputError, match="both unknown_ids and void_ids"):
        labels_of(images, masks, unknown_ids=[77], void_ids=[77])


def test_black_is_void_among_colours_and_an_id_among_ids(folder_of):
    images, black, road = folder_of([np.zeros((1, 2, 3), np.uint8)] * 2), (0, 0, 0), (128, 64, 128)
    colours = folder_of(np.array([[[black, black]], [[black, road]]], np.uint8), "colours")
    assert np.array_equal(labels_of(images, colours), [[[255, 255]], [[255, 3]]])
    greys = folder_of(np.array([[[black, black]], [[black, (3, 3, 3)]]], np.uint8), "greys")
    assert np.array_equal(labels_of(images, greys), [[[0, 0]], [[0, 3]]])
    palette = Image.fromarray(np.array([[0, 1]], np.uint8))
    palette.putpalette([*black, *road])
    for file in greys.iterdir():
        palette.save(file)
    assert np.array_equal(labels_of(images, greys, "[other, road]"), [[[0, 1]]] * 2)


def test_it_trains_on_polygons_beside_the_pictures(folder_of):
    images = folder_of([np.zeros((2, 4, 3), np.uint8)])
    car = {"label": "car", "points": [[0, 0], [1, 1]], "shape_type": "rectangle"}
    saved = {"shapes": [car], "imageHeight": 2, "imageWidth": 4}
    (images / "frame0.json").write_text(json.dumps(saved))
    assert (
        labels_of(images, images, rename={"car": "vehicle"})[0].tolist() == [[8, 8, 255, 255]] * 2
    )
