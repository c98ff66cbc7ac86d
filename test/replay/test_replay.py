import csv
import json

import numpy as np
import pytest
from incident import lens
from messages import stamped, write_bag

from uncert_seg_ros.perception.image_files import read_rgb
from uncert_seg_ros.recordings.bags import Bag
from uncert_seg_ros.recordings.inputs import open_recording
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.replay import judging, samples
from uncert_seg_ros.replay.drive import replay
from uncert_seg_ros.replay.results import read_summary
from uncert_seg_ros.synthetic.street_renderer import render_street


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def rows(out):
    with (out / "frames.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_drive_into_fog(cli, tmp_path, out, clear, foggy, segmenter):
    bag = write_bag(tmp_path / "bag", stamped(clear[:8] + foggy[:8]))
    (tmp_path / "exits.csv").write_text("start,end\n0.8,\n")
    cli(
        "replay",
        bag,
        "--out",
        out,
        "--exits",
        tmp_path / "exits.csv",
        "--masks",
        "--bag",
        "--video",
    )
    states = [row["state"] for row in rows(out)]
    assert list(dict.fromkeys(states)) == ["unknown", "in_odd", "leaving_odd", "out_of_odd"]
    summary = read_summary(out)
    assert summary["figures"]["max_delay"] == pytest.approx(0.2, abs=1e-3)
    assert [event["frame"] for event in summary["events"]] == [10]
    labels = segmenter(clear[0]).labels
    assert np.array_equal(read_rgb(out / "labels/000000.png")[..., 0], labels)
    first = next(open_recording(out / "bag", "/uncert_seg/labels").frames())
    assert (first.stamp, first.frame_id) == (1e9, "camera")
    assert np.array_equal(first.read()[..., 0], labels)
    assert len(list(open_recording(out / "overlay.webm").frames())) == 23


def test_faulty_stamps_and_frames_are_handled_and_reported(cli, tmp_path, out, clear):
    records = stamped(clear[:8], stamps=[0] * 4 + [10**9, 10**9, 9 * 10**8, 10**9])
    records[2][2].step = 5
    text = cli("replay", write_bag(tmp_path / "bag", records), "--out", out)
    assert read_summary(out)["stamp_faults"] == {"zero": 3, "repeated": 1, "backward": 1}
    assert "1 frames are unreadable" in text
    assert (rows(out)[2]["state"], rows(out)[-1]["state"]) == ("unknown", "in_odd")
    assert "step 5" in rows(out)[2]["reason"]


def test_labels_from_a_folder_or_a_topic_with_a_mapping(cli, tmp_path, out, folder_of, segmenter):
    streets = [render_street(seed, 0) for seed in range(3)]
    pictures, masks = [s.rgb for s in streets], [s.labels + 20 for s in streets]
    names = segmenter.model.info.class_names
    (tmp_path / "map.yaml").write_text(
        "\n".join(f"{20 + i}: {name}" for i, name in enumerate(names))
    )
    exact = np.mean([segmenter(s.rgb).labels == s.labels for s in streets])
    bag = write_bag(tmp_path / "bag", stamped(pictures) + stamped(masks, "/truth"))
    folder = folder_of(masks, "masks")
    for source, labels in ((folder_of(pictures), folder), (bag, "/truth")):
        cli(
            "replay", source, "--out", out, "--labels", labels, "--label-map", tmp_path / "map.yaml"
        )
        assert read_summary(out)["figures"]["accuracy"] == pytest.approx(exact)
    assert "unknown ids 20" in cli("replay", bag, "--out", out, "--labels", "/truth", status=2)


def test_gates_and_compare(cli, tmp_path, out, folder_of, clear, foggy):
    cli("replay", folder_of(clear[:6]), "--out", out, "--fail-on", "alarms>0")
    fog = folder_of(foggy[:6], "fog")
    assert "FAILED" in cli(
        "replay", fog, "--out", tmp_path / "b", "--fail-on", "alarms>0", status=1
    )
    assert "--labels" in cli("replay", fog, "--out", out, "--fail-on", "miou<0.5", status=2)
    line = next(
        x
        for x in cli("compare", out, tmp_path / "b", status=1).splitlines()
        if x.startswith("alarms")
    )
    assert line.split() == ["alarms", "0", "1", "+1", "worse"]


def test_a_refused_run_loses_nothing_and_leaves_nothing(cli, tmp_path, out, folder_of, clear):
    frames = folder_of(clear[:1])
    cli("replay", frames, "--out", out)
    before = sorted(tmp_path.rglob("*"))
    (frames / "frame0.png").write_text("damaged")
    assert "no usable frame" in cli("replay", frames, "--out", out, status=2)
    assert "does not exist" in cli("replay", tmp_path / "typo", "--out", out, status=2)
    assert "# or %" in cli("replay", frames, "--out", tmp_path / "a#1", "--bag", status=2)
    assert "holds the input" in cli("replay", frames, "--out", tmp_path, status=2)
    assert sorted(tmp_path.rglob("*")) == before


def test_results_of_a_newer_release_are_refused(cli, out):
    out.mkdir()
    (out / "summary.json").write_text(json.dumps({"format_version": 4, "figures": {"frames": 1}}))
    assert "upgrade" in cli("compare", out, out, status=2)


def test_a_file_name_is_no_formula(cli, out, folder_of, clear):
    folder = folder_of(clear[:1])
    (folder / "frame0.png").rename(folder / "=1+1.png")
    cli("replay", folder, "--out", out)
    assert rows(out)[0]["file"] == "'=1+1.png"


def test_the_expected_accuracy_stands_beside_the_true_one(cli, out, folder_of):
    streets = [render_street(seed, 0) for seed in range(3)]
    frames, masks = folder_of([s.rgb for s in streets]), folder_of([s.labels for s in streets], "m")
    cli("replay", frames, "--labels", masks, "--out", out)
    for row in rows(out):
        assert float(row["expected_accuracy"]) == pytest.approx(float(row["accuracy"]), abs=0.08)
    assert read_summary(out)["figures"]["ece"] < 0.06


def test_the_certain_labels_can_be_blank_until_in_odd(cli, tmp_path, out, folder_of, clear):
    (nav2 := tmp_path / "nav2.yaml").write_text("/**: {ros__parameters: {blank_outside_odd: true}}")
    cli("replay", folder_of(clear[:5]), "--bag", "--params", nav2, "--out", out)
    frames = open_recording(out / "bag", "/uncert_seg/certain_labels").frames()
    assert [(frame.read() == 254).all() for frame in frames] == 3 * [True] + 2 * [False]


def test_a_gap_in_the_camera_counts_as_time_outside_in_odd(cli, out, tmp_path, clear):
    messages = stamped(clear[:20])
    for _, _, message in messages[10:]:
        message.header.stamp.sec += 30
    late = [
        (topic, time + 30 * 10**9 * (i >= 10), m) for i, (topic, time, m) in enumerate(messages)
    ]
    write_bag(tmp_path / "gap", late)
    cli("replay", tmp_path / "gap", "--out", out, "--fail-on", "in_odd_share<0.95", status=1)
    assert read_summary(out)["figures"]["in_odd_share"] == pytest.approx(2.4 / 32, abs=1e-4)


def test_without_the_cameras_geometry_there_is_no_speed_limit(cli, out, folder_of, clear):
    frames = folder_of(clear[:1])
    assert "--camera-height" in cli("replay", frames, "--out", out, "--camera-fov", 1.2)
    assert rows(out)[0]["speed_limit"] == rows(out)[0]["clear_distance"] == ""
    assert "set camera_fov" in cli("replay", frames, "--out", out, "--camera-height", 1.5)
    assert float(rows(out)[0]["speed_limit"]) == 0


def test_the_free_space_and_the_chances_reach_every_file(cli, tmp_path, out, clear, segmenter):
    info = lens(clear[0].shape[:2], 400)
    records = [("/camera/camera_info", 10**18, info), *stamped(clear[:5], "/camera/image")]
    robot = "--camera-height", 1.5, "--max-speed", 0.75, "--stop-margin", 0
    cli("replay", write_bag(tmp_path / "bag", records), "--out", out, "--masks", "--bag", *robot)
    table, bag = rows(out), Bag(out / "bag")
    assert [float(row["speed_limit"]) for row in table] == [0, 0, 0, 0.75, 0.75]
    assert read_summary(out)["settings"]["stop_margin"] == 0
    for name in ("speed_limit", "clear_distance", "person_distance"):
        sent = [x.data for x in bag.sound_messages(f"/uncert_seg/{name}")]
        assert sent == pytest.approx([float(row[name]) for row in table], abs=1e-4)
    scan = next(bag.sound_messages("/uncert_seg/free_space"))
    assert scan.header.frame_id == "camera_scan" and scan.ranges[len(scan.ranges) // 2] > 5
    found = segmenter(clear[0])
    chances = {"drivable": found.chance_of("road"), "unknown": found.unknown}
    for name, chance in (chances | {"people": found.chance_of("pedestrian", "cyclist")}).items():
        assert (chance is None) == (f"/uncert_seg/{name}" not in bag.topics)
        if chance is not None:
            sent = next(bag.sound_messages(f"/uncert_seg/{name}")).data.reshape(found.size)
            assert np.array_equal(sent, read_rgb(out / name / "000000.png")[..., 0])
            assert np.abs(sent - 255 * chance).max() < 2


def test_overlapping_frames_give_the_results_of_one_at_a_time(
    tmp_path, folder_of, clear, foggy, monkeypatch
):
    frames = folder_of(clear[:5] + foggy[:4])
    (frames / "frame2.png").write_text("damaged")
    values = {"input_size": 192, "camera_height": 1.5, "camera_fov": 1.3, "threads": 2}
    replay(frames, tmp_path / "overlapping", ReplayOptions(values))
    monkeypatch.setattr(judging, "in_order", lambda work, items: ((x, work(x)) for x in items))
    replay(frames, tmp_path / "serial", ReplayOptions(values))
    assert rows(tmp_path / "overlapping") == rows(tmp_path / "serial")


def test_a_stretch_keeps_the_recordings_numbers_and_times(cli, tmp_path, out, folder_of):
    streets = [render_street(1, index) for index in range(12)]
    frames, masks = folder_of([s.rgb for s in streets]), folder_of([streets[0].labels], "masks")
    (tmp_path / "exits.csv").write_text("start,end\n0,0.1\n0.9,\n")
    more = "--labels", masks, "--exits", tmp_path / "exits.csv"
    text = cli("replay", frames, "--start", 0.5, "--end", 1, "--out", out, *more)
    assert [int(row["frame"]) for row in rows(out)] == [*range(5, 11)]
    summary = read_summary(out)
    assert (summary["start"], summary["figures"]["duration"]) == pytest.approx((0.5, 0.5))
    assert summary["figures"]["stopped_seconds"] == 0 and summary["doubts"] == []
    assert summary["odd"]["exits"] == [pytest.approx([0.9, 1])] and "no labels" in text
    assert "--start" in cli("replay", frames, "--start", 5, "--out", out, status=2)


@pytest.mark.parametrize(("turns", "words"), [(1, "90° clockwise"), (2, "upside down")])
def test_a_turned_camera_is_called_so(cli, out, folder_of, clear, turns, words):
    text = cli("replay", folder_of([np.rot90(x, turns).copy() for x in clear[:4]]), "--out", out)
    assert words in text and rows(out)[-1]["reason"].endswith("check that the camera is upright")


def test_pasted_things_block_only_a_model_that_sees_them(
    cli, tmp_path, folder_of, clear, monkeypatch
):
    frames = folder_of(clear[:4])
    cli("replay", frames, "--out", tmp_path / "old")
    assert read_summary(tmp_path / "old")["figures"]["unknown_things_blocked"] > 0.5
    paste = samples.with_things
    monkeypatch.setattr(samples, "with_things", lambda rgb, n: (rgb, paste(rgb, n)[1]))
    cli("replay", frames, "--out", tmp_path / "new")  # as if it saw through them
    assert read_summary(tmp_path / "new")["figures"]["unknown_things_blocked"] == 0
