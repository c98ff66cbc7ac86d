from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from messages import camera_info, depth_image, stamped, write_bag

from uncert_seg_ros import InputError, Prediction
from uncert_seg_ros.geometry.clouds import POINT, Clouds
from uncert_seg_ros.geometry.settings import CloudSettings
from uncert_seg_ros.perception.classes import STREET_CLASSES
from uncert_seg_ros.recordings.bag_writer import message
from uncert_seg_ros.recordings.bags import Bag
from uncert_seg_ros.synthetic.street_renderer import CAMERA_HEIGHT, render_street

SIZE, FOCAL, ROAD = (360, 640), 396.0, 3
STREET = render_street(3, 20)
WHOLE = {"x_offset": 0, "y_offset": 0, "height": 0, "width": 0, "do_rectify": False}


def lens(size=SIZE, focal=FOCAL, *more):
    return SimpleNamespace(roi=SimpleNamespace(**WHOLE), **camera_info(size, focal, *more))


@pytest.fixture
def clouds(segmenter):
    def of(labels, depth=None, info=None, score=1.0, in_odd=True, **settings):
        scores = np.broadcast_to(np.float32(score), labels.shape)
        found = Prediction(None, labels, scores, None, segmenter.model.info, labels.shape)
        build = Clouds(CloudSettings(**settings), list(STREET_CLASSES), None)
        return build(found, info or lens(), depth, in_odd)

    return of


