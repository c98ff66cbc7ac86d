from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from uncert_seg_ros import InputError
from uncert_seg_ros.calibration.false_alarms import rate_interval
from uncert_seg_ros.calibration.fitting import Aim, widen
from uncert_seg_ros.calibration.footage import Footage
from uncert_seg_ros.calibration.procedure import calibrate_on
from uncert_seg_ros.calibration.screening import screened
from uncert_seg_ros.calibration.trial import raises_alarm
from uncert_seg_ros.calibration.wording import describe_calibration
from uncert_seg_ros.odd.places import Places
from uncert_seg_ros.odd.settings import MonitorSettings


def fit(drives, budget=1, **aims):
    return calibrate_on(drives, Aim(MonitorSettings(), 0.74, budget, **aims))[0]


def place(centre, frames=300, seed=0, stop=0):
    points = np.random.default_rng(seed).normal(centre, 1, (frames, 24))
    parked = np.vstack([points, points[-1:].repeat(stop, axis=0)])
    usual = {"featureless": 50, "corridor": 0, "expected_accuracy": 0.9, "uncertain_fraction": 0.1}
    columns = {k: np.full(len(parked), v, float) for k, v in (usual | {"elapsed": 0.1}).items()}
    varied = {name: columns[name][:frames, None] for name in usual}
    columns |= {k: np.zeros(len(parked)) for k in ("is_blank", "is_repeated", "has_camera_fault")}
    columns["number"] = np.arange(len(parked))
    distinct = np.arange(frames), varied, points[:, None], np.zeros((frames, 4))
    return Footage(columns, parked, *distinct, f"place {centre}")


def outside(calibration, footage):
    excesses = calibration.excesses(footage.reading(calibration.places), MonitorSettings())
    return (excesses["novelty"] > 0).mean()


def test_unlike_places_are_inside_and_the_gap_between_them_is_not():
    calibration = fit([place(0), place(10, 60)])
    assert [outside(calibration, place(c, seed=1)) > 0.1 for c in (0, 10, 5)] == [
        False,
        False,
        True,
    ]


def test_a_long_stop_does_not_move_the_limits():
    plain, parked = (fit([place(0, stop=n)]) for n in (0, 5000))
    assert parked.limits == plain.limits


def test_limits_hold_for_frames_that_the_fit_never_saw():
    assert outside(fit([place(0, 20)]), place(0, seed=1)) < 0.1


def test_short_footage_cannot_support_a_small_budget():
    reports = [fit([place(0)], budget).report for budget in (1, 3000)]
    assert [report["budget_supported"] for report in reports] == [False, True]


def test_widening_takes_in_the_stretch_and_no_more():
    before = fit([place(0)])
    after = widen(before, place(6, 30), MonitorSettings())
    assert outside(before, place(6, 30)) == 1
    assert outside(after, place(6, 30)) == 0
    assert outside(after, place(0)) <= outside(before, place(0))
    assert outside(after, place(-6)) == 1


def test_the_distance_is_mahalanobis_where_the_spectrum_has_a_flat_floor():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(20000, 8)) + 3 * rng.normal(size=(20000, 1))
    ours = Places.fit(points, frames=30).distances(points[:200])[0]
    centred = points[:200] - points.mean(axis=0)
    exact = np.sqrt((centred @ np.linalg.inv(np.cov(points.T)) * centred).sum(axis=1))
    assert np.std(ours / exact) < 0.02 * np.mean(ours / exact)


@pytest.mark.parametrize("count", [0, 1, 7, 400])
def test_the_rate_interval_is_garwoods(count):
    low = stats.chi2.ppf(0.025, 2 * count) / 2 if count else 0
    assert rate_interval(count, 2) == pytest.approx(
        (low / 2, stats.chi2.ppf(0.975, 2 * count + 2) / 4)
    )


def test_a_few_stray_frames_are_left_out_but_a_second_place_is_not():
    drive = place(0)
    drive.descriptors[[50, 51, 200]] += 12
    assert screened([drive], 0)[0].left_out == {"outlying": [50, 51, 200]}
    assert not any(d.left_out for d in screened([place(0), place(12, 60)], 0))


def test_the_margin_narrows_for_footage_that_must_alarm_or_the_fit_is_refused():
    settings, near = MonitorSettings(), place(0.85, 30, seed=1)
    plain = fit([place(0)])
    narrowed = fit([place(0)], must_alarm=[near])
    assert not raises_alarm(plain, near, settings) and raises_alarm(narrowed, near, settings)
    with pytest.raises(InputError, match="no limits both alarm on place 0 and"):
        fit([place(0)], must_alarm=[place(0, 30, seed=1)])


@pytest.mark.parametrize(("frames", "low", "high"), [(2, 0.001, 0.001), (5, 0.05, 0.063)])
def test_the_corridors_limit_lies_just_over_the_blobs_that_last(frames, low, high):
    drive = place(0)
    drive.columns["corridor"][100 : 100 + frames] = 0.05
    assert low <= fit([drive]).limits["corridor_blob"] <= high + 1e-3


def test_frames_that_screening_leaves_out_still_count_as_false_alarms():
    drive = place(0)
    drive.descriptors[50:56] += 12
    drive.columns["expected_accuracy"][220:226] = 0.5
    report = fit([drive]).report
    assert {entry["cause"] for entry in report["left_out"]} == {"outlying", "lost"}
    assert report["false_alarms_by_signal"] == {"novelty": 1, "expected_accuracy": 1}
    assert report["inside"]["place 0"][0] <= 288
    assert "over the budget" in describe_calibration(report)


def test_a_margin_that_only_one_stretch_needs_is_not_proved_by_that_stretch():
    drive = place(0)
    drive.columns["uncertain_fraction"][150:160] = 0.4
    calibration = fit([drive])
    assert not raises_alarm(calibration, drive, MonitorSettings())
    assert calibration.report["false_alarms_by_signal"] == {"uncertain_fraction": 1}


def test_stills_give_a_share_of_frames_and_no_rate_of_alarms():
    stills = replace(place(0), is_continuous=False)
    stills.columns["expected_accuracy"][100:130] = 0.5
    report = fit([stills]).report
    assert (report["false_alarms"], report["hours"], report["budget_supported"]) == (0, 0, False)
    assert report["inside"]["place 0"][0] / 300 == pytest.approx(0.9, abs=0.02)
    assert "not counted" in describe_calibration(report)


def test_other_settings_than_the_calibrations_are_named():
    calibration = fit([place(0)])
    assert calibration.notices(MonitorSettings(camera_timeout=2.0)) == []
    (notice,) = calibration.notices(MonitorSettings(min_expected_accuracy=0.8))
    assert "min_expected_accuracy 0.74" in notice
