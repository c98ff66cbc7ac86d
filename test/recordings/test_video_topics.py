import csv

import av
import numpy as np
import pytest
from messages import stamped, write_bag
from video import KINDS, packets, records

from uncert_seg_ros import InputError
from uncert_seg_ros.recordings.bag_writer import header, message
from uncert_seg_ros.recordings.inputs import open_recording
from uncert_seg_ros.synthetic.harmless import noisy


@pytest.fixture(scope="module")
def small(clear):
    return [rgb[::4, ::4].copy() for rgb in clear[:12]]


def readable(bag, pictures):
    """The numbers of the frames that can be read, each checked against its original."""
    numbers = []
    for frame in open_recording(bag).frames():
        try:
            rgb = frame.read()
        except InputError:
            continue
        numbers.append(round(10 * (frame.stamp - 1e9)))
        assert np.abs(rgb.astype(int) - pictures[numbers[-1]]).mean() < 5
    return numbers


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("codec", "reordered"), [("h264", 0), ("h264", 2), ("hevc", 2)])
def test_every_picture_comes_at_its_own_stamp(tmp_path, small, kind, codec, reordered):
    stream = records(packets(small, codec, reordered=reordered), kind, codec)
    assert readable(write_bag(tmp_path / "bag", stream, "MCAP"), small) == list(range(12))


@pytest.mark.parametrize("codec", ["h264", "hevc"])
@pytest.mark.parametrize(
    ("lost", "spoilt"), [([0, 1], [0, 1, 2, 3]), ([5], [5, 6, 7]), ([4], [4, 5, 6, 7])]
)
def test_nothing_is_read_from_a_loss_to_the_next_key_frame(tmp_path, small, codec, lost, spoilt):
    stream = [packet for packet in packets(small, codec) if packet[0] not in lost]
    bag = write_bag(tmp_path / "bag", records(stream, codec=codec))
    assert readable(bag, small) == [number for number in range(12) if number not in spoilt]


def test_a_cut_off_packet_is_never_judged(tmp_path, small):
    stream = packets(small)
    stream[5] = 5, stream[5][1][: len(stream[5][1]) // 2]
    assert readable(write_bag(tmp_path / "bag", records(stream)), small) == [
        *range(5),
        *range(8, 12),
    ]


@pytest.fixture
def verdicts(cli, tmp_path):
    def replayed(name, content, *options):
        cli("replay", write_bag(tmp_path / name, content), "--out", tmp_path / "out", *options)
        rows = csv.DictReader((tmp_path / "out/frames.csv").read_text().splitlines())
        return [(row["state"], row["reason"]) for row in rows]

    return replayed


def test_an_h264_bag_gives_the_verdicts_of_its_raw_twin(verdicts, clear, foggy):
    drive = clear[:8] + foggy[:8]
    raw, video = verdicts("raw", stamped(drive)), verdicts("video", records(packets(drive)))
    assert [state for state, _ in video] == [state for state, _ in raw]
    assert (raw[7][0], raw[-1][0]) == ("in_odd", "out_of_odd")


def odometry(count, speed):
    def vector(x=0.0):
        return message("geometry_msgs/Vector3", x=x, y=0.0, z=0.0)

    place = message("geometry_msgs/Point", x=0.0, y=0.0, z=0.0)
    turn = message("geometry_msgs/Quaternion", x=0.0, y=0.0, z=0.0, w=1.0)
    pose = message("geometry_msgs/Pose", position=place, orientation=turn)
    twist, sure = (
        message("geometry_msgs/Twist", linear=vector(speed), angular=vector()),
        np.zeros(36),
    )
    fields = {
        "child_frame_id": "",
        "pose": message("geometry_msgs/PoseWithCovariance", pose=pose, covariance=sure),
        "twist": message("geometry_msgs/TwistWithCovariance", twist=twist, covariance=sure),
    }
    times = (10**18 + index * 10**8 for index in range(count))
    return [
        ("/odom", t, message("nav_msgs/Odometry", header=header(t, ""), **fields)) for t in times
    ]


@pytest.mark.parametrize(("key_every", "quality"), [(4, 30), (4, 38), (10, 18), (250, 23)])
def test_a_picture_frozen_behind_h264_is_noticed_within_a_second(
    verdicts, clear, key_every, quality
):
    found = verdicts(
        "bag", records(packets(clear[:6] + clear[5:6] * 14, "h264", key_every, quality))
    )
    assert found[5][0] == "in_odd"
    assert all(state == "unknown" and "frozen" in reason for state, reason in found[15:])


def test_behind_h264_odom_tells_parked_from_frozen(verdicts, clear):
    rng = np.random.default_rng(0)
    still = records(packets([noisy(clear[0], 1, rng) for _ in range(14)], "h264", 250, 23))
    assert verdicts("parked", still + odometry(14, 0.0), "--odom", "/odom")[-1][0] == "in_odd"
    assert "robot moves" in verdicts("moving", still + odometry(14, 2.0), "--odom", "odom")[-1][1]


@pytest.mark.parametrize("name", ["drive.mp4", "drive.mkv"])
def test_a_video_file_keeps_its_own_uneven_times(tmp_path, small, name):
    tenths = [0, 1, 2, 3, 4, 24, 25, 26, 27, 28]
    with av.open(tmp_path / name, "w") as file:
        stream = file.add_stream("libx264", 10, height=90, width=160)
        frames = [av.VideoFrame.from_ndarray(rgb, format="rgb24") for rgb in small[:10]]
        for frame, time in zip(frames, tenths, strict=True):
            frame.pts = time
        file.mux([packet for frame in (*frames, None) for packet in stream.encode(frame)])
    recording = open_recording(tmp_path / name)
    assert [10 * frame.stamp for frame in recording.frames()] == pytest.approx(tenths)
    assert not recording.notes


def test_a_bare_stream_needs_its_rate(tmp_path, small):
    (tmp_path / "drive.h264").write_bytes(b"".join(content for _, content in packets(small)))
    with pytest.raises(InputError, match="--fps"):
        open_recording(tmp_path / "drive.h264")
    assert list(open_recording(tmp_path / "drive.h264", fps=10).frames())[-1].stamp == 1.1
