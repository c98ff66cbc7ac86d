from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from ground import INSIDE
from messages import camera_info, depth_image, stamped, write_bag

from uncert_seg_ros import InputError, Prediction
from uncert_seg_ros.driving.limiter import SpeedLimiter
from uncert_seg_ros.driving.settings import DrivingSettings
from uncert_seg_ros.geometry.clouds import POINT, Clouds
from uncert_seg_ros.geometry.depth import Depth
from uncert_seg_ros.geometry.lens import Lens
from uncert_seg_ros.geometry.settings import CloudSettings, FreeSpaceSettings
from uncert_seg_ros.geometry.sight import Sight
from uncert_seg_ros.perception.classes import STREET_CLASSES
from uncert_seg_ros.recordings.bag_writer import message
from uncert_seg_ros.recordings.bags import Bag
from uncert_seg_ros.synthetic.street_renderer import CAMERA_HEIGHT, render_street

SIZE, FOCAL, ROAD = (360, 640), 396.0, 3
STREET = render_street(3, 20)
WHOLE = {"x_offset": 0, "y_offset": 0, "height": 0, "width": 0, "do_rectify": False}


def lens(size=SIZE, focal=FOCAL, *more):
    return SimpleNamespace(roi=SimpleNamespace(**WHOLE), **camera_info(size, focal, *more))


def clouds_of(found, depth, info, in_odd=True, **settings):
    clouds = CloudSettings(**settings)
    sight = Sight(0, 0, 0, Lens.of(info, clouds.rectified), None, depth and Depth.of(depth, info))
    limiter = SpeedLimiter(clouds, FreeSpaceSettings(), DrivingSettings(), found.info)
    ground = limiter.observe(found, sight, INSIDE)
    return Clouds(clouds, list(STREET_CLASSES), None)(found, sight, ground and ground.view, in_odd)


@pytest.fixture
def clouds(segmenter):
    def of(labels, depth=None, info=None, score=1.0, in_odd=True, **settings):
        scores = np.broadcast_to(np.float32(score), labels.shape)
        chances = np.float32([(labels == kind) & (scores > 0) for kind in range(11)])
        picture = np.zeros((*labels.shape, 3), np.uint8)
        found = Prediction(
            picture, labels, scores, None, segmenter.model.info, labels.shape, chances
        )
        return clouds_of(found, depth, info or lens(), in_odd, **settings)

    return of


@pytest.mark.parametrize(("encoding", "every"), [("32FC1", 1), ("16UC1", 1), ("32FC1", 5)])
def test_the_rendered_road_lies_flat_at_the_cameras_height(clouds, encoding, every):
    depth = np.where(STREET.depth < 60, STREET.depth, 0)[every // 2 :: every, every // 2 :: every]
    found = clouds(STREET.labels, depth_image(depth, encoding))
    road = found["points"][found["points"]["label"] == ROAD]
    assert len(road) > 300 and np.abs(road["y"] - CAMERA_HEIGHT).max() < 0.02
    drivable = found["drivable_points"]
    assert len(drivable) + len(found["obstacle_points"]) == len(found["points"])
    assert (
        len(drivable) == pytest.approx(len(road), 0.07)
        and (drivable["label"] == ROAD).mean() > 0.99
    )


def test_uncertain_road_has_its_own_label_and_invalid_depth_no_point(clouds):
    depth, score = np.full(SIZE, 5.0), np.ones(SIZE)
    depth[0, :5], score[100:110, :10] = [np.nan, np.inf, -1, 0, 21], -1
    found = clouds(np.full(SIZE, ROAD, np.uint8), depth_image(depth), score=score, point_stride=1)
    assert len(found["points"]) == depth.size - 5
    doubted = found["obstacle_points"][found["obstacle_points"]["label"] == 254]
    assert len(doubted) == 100 and doubted["confidence"].max() < 128


def test_what_the_map_blocks_is_an_obstacle_in_the_clouds_whatever_its_label(clouds):
    depth = np.minimum(CAMERA_HEIGHT * FOCAL / np.maximum(np.arange(360) - 179.75, 1), 19)[
        :, None
    ].repeat(640, 1)
    score = np.ones(SIZE)
    depth[230:299, 280:360], score[300:330, :100] = 5.0, -1
    found = clouds(np.full(SIZE, ROAD, np.uint8), depth_image(depth), score=score)
    obstacles, drivable = found["obstacle_points"], found["drivable_points"]
    assert (obstacles["z"] == 5).sum() > 0.75 * 69 * 80 / 4
    assert (drivable["y"][drivable["z"] < 15] > CAMERA_HEIGHT - 0.25).all()
    assert (drivable["label"] == 254).sum() < 0.1 * (obstacles["label"] == 254).sum()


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


@pytest.mark.parametrize("depth", [depth_image(STREET.depth), None])
def test_max_range_is_level_metres_as_in_the_scan(clouds, depth):
    points = clouds(STREET.labels, depth, max_range=8.0, camera_height=CAMERA_HEIGHT)["points"]
    assert 7.9 < np.hypot(points["x"], points["z"]).max() <= 8.001


def test_flat_ground_gives_the_renderers_depth(clouds):
    flat = clouds(STREET.labels, camera_height=CAMERA_HEIGHT)["points"]
    true = clouds(STREET.labels, depth_image(STREET.depth))["points"]
    flat, true = (points[points["label"] == ROAD] for points in (flat, true))
    flat, true = (
        {(round(FOCAL * x / z + 0.25), round(FOCAL * y / z)): z for x, y, z, *_ in each.tolist()}
        for each in (flat, true)
    )
    errors = [flat[ray] - true[ray] for ray in flat.keys() & true.keys()]
    assert len(errors) > 0.9 * len(true) and np.abs(errors).max() < 0.02


@pytest.mark.parametrize("pitch", [0, 0.2])
def test_an_obstacle_on_flat_ground_is_marked_at_its_foot(clouds, pitch):
    foot = round(179.75 + FOCAL * np.tan(np.arctan2(1.5, 10) - pitch))
    labels = np.full(SIZE, ROAD, np.uint8)
    labels[foot - 40 : foot + 1, 300:340] = 8
    marks = clouds(labels, camera_height=1.5, camera_pitch=pitch)["obstacle_points"]
    ahead = marks["z"] * np.cos(pitch) - marks["y"] * np.sin(pitch)
    assert 19 <= len(ahead) <= 23 and ahead == pytest.approx(10, rel=0.04)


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
        ({"depth": depth_image(np.full(SIZE, 2000.0))}, "32FC1 must be metres"),
        ({"depth": depth_image(np.full(SIZE, 50.0))}, "between min_range and max_range"),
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
    assert np.array_equal(
        cloud.data.view(POINT), clouds_of(segmenter(STREET.rgb), depth, info)["points"]
    )
