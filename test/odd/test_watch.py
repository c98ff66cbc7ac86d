from dataclasses import replace

import cv2
import numpy as np
import pytest

from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.status import ALARMS
from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.perception.image_files import write_rgb
from uncert_seg_ros.perception.scaling import scale_nearest
from uncert_seg_ros.synthetic.corruptions import HARMFUL


@pytest.fixture(scope="module")
def seen(segmenter, clear):
    return [segmenter(rgb) for rgb in clear[:10]]


def feed(watch, predictions, start=0.0):
    return [
        watch.observe(p, 50 + start + i / 10, start + i / 10) for i, p in enumerate(predictions)
    ]


@pytest.fixture
def watch(segmenter, seen):
    """In the ODD, with its last frame at 0.9 s."""
    watch = OddWatch(segmenter.model, MonitorSettings())
    states = [status.state for status in feed(watch, seen)]
    assert states == 3 * ["unknown"] + 7 * ["in_odd"]
    return watch


def test_silence_is_unknown_within_a_second(watch):
    assert watch.status(1.5).state == "in_odd"
    assert (watch.status(1.8).state, watch.status(1.8).reason) == (
        "unknown",
        "the camera is silent",
    )


def test_unreadable_frames_do_not_keep_a_verdict_alive(watch):
    watch.skip("bad step")
    assert watch.status(1.0).state == "in_odd"
    assert watch.status(1.8).reason == "frames are unreadable: bad step"


def test_fog_is_never_in_odd_after_a_silence(watch, segmenter, foggy):
    statuses = feed(watch, map(segmenter, foggy[:5]), start=60)
    assert "in_odd" not in [status.state for status in statuses]
    assert statuses[-1].state == "out_of_odd"
    assert statuses[-1].novelty > 1


def test_a_frozen_camera_is_unknown_within_a_second_and_recovers(watch, seen):
    assert "frozen" in feed(watch, seen[-1:] * 7, start=1)[-1].reason
    assert feed(watch, seen, start=1.7)[-1].state == "in_odd"


def test_a_parked_robots_noisy_frames_are_not_frozen(watch, segmenter, clear):
    noise = np.random.default_rng(0).integers(0, 2, (12, *clear[0].shape), np.uint8)
    assert {s.state for s in feed(watch, map(segmenter, clear[0] ^ noise), start=1)} == {"in_odd"}


@pytest.mark.parametrize("level", [0, 255])
def test_a_covered_lens_raises_the_alarm_within_half_a_second(watch, segmenter, level):
    statuses = feed(watch, [segmenter(np.full((90, 160, 3), level, np.uint8))] * 12, start=1)
    assert {(s.state, s.signal) for s in statuses[4:]} == {("out_of_odd", "featureless")}


def test_a_failure_is_unknown_at_once_and_until_frames_settle(watch, seen):
    watch.fail("NaN")
    assert watch.status(0.95).reason == "NaN"
    assert [s.state for s in feed(watch, seen[:3], start=1)] == ["unknown", "unknown", "in_odd"]


def test_after_a_backward_jump_an_alarm_ends_as_late_as_any_other(watch, segmenter, foggy, seen):
    assert feed(watch, map(segmenter, foggy[:6]), start=1)[-1].state == "out_of_odd"
    states = [watch.observe(p, 3 + i / 10, 1.6 + i / 10).state for i, p in enumerate(seen * 3)]
    assert 20 <= states.index("in_odd") <= 22


def test_creeping_stamps_do_not_stop_the_monitors_time(watch, segmenter):
    black = segmenter(np.zeros((90, 160, 3), np.uint8))
    states = [watch.observe(black, 50.9 + i * 1e-6, 0.9 + i / 10).state for i in range(1, 6)]
    assert states[-1] == "out_of_odd" and watch.stamp_faults == {"creeping": 5}


