import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scripted import ID, frames, prediction, scene, street_info, write_result

from uncert_seg_ros.replay.samples import Samples
from uncert_seg_ros.synthetic.street_renderer import render_street

CALM, CARS = "ss........", (8, 16, 40)


def without_people(labels):
    return np.where(labels == ID["pedestrian"], ID["road"], labels).astype(np.uint8)


@pytest.fixture
def result(tmp_path):
    def write(folder, script=CALM, labels=None, truth=None, name="drive", **more):
        found = prediction(scene() if labels is None else labels, **more)
        return write_result(tmp_path / folder, frames(script, found, truth), name)

    return write


@pytest.fixture
def fleets(tmp_path, result):
    """The new model sees only the first six columns of each vehicle."""
    for car in CARS:
        result(f"old/{car}", labels=scene(car), truth=scene(car), name=f"{car}.mcap")
        result(f"new/{car}", labels=scene(6), truth=scene(car), name=f"{car}.mcap")
    return tmp_path / "old", tmp_path / "new"


@pytest.fixture
def compared(cli, tmp_path):
    def run(old, new):
        cli("compare", old, new, "--out", tmp_path / "check", "--no-default-gates")
        return json.loads((tmp_path / "check/comparison.json").read_text())

    return run


def failed(text):
    return [line for line in text.splitlines() if line.startswith("FAILED")]


def test_a_fleets_iou_is_that_of_all_its_pixels(compared, fleets):
    truth = np.stack([scene(car) for car in CARS])
    labels = np.stack([scene(6)] * len(CARS))
    ious = {
        name: ((truth == i) & (labels == i)).sum() / ((truth == i) | (labels == i)).sum()
        for name, i in ID.items()
        if (truth == i).any()
    }
    figures = compared(*fleets)["figures"]
    assert {name: figures[f"iou.{name}"]["new"] for name in ious} == pytest.approx(ious)
    assert figures["miou"]["change"] == pytest.approx(np.mean([*ious.values()]) - 1)
    assert figures["disagreement"]["change"] == pytest.approx((truth != labels).mean())
    assert figures["agreement.vehicle"]["change"] == pytest.approx(ious["vehicle"])
    assert (figures["frames"]["new"], figures["people"]["new"]) == (30, 30)


def test_intervals_are_paired_over_drives(compared, tmp_path, result):
    from scipy import stats

    old, new = [1, 5, 9, 14], [2, 7, 10, 16]
    for side, lengths in (("old", old), ("new", new)):
        for drive, length in enumerate(lengths):
            result(f"{side}/{drive}", ("s." + "X" * length).ljust(20, "."), name=str(drive))
    found = compared(tmp_path / "old", tmp_path / "new")["figures"]["stopped_seconds"]
    of_mean = stats.ttest_rel(new, old).confidence_interval()
    assert found["change"] == pytest.approx(0.6)
    assert [found["change_low"], found["change_high"]] == pytest.approx(
        0.4 * np.array(of_mean), rel=1e-4
    )


@pytest.mark.parametrize(
    ("gate", "names"),
    [
        ("iou.vehicle.change<-0.05", ["iou.vehicle.change"]),
        ("iou.*.change<-0.1", ["iou.vehicle.change"]),
        ("iou.*<0.95", ["iou.road", "iou.vehicle"]),
        ("agreement.*<0.5", ["agreement.vehicle"]),
        (" Disagreement >= 1E-2 ", ["disagreement"]),
        ("iou.cyclist<0.5", ["iou.cyclist"]),  # not measurable
        ("mean_speed_limit.change<-1", ["mean_speed_limit.change"]),
        ("miou.change_low<-0.2", ["miou.change_low"]),
        ("miou.change_high<-0.2", []),
        ("iou.sky.change<0", []),
        ("people_missed.change>+0", []),
    ],
)
def test_gates_on_a_figure_its_change_or_a_class(cli, fleets, gate, names):
    lines = failed(cli("compare", *fleets, "--fail-on", gate, status=int(bool(names))))
    assert [line.split()[1].replace(">", "<").split("<")[0] for line in lines] == names


@pytest.mark.parametrize(
    ("gate", "words"),
    [
        ("iou.lorry<0.5", "their classes are sky"),
        ("iou<0.5", "iou.CLASS"),
        ("miou.chnage<0", "'miou.chnage' is not one of"),
        ("alarms_lost.change>0", "drop .change"),
        ("miou", "in quotes"),
        ("miou<0,5", "must look like"),
    ],
)
def test_a_gate_that_names_nothing_is_refused(cli, tmp_path, result, gate, words):
    one = result("one")
    assert words in cli("compare", one, one, "--fail-on", gate, "--out", tmp_path / "o", status=2)
    assert not (tmp_path / "o").exists()


def test_people_missed(cli, result):
    old = result("old", truth=scene())
    new = result("new", labels=without_people(scene()), truth=scene())
    text = cli("compare", old, new, "--fail-on", "people_missed.change>0", status=1)
    assert failed(text) == [
        "FAILED people_missed.change>0: The change of 'People missed' is +10, "
        "and must be at most +0.",
        "FAILED people: The new model misses 10 of 10 labelled people, and the old one 0; "
        "1 more may be missed.",
    ]


