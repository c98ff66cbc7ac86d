"""What replay finds in a bag unasked, and what it says of it."""

import csv
import math

import pytest
from incident import lens, mount, odometry, twist
from messages import stamped, write_bag

from uncert_seg_ros.perception.scaling import scale_image
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.bags import Bag
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.recordings.sensor_topics import SensorTopics
from uncert_seg_ros.recordings.stretch import Stretch
from uncert_seg_ros.replay.judging import Playback
from uncert_seg_ros.support.errors import InputError

START = 10**9  # seconds


@pytest.fixture
def bag_with(tmp_path, clear):
    def write(*topics, frames=2):
        records = stamped([scale_image(x, (180, 320)) for x in clear[:frames]], "/front/image")
        for _, time, _ in list(records):
            made = {
                "odom": odometry(time / 1e9, x=2 * (time / 1e9 - START)),
                "camera_info": lens((180, 320), 198),
                "cmd_vel_in": twist(1.0),
            }
            records += [(x, time, made[x.split("/")[-1]]) for x in topics if "tf_" not in x]
        # A recorder may get it long after the first frames.
        records += [(x, (START + 9) * 10**9, mount(1.5)) for x in topics if "tf_" in x]
        return write_bag(tmp_path / "bag", records)

    return write


@pytest.mark.parametrize(
    ("topics", "given", "used", "words"),
    [
        (["/a/odom"], {}, ["/a/odom"], "the bag's /a/odom is used; --odom none"),
        (["/a/odom"], {"odom": "none"}, [], ""),
        (["/a/odom", "/b/odom"], {}, [], "no odometry is used: give --odom /a/odom or /b/odom"),
        (["/a/odom", "/b/odom"], {"odom": "b/odom"}, ["/b/odom"], ""),
        (["/cmd_vel_in"], {}, ["/cmd_vel_in"], "--cmd-vel none"),
        (["/front/tf_static", "/other/tf_static"], {}, ["/front/tf_static"], ""),
        (["/front/camera_info", "/rear/camera_info"], {}, ["/front/camera_info"], ""),
    ],
)
def test_only_what_is_unambiguous_is_used_unasked(bag_with, topics, given, used, words):
    recording = (options := ReplayOptions(**given)).open(bag_with(*topics))
    assert list(SensorTopics(recording, options, Parameters()).topics) == used
    assert [words in note for note in recording.notes] == [True] * bool(words)


def test_a_topic_of_the_wrong_type_is_refused(bag_with):
    recording = (options := ReplayOptions(odom="/front/image")).open(bag_with())
    with pytest.raises(InputError, match="carries sensor_msgs/msg/Image, and no Odometry"):
        SensorTopics(recording, options, Parameters())


@pytest.mark.parametrize(
    ("topics", "missing"),
    [
        ([], ["lens", "mount"]),
        (["/tf_static"], ["lens"]),
        (["/front/camera_info"], ["mount"]),
        (["/tf_static", "/front/camera_info"], []),
    ],
)
def test_without_a_limit_it_says_all_that_is_missing(bag_with, segmenter, topics, missing):
    playback = Playback(ReplayOptions().open(bag_with(*topics, frames=1)), segmenter, Parameters())
    (outcome,) = playback.outcomes()
    said = " ".join(note for note in playback.notes() if "no speed limit" in note)
    assert [word for word in ("lens", "mount") if word in said] == missing
    assert math.isnan(outcome.speed.clear_distance) == bool(missing)


def test_a_stretch_keeps_its_numbers_and_its_bag_holds_the_map_and_the_reasons(
    bag_with, cli, tmp_path
):
    bag = bag_with("/odom", "/tf_static", "/front/camera_info", frames=9)
    cli("replay", bag, "--start", 0.25, "--end", 0.75, "--bag", "--out", out := tmp_path / "out")
    rows = list(csv.DictReader((out / "frames.csv").read_text().splitlines()))
    assert [(row["frame"], row["time"][:3]) for row in rows] == [
        (f"{i}", f"0.{i}") for i in range(3, 8)
    ]
    assert [float(row["driven_speed"]) for row in rows] == pytest.approx([2] * 5, abs=0.01)
    written = Bag(out / "bag").sound_messages
    reasons = [message.data for message in written("/uncert_seg/limit_reason")]
    assert reasons == [row["limit_reason"] for row in rows] and reasons[0] == "odd" != reasons[-1]
    grid = list(written("/uncert_seg/ground_map"))[-1]
    assert (grid.header.frame_id, set(grid.data)) == ("odom", {-1, 0, 100})
    assert "between --start and --end" in cli("replay", bag, "--start", 5, "--out", out, status=2)


def test_only_the_wanted_frames_of_a_stretch_are_read(bag_with):
    recording = ReplayOptions().open(bag_with(frames=5))
    assert [index for index, *_ in Stretch(0.15).frames(recording, among={0, 2, 4})] == [2, 4]
