import struct
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from messages import camera_info, depth_image

from uncert_seg_ros import InputError
from uncert_seg_ros.geometry.depth import Depth, in_metres, stored_depth
from uncert_seg_ros.geometry.lens import Lens, rays, same_pixels

SIZE = 360, 640
PIXELS = np.mgrid[:640:8, :360:8].T


def info_of(focal=396.0, *more):
    roi = SimpleNamespace(x_offset=0, y_offset=0, height=0, width=0)
    return SimpleNamespace(roi=roi, **camera_info(SIZE, focal, *more))


@pytest.mark.parametrize(
    ("model", "focal", "coefficients", "kept"),
    [
        ("plumb_bob", 396, [-0.25, 0.08, 0.001, -0.002, 0], (1, 1)),
        ("rational_polynomial", 396, [0.3, 0.02, 0, 0, 0, 0.5, 0.05, 0], (1, 1)),
        ("equidistant", 396, [0.05, -0.01, 0, 0], (1, 1)),
        ("equidistant", 190, [-0.004, 0.04, -0.03, 0.005], (0.75, 0.85)),  # sees behind itself
        ("plumb_bob", 396, [-0.3, 0, 0, 0, 0], (0.75, 0.85)),  # folds back inside the picture
        ("plumb_bob", 300, [-0.45, 0.06, 0, 0, 0], (0.44, 0.46)),  # and rises again
    ],
)
def test_a_ray_projects_back_onto_its_pixel_or_is_dropped(model, focal, coefficients, kept):
    info = info_of(focal, coefficients, model)
    x, y = rays(Lens.of(info, False), SIZE, (8, 8))
    is_kept = np.isfinite(x)
    assert kept[0] <= is_kept.mean() <= kept[1]
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    xyz = np.dstack([x[is_kept], y[is_kept], np.ones(is_kept.sum())]).astype(float)
    pixels = project(xyz, np.zeros(3), np.zeros(3), info.k.reshape(3, 3), info.d)[0].reshape(-1, 2)
    errors = np.linalg.norm(pixels - PIXELS[is_kept], axis=1)
    assert errors.max() < (0.05 if is_kept.all() else 0.5)
    assert (np.diff(x[22][is_kept[22]]) > 0).all()


@pytest.mark.parametrize(
    ("sent", "clean"),
    [
        (([-0.02, 0.03, 0, 0, 0.1, 0, 0, 0], "plumb_bob"), ([-0.02, 0.03, 0, 0, 0.1], "plumb_bob")),
        (([0.3, 0, 0, 0, 0, 0.5], "plumb_bob"), ([0.3, 0, 0, 0, 0, 0.5], "rational_polynomial")),
        (([0.1, 0.04, 0, 0.1, 0], "equidistant"), ([0.1, 0.04, 0, 0.1], "equidistant")),
        (([], "fisheye"), ([0, 0, 0, 0], "equidistant")),
        (([0] * 5, ""), ([], "plumb_bob")),
    ],
)
def test_coefficients_as_drivers_send_them(sent, clean):
    found, wanted = (rays(Lens.of(info_of(396, *x), False), SIZE, (8, 8)) for x in (sent, clean))
    assert np.array_equal(found, wanted)


def test_a_fifth_fisheye_coefficient_is_not_dropped_unless_it_is_zero():
    with pytest.raises(InputError, match="5 coefficients"):
        Lens.of(info_of(396, [0.1, 0, 0, 0, 0.1], "equidistant"), False)


def test_each_pixel_of_a_distorted_image_gets_the_depth_on_its_own_ray():
    info = info_of(396, [-0.25, 0.08, 0, 0, 0])
    slope = (np.arange(640) - 319.5) / 396
    wall = np.tile(4 / (1 - 0.5 * slope), (360, 1))  # the plane z = 4 + x / 2
    depth = Depth.of(depth_image(wall), info)
    places, scale = same_pixels(Lens.of(info, False), (90, 160), (1, 2), depth.lens, SIZE)
    z = depth.metres.take(places) * scale
    x, _ = rays(Lens.of(info, False), (90, 160), (1, 2))
    assert np.nanmax(np.abs(z - (4 + x * z / 2))) < 0.01
    assert np.isnan(z[np.abs(x) > 0.81]).all() and np.isfinite(z[45, 10:70]).all()


def compressed(stored, kind, config=bytes(12), ending=".png"):
    return SimpleNamespace(format=kind, data=config + cv2.imencode(ending, stored)[1].tobytes())


def test_compressed_depth_in_millimetres_and_as_inverse_metres():
    metres = np.array([[0.5, 2, 9.5, np.nan]])
    scale, offset = 100 * 101, 1 - 100 * 101 / 10  # the transport's defaults
    whole, inverse = (
        np.nan_to_num(x).astype("u2") for x in (1e3 * metres, scale / metres + offset)
    )
    for message in (
        compressed(whole, "16UC1; compressedDepth png"),
        compressed(whole, "16UC1; png compressed", b""),
        compressed(inverse, "32FC1; compressedDepth", struct.pack("<iff", 0, scale, offset)),
    ):
        assert in_metres(stored_depth(message)) == pytest.approx(metres, abs=0.01, nan_ok=True)
    for message in (
        SimpleNamespace(format="16UC1; compressedDepth rvl", data=bytes(40)),
        compressed(whole.astype("u1"), "mono8; png compressed", b""),
    ):
        with pytest.raises(InputError, match="compressedDepth"):
            stored_depth(message)


def test_a_crop_is_no_misfit_but_the_numbers_of_another_size_are():
    info = info_of()
    info.k[5], info.roi.x_offset, info.roi.width = 20, 300, 340
    assert not Lens.of(info, False).doubt
    info.k[:6] *= 1.5
    assert "(479.25, 30), is far from the middle" in Lens.of(info, False).doubt