@pytest.mark.parametrize(("encoding", "every"), [("32FC1", 1), ("16UC1", 1), ("32FC1", 5)])
def test_the_rendered_road_lies_flat_at_the_cameras_height(clouds, encoding, every):
    depth = np.where(STREET.depth < 60, STREET.depth, 0)[every // 2 :: every, every // 2 :: every]
    found = clouds(STREET.labels, depth_image(depth, encoding))
    road = found["points"][found["points"]["label"] == ROAD]
    assert len(road) > 300 and np.abs(road["y"] - CAMERA_HEIGHT).max() < 0.02
    assert len(road) + len(found["obstacle_points"]) == len(found["points"])
    assert np.array_equal(found["drivable_points"], road)


def test_uncertain_road_is_an_obstacle_and_invalid_depth_no_point(clouds):
    depth, score = np.full(SIZE, 5.0), np.ones(SIZE)
    depth[0, :5], score[100:110, :10] = [np.nan, np.inf, -1, 0, 21], -1
    found = clouds(np.full(SIZE, ROAD, np.uint8), depth_image(depth), score=score, point_stride=1)
    assert len(found["points"]) == depth.size - 5
    assert found["obstacle_points"]["label"].tolist() == [254] * 100
    assert found["obstacle_points"]["confidence"].max() < 128


@pytest.mark.parametrize("rectified", [False, True])
def test_depth_is_in_the_rectified_camera_and_labels_in_the_images_own(clouds, rectified):
    info = lens(SIZE, FOCAL, [-0.25, 0.08, 0.001, -0.002, 0])
    info.p[[0, 5]], info.r = 330, cv2.Rodrigues(np.array([0.01, 0.03, 0]))[0].ravel()
    labels = np.random.default_rng(0).integers(0, 11, (9, 16), np.uint8).repeat(40, 0).repeat(40, 1)
    matrices = info.k.reshape(3, 3), info.d, info.r.reshape(3, 3), info.p.reshape(3, 4)[:, :3]
    maps = cv2.initUndistortRectifyMap(*matrices, SIZE[::-1], cv2.CV_32FC1)
    straight = labels if rectified else cv2.remap(labels, *maps, cv2.INTER_NEAREST, borderValue=99)
    depth = np.random.default_rng(1).uniform(1, 9, SIZE)
    points = clouds(labels, depth_image(depth), info, rectified=rectified)["points"]
    columns, rows = (330 * points[a] / points["z"] + c for a, c in (("x", 319.5), ("y", 179.75)))
    places = np.round(rows).astype(int), np.round(columns).astype(int)
    assert np.abs(columns - places[1]).max() < 0.01
    assert np.allclose(points["z"], depth[places])
    assert (points["label"] == straight[places]).mean() > 0.999
    assert len(points) == pytest.approx((straight[::2, ::2] != 99).sum(), rel=0.001)


@pytest.mark.parametrize("depth", [depth_image(STREET.depth), None])
def test_outside_the_odd_no_point_is_drivable(clouds, depth):
    found = clouds(STREET.labels, depth, in_odd=False, camera_height=CAMERA_HEIGHT)
    assert set(found["points"]["label"]) == {254} and not found["points"]["confidence"].any()
    assert len(found["obstacle_points"]) == len(found["points"])
    assert not len(found["drivable_points"])


def test_flat_ground_gives_the_renderers_depth(clouds):
    flat = clouds(STREET.labels, camera_height=CAMERA_HEIGHT)["points"]
    true = clouds(STREET.labels, depth_image(STREET.depth))["points"]
    flat, true = (points[points["label"] == ROAD] for points in (flat, true))
    assert all(flat[axis] == pytest.approx(true[axis], abs=0.02) for axis in "xyz")


@pytest.mark.parametrize("pitch", [0, 0.2])
def test_an_obstacle_on_flat_ground_is_marked_at_its_foot(clouds, pitch):
    foot = round(179.75 + FOCAL * np.tan(np.arctan2(1.5, 10) - pitch))
    labels = np.full(SIZE, ROAD, np.uint8)
    labels[foot - 40 : foot + 1, 300:340] = 8
    marks = clouds(labels, camera_height=1.5, camera_pitch=pitch)["obstacle_points"]
    ahead = marks["z"] * np.cos(pitch) - marks["y"] * np.sin(pitch)
    assert ahead == pytest.approx([10] * 20, rel=0.02)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"depth": depth_image(np.ones((48, 64)))}, "register the depth"),
        ({"depth": SimpleNamespace(encoding="rgb8", height=9, width=16)}, "neither 16UC1"),
        ({"info": lens(focal=0)}, "uncalibrated"),
        ({"info": lens(SIZE, FOCAL, [1, 2], "odd")}, "coefficients"),
        ({"drivable_classes": ("lawn",)}, "names 'lawn', which the model lacks"),
        ({"depth": depth_image(np.full(SIZE, np.nan))}, "the depth is empty"),
        ({"depth": depth_image(np.zeros(SIZE), "16UC1")}, "the depth is empty"),
        ({"depth": depth_image(np.full(SIZE, 2000.0))}, "in metres if 32FC1"),
    ],
)
def test_what_does_not_fit_is_named(clouds, changes, words):
    with pytest.raises(InputError, match=words):
        clouds(STREET.labels, **changes)


def test_replay_writes_the_clouds_and_counts_frames_without_depth(cli, tmp_path, segmenter):
    frames, depth = stamped([STREET.rgb] * 4), depth_image(STREET.depth)
    _, time, first = frames[0]
    roi = message("sensor_msgs/RegionOfInterest", **WHOLE)
    info = message(
        "sensor_msgs/CameraInfo", header=first.header, roi=roi, **camera_info(SIZE, FOCAL)
    )
    fields = vars(depth) | {
        "data": np.frombuffer(depth.data, np.uint8),
        "header": frames[0][2].header,
    }
    more = [("/info", time, info), ("/depth", time, message("sensor_msgs/Image", **fields))]
    bag = write_bag(tmp_path / "bag", [frames[0], frames[3], *more])
    options = ("--bag", "--depth", "/depth", "--camera-info", "/info")
    assert "1 frames have no cloud" in cli("replay", bag, "--out", tmp_path / "out", *options)
    (cloud,) = Bag(tmp_path / "out/bag").sound_messages("/uncert_seg/points")
    build = Clouds(CloudSettings(), list(STREET_CLASSES), None)
    assert np.array_equal(
        cloud.data.view(POINT), build(segmenter(STREET.rgb), info, depth)["points"]
    )
