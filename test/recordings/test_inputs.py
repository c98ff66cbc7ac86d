import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from messages import file_bytes, stamped, write_bag, write_ros1_bag

from uncert_seg_ros import InputError
from uncert_seg_ros.recordings.bag_writer import header, message
from uncert_seg_ros.recordings.inputs import open_recording
from uncert_seg_ros.recordings.video import VideoWriter
from uncert_seg_ros.synthetic.street_renderer import render_street
from uncert_seg_ros.synthetic.weather import WEATHERS, add_weather

PICTURES = np.random.default_rng(0).integers(0, 256, (12, 300, 400, 3), np.uint8)


def read_all(path, **options):
    recording = open_recording(path, **options)
    return np.array([frame.read() for frame in recording.frames()]), recording.notes


def compressed(name, content, topic):
    data = np.frombuffer(content, np.uint8)
    return (
        topic,
        10**18,
        message("sensor_msgs/CompressedImage", header=header(1, ""), format=name, data=data),
    )


@pytest.mark.parametrize("with_metadata", [True, False])
@pytest.mark.parametrize(
    ("storage", "compression"),
    [
        ("SQLITE3", None),
        ("SQLITE3", "FILE"),
        ("SQLITE3", "MESSAGE"),
        ("MCAP", None),
        ("MCAP", "STORAGE"),
    ],
)
def test_rosbag2_in_every_form(tmp_path, storage, compression, with_metadata):
    bag = write_bag(tmp_path / "a bag", stamped(PICTURES), storage, compression)
    bag = bag.rename(tmp_path / "what?#1")
    if not with_metadata:
        (bag / "metadata.yaml").unlink()
    for path in (bag, next(bag.glob("a*"))):
        pictures, notes = read_all(path)
        assert np.array_equal(pictures, PICTURES)
        assert not notes


def test_a_bag_from_humble_has_no_type_definitions(tmp_path):
    file = next(write_bag(tmp_path / "bag", stamped(PICTURES)).glob("*.db3"))
    with closing(sqlite3.connect(file)) as database:
        database.execute("DROP TABLE message_definitions")
    assert np.array_equal(read_all(file)[0], PICTURES)


def test_a_split_bag_is_read_in_natural_order(tmp_path):
    (tmp_path / "split").mkdir()
    for index, record in enumerate(stamped(PICTURES)):
        part = write_bag(tmp_path / f"drive_{index}", [record])
        shutil.move(next(part.glob("*.db3")), tmp_path / "split")
    assert np.array_equal(read_all(tmp_path / "split")[0], PICTURES)


def test_a_ros1_bag(tmp_path):
    recording = open_recording(write_ros1_bag(tmp_path / "old.bag", stamped(PICTURES)))
    assert np.array_equal([frame.read() for frame in recording.frames()], PICTURES)
    assert [frame.stamp for frame in recording.frames()][:2] == [1e9, 1e9 + 0.1]


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP", "ROS1"])
def test_a_cut_off_bag_gives_what_is_left_and_says_where_it_stopped(tmp_path, storage):
    recorded = np.concatenate([PICTURES, ~PICTURES, PICTURES])
    if storage == "ROS1":
        file = write_ros1_bag(tmp_path / "bag.bag", stamped(recorded))
    else:
        file = next(write_bag(tmp_path / "bag", stamped(recorded), storage).glob("bag*"))
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    pictures, notes = read_all(file)
    assert 15 <= len(pictures) < 25
    assert np.array_equal(pictures, recorded[: len(pictures)])
    assert f"stopped after {len(pictures)} frames" in notes[0]


def test_depth_is_no_camera_and_several_cameras_are_listed(tmp_path):
    depth = compressed("16UC1; compressedDepth png", b"x", "/depth")
    assert (
        open_recording(write_bag(tmp_path / "one", [*stamped(PICTURES[:1]), depth])).topic
        == "/camera"
    )
    jpeg = compressed("jpeg", file_bytes(PICTURES[0], "JPEG"), "/rear/compressed")
    two = write_bag(tmp_path / "two", [*stamped(PICTURES[:1]), jpeg, depth])
    with pytest.raises(InputError, match=r"--topic: /camera, /rear/compressed$"):
        open_recording(two)
    assert read_all(two, topic="rear/compressed")[0].shape == (1, 300, 400, 3)
    with pytest.raises(InputError, match="depth"):
        open_recording(two, "/depth")


def test_folders_go_in_natural_order_past_stray_files(folder_of):
    folder = folder_of(PICTURES)
    (folder / "._frame1.png").write_text("resource fork")
    (folder / "Thumbs.db").write_text("stray")
    (folder / "frame3.png").rename(folder / "frame3.PNG")
    assert np.array_equal(read_all(folder)[0], PICTURES)


def test_a_written_video_keeps_real_time(tmp_path, clear):
    with closing(VideoWriter(tmp_path / "drive.webm")) as video:
        for index, rgb in enumerate(clear[:6]):
            video.write(rgb, index / 5)
    frames = list(open_recording(tmp_path / "drive.webm").frames())
    assert frames[-1].stamp == pytest.approx(1)
    assert np.abs(frames[-1].read().astype(int) - clear[5]).mean() < 6


@pytest.mark.parametrize("name", ["x.mp4", "x.bag", "x.mcap", "x.db3", "x.txt"])
def test_other_files_are_refused_by_name(tmp_path, name):
    (tmp_path / name).write_text("hello, " * 30)
    with pytest.raises(InputError, match=name):
        open_recording(tmp_path / name)


def test_other_peoples_files(data):
    assert len(read_all(data / "bags/fiducials_aruco_images.bag")[0]) == 1
    with pytest.raises(InputError, match="several cameras") as refusal:
        open_recording(data / "bags/ctu_compressed.bag")
    assert "depth" not in str(refusal.value)
    assert sum(1 for _ in open_recording(data / "video/highway.mp4").frames()) == 221


def test_the_renderer_is_seeded_and_shows_every_class_in_perspective():
    streets = [render_street(seed, 30) for seed in range(6)]
    assert np.unique([street.labels for street in streets]).tolist() == list(range(11))
    assert np.array_equal(render_street(0, 30).rgb, streets[0].rgb)
    assert (np.diff(streets[0].depth[-60:, 320]) < 0).all()
    looks = {
        add_weather(streets[0].rgb, streets[0].depth, name, 0.7).tobytes() for name in WEATHERS
    }
    assert len(looks) == 5