def test_alarms_gained_and_lost_do_not_cancel(compared, result):
    quiet = "." * 12
    old = result("old", f"s.XX{quiet}XX..{quiet}..{quiet}")
    new = result("new", f"s...{quiet}..XX{quiet}BB{quiet}")
    found = compared(old, new)
    assert found["figures"]["alarms"]["change"] == 0
    starts = [[x["start"] for x in found["drives"][0][f"alarms_{w}"]] for w in ("lost", "gained")]
    assert starts == [[0.2], [3.2]]
    assert found["figures"]["verdict_disagreement"]["change"] == pytest.approx(8 / 46)


def test_without_labels_classes_are_matched_by_name_at_any_size(cli, result):
    info = street_info()
    reordered = replace(info, class_names=info.class_names[::-1])
    labels = (len(ID) - 1 - scene(4)).repeat(2, axis=0).repeat(2, axis=1)
    text = cli("compare", result("old"), result("new", labels=labels, info=reordered))
    assert f"{8 * 12 / (36 * 64):.2%} from vehicle to road" in text
    assert text.count(" from ") == 1 and "miou" not in text


@pytest.mark.parametrize(
    ("new", "words"),
    [
        ({"script": "??????????"}, "had no verdict"),
        ({"script": "ss...."}, "not of the same frames"),
        ({"shade": 200}, "not of the same frames"),
    ],
)
def test_no_gate_passes_what_was_not_really_compared(cli, result, new, words):
    paths = result("old"), result("new", **new)
    assert words in cli("compare", *paths, "--no-default-gates")
    assert words in failed(cli("compare", *paths, status=1))[0]
    for pair in (paths, paths[::-1]):
        assert words in failed(cli("compare", *pair, "--fail-on", "alarms>0", status=1))[0]


def test_a_drive_that_failed_or_is_missing_fails_the_gate(cli, fleets):
    listed = [{"name": f"{car}.mcap", "folder": str(car), "error": ""} for car in CARS[:2]]
    listed[1]["error"] = "the bag is damaged"
    (fleets[1] / "fleet.json").write_text(json.dumps({"format_version": 1, "drives": listed}))
    lacking, broken = failed(cli("compare", *fleets, "--fail-on", "alarms>0", status=1))
    assert "40.mcap" in lacking and "lacks this drive" in lacking
    assert "16.mcap" in broken and "the bag is damaged" in broken


def test_a_drive_that_lost_its_labels_cannot_drop_out_of_the_gate(cli, fleets, result):
    shutil.rmtree(fleets[1] / "40")
    result("new/40", labels=scene(6), name="40.mcap")
    text = cli("compare", *fleets, "--fail-on", "iou.sky.change<0", status=1)
    assert "labels for different frames" in failed(text)[0]


def test_drives_of_one_name_pair_up_after_their_bags_moved(compared, tmp_path, result):
    for side in ("old", "new"):
        for length in (4, 7):
            result(f"{side}/{side}{length}", "." * length)
    found = compared(tmp_path / "old", tmp_path / "new")
    assert [x["figures"]["frames"]["change"] for x in found["drives"]] == [0, 0]
    assert found["faults"] == []


def test_a_long_drive_keeps_few_frames_and_its_rare_labelled_ones(tmp_path):
    judged = (replace(x, truth=scene()) if x.index == 333 else x for x in frames("." * 500))
    samples = Samples(write_result(tmp_path / "out", judged), len(ID))
    assert samples.frames == {*range(0, 500, 4), 333}
    assert np.array_equal(samples.grey(333, "truth"), scene())


def test_nothing_is_lost_and_damage_is_named(cli, tmp_path, result):
    old, new, out = result("old"), result("new"), tmp_path / "check"
    for inside in (new, new / "check", tmp_path):
        assert "another folder" in cli("compare", old, new, "--out", inside, status=2)
    for _ in range(2):
        cli("compare", old / "summary.json", new, "--out", out)
    (out / "compare.html").write_text("my notes")
    assert "--overwrite" in cli("compare", old, new, "--out", out, status=2)
    (new / "frames.csv").write_text((new / "frames.csv").read_text().replace(",", ";"))
    assert "frames.csv is not as replay wrote it" in cli("compare", old, new)
    for name in ("samples.zip", "summary.json"):
        (new / name).write_bytes((new / name).read_bytes()[:200])
        assert name in cli("compare", old, new, status=2)


def test_results_of_version_1_compare(cli, compared, data, tmp_path):
    first, second = (data.parent / "released" / x / "replay" for x in ("7571518", "4f8b21d"))
    stopped = compared(first, second)["figures"]["stopped_seconds"]
    assert (stopped["old"], stopped["new"]) == (2.6, 1.2)
    for name in ("old", "new"):
        shutil.copytree(second, tmp_path / name / "drive-123456")
    text = cli("compare", tmp_path / "old", tmp_path / "new", "--fail-on", "alarms_lost>0")
    assert "no samples.zip" in text and "passed alarms_lost>0" in text


def test_real_replays_at_two_sizes(cli, compared, tmp_path, folder_of):
    streets = [render_street(1, 3 * index) for index in range(5)]
    pictures, masks = (
        folder_of([s.rgb for s in streets]),
        folder_of([s.labels for s in streets], "m"),
    )
    gates = ("--labels", masks, "--fail-on", "iou.road<0.5")
    cli("replay", pictures, "--out", tmp_path / "old", *gates)
    small = ("--out", tmp_path / "new", "--input-size", 192)
    text = cli("replay", pictures, *small, *gates, "iou.*<1", status=1)
    assert "iou.road<1" in text and "iou.road<0.5" not in text
    found = compared(tmp_path / "old", tmp_path / "new")
    assert found["faults"] == [] and 0 < found["figures"]["disagreement"]["change"] < 0.3
