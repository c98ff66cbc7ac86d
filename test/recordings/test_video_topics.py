import csv
from contextlib import suppress
from functools import cache

import av
import numpy as np
import pytest
from messages import encoded, gradient, stamped, write_bag
from video import KINDS, packets, records

from uncert_seg_ros import InputError
from uncert_seg_ros.perception.decoding import decode
from uncert_seg_ros.perception.video_stream import VideoStream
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


@pytest.fixture(scope="module")
def stream_of(clear):
    """Forty packets, with key frames at 0, 17 and 34 or further apart."""
    pictures = [np.roll(clear[0][100:356:4, :384:4], 2 * shift, 1) for shift in range(40)]
    return cache(lambda codec, key_every=17: packets(pictures, codec, key_every))


def decoded(stream, codec):
    video, found = VideoStream(), {}
    pairs = zip(stream, records(stream, codec=codec), strict=True)
    reads = [read for (number, _), record in pairs for read in video.feed(record[2], number)]
    for number, read in (*reads, *video.finish()):
        with suppress(InputError):
            found[number] = read().tobytes()
    return found


@pytest.mark.parametrize(
    ("codec", "key_every", "first", "count", "sound_again"),
    [
        ("h264", 30, 3, 15, 30),  # the next picture has the last one's number
        ("h264", 30, 3, 16, 30),  # or the number after it
        ("h264", 30, 19, 14, 40),  # with a key frame among them
        ("h264", 17, 17, 1, 34),  # a key frame, just where the numbers wrap
        ("h264", 10, 14, 10, 30),  # from one place in a group to the same place in the next
        ("hevc", 10, 14, 10, 30),
    ],
)
def test_a_loss_is_noticed_though_the_numbers_fit(
    stream_of, codec, key_every, first, count, sound_again
):
    whole = stream_of(codec, key_every)
    found, clean = decoded(whole[:first] + whole[first + count :], codec), decoded(whole, codec)
    assert found == {n: clean[n] for n in (*range(first), *range(sound_again, 40))}


def test_a_loss_before_the_rate_is_known_is_noticed_one_picture_later(stream_of):
    whole = stream_of("h264", 30)
    assert list(decoded(whole[:1] + whole[17:], "h264")) == [0, 17, *range(30, 40)]


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_frames_that_the_camera_dropped_before_its_encoder_are_no_loss(stream_of, codec):
    jitter = np.random.default_rng(0).uniform(-0.2, 0.2, 40)
    times = np.cumsum([1 + (n in (5, 20, 28)) + 3 * (n == 24) for n in range(40)]) + jitter
    stream = [(time, x[1]) for time, x in zip(times, stream_of(codec), strict=True)]
    assert len(decoded(stream, codec)) == 40


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_a_duplicate_is_passed_over_and_with_a_new_stamp_ends_the_group(stream_of, codec):
    whole = stream_of(codec)
    clean = decoded(whole, codec)
    assert decoded([*whole[:6], whole[5], *whole[6:20], whole[3], *whole[20:]], codec) == clean
    found = decoded([*whole[:6], (5.5, whole[5][1]), *whole[6:]], codec)
    assert found.items() <= clean.items() and set(range(17, 40)) <= set(found)


@pytest.mark.parametrize("codec", ["h264", "hevc"])
@pytest.mark.parametrize(("place", "share"), [(5, 0.5), (9, 0.8), (12, 0.3), (17, 0.9)])
def test_a_cut_off_packet_is_never_judged(stream_of, codec, place, share):
    stream = list(stream_of(codec))
    clean, content = decoded(stream, codec), stream[place][1]
    stream[place] = place, content[: int(len(content) * share)]
    sound = [*range(place), *range(place // 17 * 17 + 17, 40)]
    assert decoded(stream, codec) == {number: clean[number] for number in sound}


@pytest.mark.parametrize("encoding", ["bayer_rggb8", "bayer_gbrg8", "mono8"])
def test_one_channel_in_the_luma_gives_the_picture_of_its_raw_twin(encoding):
    raw = encoded(gradient(48, 64), encoding)
    planes = np.frombuffer(raw.data + bytes(48 * 32), np.uint8).reshape(72, 64)
    stream = packets([planes], quality=1, pixel_format="yuv420p")
    ((_, _, packet),) = records(stream, "FFMPEGPacket")
    packet.encoding, video = f"h264;yuv420p;{encoding};{encoding}", VideoStream()
    ((_, read),) = *video.feed(packet, 0), *video.finish()
    assert np.abs(read().astype(int) - decode(raw)).mean() < 1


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


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_a_spoilt_stream_is_not_in_odd_a_second_later(verdicts, clear, codec):
    stream = packets([rgb[::2, ::2].copy() for rgb in (clear + clear)[:34]], codec, 250)
    if codec == "h264":
        stream = stream[:6] + stream[22:]
    else:
        stream = [*stream[:6], (6, stream[6][1][: len(stream[6][1]) // 2]), *stream[7:18]]
    found = verdicts("bag", records(stream, codec=codec))
    assert found[5][0] == "in_odd" and len(found) == 18
    assert all(state == "unknown" and "key frame" in reason for state, reason in found[15:])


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
