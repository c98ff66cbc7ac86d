import csv
import math
from collections import Counter

import pytest

pytest.importorskip("rclpy", reason="no ROS 2 is sourced, and its wheels are for x86-64 Linux")

from rig import LATCHED, values
from std_msgs.msg import Float32, String

from uncert_seg_ros.perception.outputs import stamp_seconds
from uncert_seg_ros.pipeline.parameters import NodeSettings
from uncert_seg_ros.pipeline.topics import SPEED_TOPICS
from uncert_seg_ros.recordings.bag_storage import read_records
from uncert_seg_ros.recordings.bags import Bag
from uncert_seg_ros.ros.messages import message_type

CAMERA = "/camera/image_raw/compressed"
NAMES = {CAMERA: "image/compressed", "/camera/camera_info": "camera_info", "/camera/depth": "depth"}
FIGURES = ("uncertain_fraction", "novelty", "corridor_blob", "evidence", "expected_accuracy")
LIMITS = (*SPEED_TOPICS, "limit_reason")


class Player:
    """Sends a bag's own bytes over DDS, and sets the node's clock to their time of recording.

    So the load of this machine cannot change a frame's age, and with it the limit.
    """

    def __init__(self, rig, bag, clock):
        self.rig, self.clock, self.sent, self.outlets = rig, clock, Counter(), {}
        for topic, about in bag.topics.items():
            kind = message_type(about.kind.replace("/msg", ""))
            self.outlets[topic] = rig.create_publisher(kind, NAMES.get(topic, topic[1:]), LATCHED)
        rig.camera = self.outlets[CAMERA]
        for name in LIMITS:
            rig.hear(f"uncert_seg/{name}", Float32 if name in SPEED_TOPICS else String)
        rig.until(lambda: all(x.get_subscription_count() for x in self.outlets.values()))
        rig.until(lambda: any(x.get("backend") == "cpu" for x in rig.heard["diagnostics"]))

    def set_clock(self, time):
        (draft := self.clock.with_name("draft")).write_text(repr(time))
        draft.replace(self.clock)

    def send(self, topic, nanoseconds, data):
        self.set_clock(nanoseconds / 1e9)
        self.outlets[topic].publish(bytes(data))
        note = f"heard {NAMES.get(topic, topic[1:]).partition('/')[0]}"
        self.sent[note] += 1
        self.rig.until(lambda: self.rig.log.read_text().count(note) >= self.sent[note], period=0.01)

    def row(self, stamp):
        """While the clock stands, every heartbeat repeats the frame's limit."""
        rig, heard = self.rig, self.rig.heard

        def is_out():
            return any(
                abs(stamp_seconds(x.header.stamp) - stamp) < 1e-5 and x.header.frame_id
                for x in heard["odd_status"][-1:]
            )

        rig.until(is_out, period=0.01)
        status = heard["odd_status"][-1]
        heard.clear()
        rig.until(lambda: all(len(heard[name]) > 1 for name in LIMITS), period=0.01)
        limits = {name: heard[name][-1].data for name in LIMITS}
        return values(status) | limits | {"state": status.status[0].message}


@pytest.mark.parametrize("case", ["odom_twist_zero/input", "depth_float_millimetres/clean"])
def test_a_recording_gives_the_same_rows_live_and_in_replay(start, cli, data, tmp_path, case):
    bag, clock = Bag(path := data.parent / f"cases/{case}.mcap"), tmp_path / "clock"
    depth = ["--depth", "/camera/depth"] * ("/camera/depth" in bag.topics)
    cli("replay", path, "--max-speed", 5, *depth, "--out", tmp_path / "out")
    rows = list(csv.DictReader((tmp_path / "out/frames.csv").read_text().splitlines()))
    records = list(read_records(path, bag.topics))
    arrivals = [time for topic, time, _ in records if topic == CAMERA]
    clock.write_text(repr(records[0][1] / 1e9))
    rig = start(transport="compressed", max_speed=5.0)
    player, latency = Player(rig, bag, clock), NodeSettings().min_latency

    for arrival, row in zip(arrivals, rows, strict=True):
        rig.fault.write_text("hang")  # other messages come during the pass
        while records and records[0][1] <= arrival + latency * 1e9 + 1000:
            player.send(*records.pop(0))
        player.set_clock(arrival / 1e9 + latency)
        rig.fault.write_text("")
        live = player.row(float(row["stamp"]))
        for name in ("state", "reason", "limit_reason"):
            assert live[name] == row[name]
        for name in (*FIGURES, *SPEED_TOPICS):
            expected = float(row[name] or math.nan)
            assert float(live[name]) == pytest.approx(expected, abs=1e-4, nan_ok=True), name
    assert (
        len({row["speed_limit"] for row in rows}) > 2
        or len({row["clear_distance"] for row in rows}) > 2
    )
    assert rows[-1]["state"] == "in_odd" and rows[-1]["limit_reason"] != "clear"
