"""Masks as labelling tools and optimisers save them, and which frame each belongs to."""

import cv2
import numpy as np
import pytest
from PIL import Image

from uncert_seg_ros import InputError
from uncert_seg_ros.metrics.mask_pairing import MaskFolder, aligned
from uncert_seg_ros.perception.classes import STREET_CLASSES
from uncert_seg_ros.recordings.labels import read_label_map

CODING = read_label_map(None, list(STREET_CLASSES))
IDS = np.array([[0, 1, 3, 8], [10, 3, 0, 255]], np.uint8)
BINARY = np.array([[0, 255, 0, 0]] * 2, np.uint8)


def indexed(ids, greys):
    image = Image.fromarray(np.array([[greys.index(x) for x in row] for row in ids], np.uint8))
    image.putpalette([grey for grey in greys for _ in "rgb"])
    return image


def transparent_void():
    return Image.fromarray(np.dstack([*[IDS * (IDS < 255)] * 3, np.uint8(255) * (IDS < 255)]))


@pytest.mark.parametrize(
    ("image", "options", "expected"),
    [
        (Image.fromarray(IDS).convert("RGB"), {}, IDS),
        (indexed(IDS, [0, 1, 3, 8, 10, 255]), {"bits": 4}, IDS),
        (indexed(IDS, [255, 8, 0, 10, 1, 3]), {}, IDS),
        (indexed(BINARY, [0, 255]), {"bits": 1}, BINARY),
        (Image.fromarray(BINARY).convert("1"), {}, BINARY),
        (transparent_void(), {}, IDS),
    ],
    ids=["rgb", "optipng", "shuffled palette", "1-bit palette", "1-bit grey", "transparent"],
)
def test_every_form_gives_the_same_ids(tmp_path, image, options, expected):
    image.save(tmp_path / "mask.png", **options)
    assert np.array_equal(CODING.read(tmp_path / "mask.png"), expected)


def test_ids_in_three_sixteen_bit_channels(tmp_path):
    cv2.imwrite(str(tmp_path / "mask.png"), np.dstack([IDS] * 3).astype(np.uint16))
    assert np.array_equal(CODING.read(tmp_path / "mask.png"), IDS)


def paired(folder, masks, frames, first=None):
    for name in masks:
        (folder / name).touch()
    masks = MaskFolder(folder, [folder / name for name in frames if name], first)
    found = [masks.find(index, name) for index, name in enumerate(frames)]
    return [path and path.name for path in found], masks.leftovers("--first-mask")


def test_roboflows_masks_lie_beside_the_photos(tmp_path):
    files = ["a.jpg", "a_mask.png", "b.jpg", "b_mask.png"]
    assert paired(tmp_path, files, files[::2]) == (files[1::2], [])


def test_cvat_numbers_a_videos_masks_and_what_is_left_over_is_reported(tmp_path):
    masks = [f"frame_{number:06}.png" for number in (0, 3, 9)]
    found, notes = paired(tmp_path, masks, [""] * 4)
    assert found == [masks[0], None, None, masks[1]]
    assert [note.partition(",")[0] for note in notes] == [
        "1 masks match no frame",
        "2 frames have no mask",
    ]


@pytest.mark.parametrize("frames", [[""] * 3, ["0000.png", "0001.png", "0002.png"]])
def test_masks_numbered_from_one_need_to_be_told(tmp_path, frames):
    masks, frames = ["0001.png", "0002.png", "0003.png"], [f and f[:-3] + "jpg" for f in frames]
    with pytest.raises(InputError, match=r"0003\.png, has no frame.*--first-mask"):
        paired(tmp_path, masks, frames)
    assert paired(tmp_path, masks, frames, first=1) == (masks, [])


def test_a_mask_follows_its_photos_exif_turn_however_it_was_drawn(tmp_path):
    photo, mask, exif = tmp_path / "a.jpg", tmp_path / "a.png", Image.Exif()
    Image.fromarray(IDS).save(mask)
    exif[0x0112] = 6
    Image.fromarray(np.rot90(IDS)).save(photo, exif=exif)
    for drawn in (IDS, np.rot90(IDS)):
        assert np.array_equal(aligned(drawn, mask, photo, "unset"), IDS)
    exif[0x0112] = 3
    Image.fromarray(IDS).save(photo, exif=exif)
    with pytest.raises(InputError, match="masks_drawn_on"):
        aligned(IDS, mask, photo, "unset")
    assert np.array_equal(aligned(np.rot90(IDS, 2), mask, photo, "stored"), IDS)
