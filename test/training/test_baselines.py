import json
import time
from functools import partial

import numpy as np
import pytest
import tiny
import torch
from pytorch_ood import detector
from scipy.stats import multivariate_normal

from training import table
from training.comparison.baselines import SCORERS
from training.comparison.bootstrap import half_interval, merged_bins, resampled_figures
from training.comparison.feature_models import GaussianMixture, Mahalanobis, Vim
from training.comparison.perturbation import odin_confidence
from training.comparison.plan import plan_jobs
from training.comparison.plan_schema import load_plans
from training.comparison.scoring import evaluate
from training.comparison.step_curves import curve
from training.comparison.table_report import Row, gain
from training.comparison.threshold_studies import across_domains, few_labels
from training.engine.jobs import Job, run_jobs
from training.networks.build import build_network
from uncert_seg_ros.metrics.detection import Detection
from uncert_seg_ros.metrics.tally import PixelCounter
from uncert_seg_ros.support.files import shipped


@pytest.fixture
def fitted():
    torch.manual_seed(0)
    labels = torch.arange(600) % 3
    features = torch.randn(600, 8) @ (torch.eye(8) + 0.2 * torch.randn(8, 8))
    return features + 3 * torch.randn(3, 8)[labels], labels, 3 * torch.randn(50, 8)


def test_mahalanobis_is_pytorch_oods(fitted):
    features, labels, queries = fitted
    theirs = detector.Mahalanobis(None).fit_features(features, labels).predict_features(queries)
    ratios = Mahalanobis.fit(features, labels)(queries) / theirs
    assert ratios.max() < 0 and ratios.std() < -0.002 * ratios.mean()  # they differ by a factor


def test_vim_is_pytorch_oods(fitted):
    features, labels, queries = fitted
    weight, bias = torch.randn(3, 8), torch.randn(3)
    theirs = detector.ViM(None, 4, weight, bias).fit_features(features, labels)
    ours = Vim.fit(features, weight, bias, 4)(queries)
    torch.testing.assert_close(
        ours, -theirs.predict_features(queries).float(), atol=0.01, rtol=1e-3
    )


def test_odin_is_pytorch_oods(fitted):
    model = torch.nn.Sequential(torch.nn.Linear(8, 9), torch.nn.Tanh(), torch.nn.Linear(9, 3))
    theirs = detector.ODIN(model, eps=0.1, temperature=1).predict(fitted[2])
    ours = odin_confidence(model, fitted[2], temperature=1, step=0.1).exp().float() / 3
    torch.testing.assert_close(ours, -theirs)


def test_the_mixture_is_scipys(fitted):
    features, labels, queries = fitted
    groups = [features[labels == label].numpy() for label in range(3)]
    parts = [multivariate_normal(g.mean(0), np.cov(g.T, bias=True)).logpdf(queries) for g in groups]
    expected = np.logaddexp.reduce(parts) - np.log(3) + 4 * np.log(2 * np.pi)
    assert GaussianMixture.fit(features, labels)(queries).numpy() == pytest.approx(expected, 0.01)


def test_dum_has_spectrally_normalised_layers():
    network = build_network(tiny.recipe("supervised", "network.spectral_norm=true"))
    weight = network.backbone.encoder.conv1.weight.detach().flatten(1)
    assert torch.linalg.matrix_norm(weight, 2) == pytest.approx(1, abs=0.05)


def tallies(shift, count=30):
    """Pixels are right above a score of `shift`, and wrong below."""
    rng, found = np.random.default_rng(0), []
    for _ in range(count):
        score = rng.random(400, np.float32)
        wrong = (score + rng.normal(0, 0.05, 400) < shift).astype(np.uint8)
        found.append(PixelCounter(2, "cosine", 0.5)(np.zeros(400, np.uint8), wrong, score))
    return found


def test_the_bootstrap_interval_is_that_of_a_mean_over_images():
    images = tallies(0.3)
    accuracies = [tally.figures()["accuracy"] for tally in images]
    half = half_interval(resampled_figures(images)["accuracy"])
    assert half == pytest.approx(1.96 * np.std(accuracies) / 30**0.5, rel=0.25)


def test_merging_bins_keeps_the_auroc_and_the_average_precision():
    histograms = np.stack([tally.histogram for tally in tallies(0.9, 200)])
    fine, merged = (Detection.sweep(x.sum(axis=0)) for x in (histograms, merged_bins(histograms)))
    assert len(merged.recall) < 520
    assert (merged.auroc(), merged.aupr()) == pytest.approx((fine.auroc(), fine.aupr()), abs=1e-3)


def test_a_gain_is_paired_over_images_and_counts_the_seeds_spread():
    by_image = np.random.default_rng(0).normal(0, 0.1, 200)

    def row(*means, against=()):
        seeds = [{"figures": {"x": m}, "resamples": {"x": m + by_image}} for m in means]
        return Row(seeds, None, against=against)

    rows = {"weak": row(0.1), "strong": row(0.5)}
    rows["steady"] = row(0.6, 0.6, against=("weak", "strong"))
    rows["erratic"] = row(0.4, 0.8, against=("strong",))
    assert gain(rows, "steady", dict, "x") == pytest.approx((0.1, 0))
    assert gain(rows, "erratic", dict, "x") == pytest.approx((0.1, 0.2))