@pytest.mark.parametrize("rate", [10, 30])
@pytest.mark.parametrize("fault", ["upside down", "black under a clock"])
def test_every_second_frame_bad_is_not_in_odd_for_a_second(
    watch, segmenter, clear, seen, fault, rate
):
    black = cv2.putText(clear[0] * 0, "2024-05-01 12:00:00", (10, 30), 0, 1, (255,) * 3, 2)
    bad = [segmenter(rgb[::-1] if fault == "upside down" else black) for rgb in clear[:5]]
    frames = [seen[i // 2 % 10] if i % 2 else bad[i // 2 % 5] for i in range(3 * rate)]
    states = [watch.observe(p, 51 + i / rate, 1 + i / rate).state for i, p in enumerate(frames)]
    assert "in_odd" not in states[rate - 1 :]


def with_doubt(prediction, window):
    score = np.ones_like(prediction.coarse_score)
    score[window] = -1
    chances = prediction.grid_chances
    if chances is not None:
        sure = scale_nearest(score, chances.shape[1:]) > 0
        chances = np.where(sure, chances, np.float32(1 / len(chances)))
    return replace(prediction, coarse_score=score, grid_chances=chances)


def test_a_small_blob_raises_the_alarm_only_inside_the_corridor(watch, seen):
    corridor = "[[0.25, 0.5], [0.75, 0.5], [0.75, 1], [0.25, 1]]"
    watch.change_settings(MonitorSettings(corridor=corridor, max_corridor_blob=0.01))
    outside = feed(watch, [with_doubt(p, np.s_[:20, :20]) for p in seen[:5]], start=1)[-1]
    inside = feed(watch, [with_doubt(p, np.s_[-40:-20, 150:170]) for p in seen[:5]], start=1.5)[-1]
    assert (outside.state, outside.figure("corridor_blob")) == ("in_odd", 0)
    assert (inside.state, inside.signal) == ("out_of_odd", "corridor")
    assert inside.figure("corridor_blob") == pytest.approx(
        400 / (seen[0].coarse_score.size / 4), rel=0.03
    )


def test_the_ignore_mask_hides_the_bonnet_and_needs_its_own_calibration(segmenter, seen, tmp_path):
    write_rgb(tmp_path / "mask.png", np.array([[0], [0], [0], [1]], np.uint8))
    watch = OddWatch(segmenter.model, MonitorSettings(ignore_mask=str(tmp_path / "mask.png")))
    status = feed(watch, [with_doubt(p, np.s_[-30:]) for p in seen])[-1]
    assert (status.state, status.uncertain_fraction) == ("unknown", 0)
    assert "ignore mask" in status.reason


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"calibration": None}, "uncalibrated"),
        ({"gamma": 0.1}, "γ"),
        ({"input_size": 96}, "input size"),
        ({"calibration": {}}, "damaged"),
    ],
)
def test_without_a_valid_calibration_the_state_is_unknown(segmenter, seen, change, cause):
    status = feed(OddWatch(segmenter.model.changed(**change), MonitorSettings()), seen)[-1]
    assert status.state == "unknown"
    assert cause in status.reason


def test_no_margin_lowers_the_floor_under_the_expected_accuracy(watch, seen):
    watch.change_settings(MonitorSettings(extra_margin=10))
    lost = feed(watch, [with_doubt(p, np.s_[100:]) for p in seen[1:7]], start=1.1)[-1]
    assert (lost.state, lost.signal) == ("out_of_odd", "expected_accuracy")
    assert "cannot see well" in lost.reason


@pytest.mark.parametrize(
    ("kind", "word"),
    [("darkness", "darker"), ("fog", "hazier"), ("blur", "blurred"), ("covered lens", "covered")],
)
def test_the_reason_says_how_the_picture_differs(watch, segmenter, clear, kind, word):
    watch.change_settings(MonitorSettings(extra_margin=-10))
    frames = [segmenter(HARMFUL[kind](rgb, 0.7)) for rgb in clear[:4]]
    assert word in feed(watch, frames, start=1)[-1].reason.partition("the picture is")[2]


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_camera_alarms_within_half_a_second(watch, segmenter, clear, turns):
    frames = [segmenter(np.rot90(rgb, turns)) for rgb in clear[:5]]
    assert feed(watch, frames, start=1)[-1].state in ALARMS


def test_mild_doubt_and_thin_lines_are_no_blob(watch, seen):
    watch.change_settings(MonitorSettings(corridor="[[0, 0], [1, 0], [1, 1], [0, 1]]"))
    mild = np.full_like(seen[0].coarse_score, seen[0].info.gamma - 0.05)
    for prediction in (replace(seen[0], coarse_score=mild), with_doubt(seen[0], np.s_[50:52])):
        assert watch.meter(prediction).measured["corridor"] == 0


@pytest.mark.parametrize("rate", [0.5, 1, 2])
def test_an_alarm_ends_on_a_slow_camera_too(watch, seen, rate):
    assert feed(watch, [with_doubt(p, np.s_[:]) for p in seen], start=1)[-1].state == "out_of_odd"
    times = 2 + np.arange(1, 7) / rate
    states = [watch.observe(p, 50 + t, t).state for p, t in zip(seen, times, strict=False)]
    assert (states[0], states[-1]) == ("out_of_odd", "in_odd")


def test_a_corridor_without_a_limit_is_named(watch):
    corridor = "[[0, 0], [1, 0], [1, 1]]"
    watch.change_settings(MonitorSettings(corridor=corridor))
    assert ["corridor has no limit" in notice for notice in watch.notices()] == [True]
    assert "corridor_blob" not in watch.limits()
    watch.change_settings(MonitorSettings(corridor=corridor, max_corridor_blob=0.1))
    assert watch.limits()["corridor_blob"] == 0.1
    assert not any("no limit" in notice for notice in watch.notices())


def test_an_alarm_names_every_signal_that_was_out_until_it_ends(watch, seen):
    lost = feed(watch, [with_doubt(p, np.s_[:]) for p in seen], start=1)[-1]
    after = feed(watch, seen * 3, start=2)
    assert (lost.inside, after[0].inside) == (False, True)
    assert {"expected_accuracy", "uncertain_fraction"} <= set(lost.out)
    assert (after[15].out, after[-1].out) == (lost.out, ())