def test_jobs_wait_for_what_they_need_and_outlive_anothers_failure(tmp_path):
    (tmp_path / "a").write_text("")
    jobs = {
        "fails": Job((tmp_path / "none").unlink),
        "needs it": Job((tmp_path / "never").touch, ["fails"]),
        "first": Job(partial((tmp_path / "a").rename, tmp_path / "b")),
        "second": Job(partial((tmp_path / "b").rename, tmp_path / "c"), ["first"]),
    }
    with pytest.raises(FileNotFoundError, match="none"):
        run_jobs(jobs, 2)
    assert [path.name for path in tmp_path.iterdir()] == ["c"]


def test_jobs_go_by_rank_and_stop_when_the_time_is_up(tmp_path):
    order = []
    ranked = {rank: Job(partial(order.append, rank), rank=(rank,)) for rank in (2, 0, 1)}
    assert run_jobs(ranked, 1) == 0 and order == [0, 1, 2]
    jobs = {"endless": Job(partial(time.sleep, 3600)), "next": Job((tmp_path / "never").touch)}
    assert run_jobs(jobs, 1, minutes=0.005) == 2
    assert not list(tmp_path.iterdir())


def test_a_curve_is_the_mean_over_the_sets_and_runs_on_through_the_stages():
    checks = [("a", 0, 0.25), ("a", 0, 0.75), ("a", 10, 0.5), ("b", 0, 0.5), ("b", 5, 1)]
    history = [dict(zip(("stage", "step", "miou"), check, strict=True)) for check in checks]
    assert curve(history, "miou") == {0: 0.5, 10: 0.5, 15: 1}


def test_the_threshold_studies_find_a_misplaced_gamma():
    found = few_labels(tallies(0.2), splits=5)
    assert found["0"][0] == pytest.approx(0.7, abs=0.02)
    assert 0.94 < found["1"][0] < found["all"][0]
    domains = {name: sum(x[1:], x[0]) for name, x in {"a": tallies(0.2), "b": tallies(0.5)}.items()}
    lost = across_domains(domains)
    assert lost["a"]["a"] == 0 and lost["a"]["b"] > 0.1 and lost["training"]["b"] < 0.03


@pytest.mark.parametrize("path", sorted(shipped("config/tables").iterdir()), ids=lambda p: p.stem)
def test_a_shipped_plan_has_valid_recipes_and_rows(tmp_path, path):
    plans = load_plans(path.stem)
    scored = {name[:2] for name in plan_jobs(plans, tmp_path, []) if isinstance(name, tuple)}
    assert scored == {(title, part) for part, plan in plans.items() for title in plan.rows}


def test_the_table_scores_every_baseline_and_resumes(tmp_path, capsys):
    options = "schedule: one_cycle, loss_stride: 2"
    plain = [*tiny.overrides("supervised", 40, options), "network.dropout=0.2"]
    few = [{"name": "rendered", "split": "test", "frames": 2}]
    plan = {
        "starts": {"a": {"recipe": "rendered", "overrides": plain}},
        "runs": {
            "b": {"recipe": "rendered", "overrides": [*plain, "stages.only.steps=10"], "init": "a"},
        },
        "rows": {
            name: {
                "runs": ["a", "b"] if "ensemble" in name else ["a"],
                "scorer": name,
                "plot": True,
                "against": ["softmax"],
            }
            for name in SCORERS
        },
        "tune_on": [few[0] | {"split": "val", "frames": 1}],
        "test_on": {"Clear": few},
    }
    (tmp_path / "plan.yaml").write_text(json.dumps(plan))
    arguments = ["--plan", str(tmp_path / "plan.yaml"), "--out", str(tmp_path)]
    assert table.main(arguments) == 0
    scores = [json.loads(path.read_bytes()) for path in tmp_path.glob("scores/*.json")]
    assert sorted(s["passes"] for s in scores) == [1, 1, 1, 1, 1, 1, 2, 2, 4, 4, 8, 8]
    aurocs = sorted(s["domains"]["Clear"]["figures"]["auroc"] for s in scores)
    assert aurocs[len(aurocs) // 2] > 0.7 and len(set(aurocs)) >= len(SCORERS) - 1
    assert (tmp_path / "curves.png").exists() and (tmp_path / "examples.png").exists()
    own = json.loads(next(tmp_path.glob("scores/a-own-*.json")).read_bytes())["domains"]["Clear"]
    (one_by_one,) = evaluate(tmp_path / "a", [json.dumps(few[0])])["results"]
    for figure in ("accuracy", "auroc"):
        assert own["figures"][figure] == pytest.approx(one_by_one[figure], abs=0.01)
    assert "AUROC over the best control" in capsys.readouterr().out
    assert table.main(arguments) == 0
    assert capsys.readouterr().out.strip() == (tmp_path / "table.md").read_text().strip()
