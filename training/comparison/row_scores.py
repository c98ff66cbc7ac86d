"""Everything that a table says of one row, for one seed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from training.comparison.anomalies import anomaly_histogram, ranking_figures
from training.comparison.baselines import Scorer, Trained, tuned
from training.comparison.bootstrap import merged_bins, resampled_figures, resampled_sums
from training.comparison.table_report import FIGURES, example
from training.comparison.threshold_studies import across_domains, few_labels
from training.deployment.predictor import total
from training.engine.scored_frames import ScoredFrames
from training.networks.frames import milliseconds
from training.recipes.data_schema import SetSpec
from uncert_seg_ros.metrics.detection import Detection
from uncert_seg_ros.metrics.tally import Tally


def _figures(tallies: Sequence[Tally]) -> dict[str, Any]:
    resamples = resampled_figures(tallies)
    return {"figures": total(tallies).figures(), "resamples": {f: resamples[f] for f in FIGURES}}


def _anomalies(scorer: Scorer, frames: ScoredFrames) -> dict[str, Any]:
    outputs = frames.outputs(scorer.for_the_host)
    images = np.stack([anomaly_histogram(t, score, scorer.scale) for t, _, score in outputs])
    resamples = list(map(ranking_figures, resampled_sums(merged_bins(images))))
    return {
        "figures": ranking_figures(images.sum(axis=0)),
        "resamples": {name: [round(r[name], 5) for r in resamples] for name in resamples[0]},
    }


def _with_merged_bins(tallies: Sequence[Tally]) -> list[Tally]:
    merged = merged_bins(np.stack([tally.histogram for tally in tallies]))
    return [replace(t, histogram=h) for t, h in zip(tallies, merged, strict=True)]


def score_row(
    trained: Trained,
    scorer_name: str,
    tune_on: Sequence[SetSpec],
    test_on: dict[str, list[SetSpec]],
    anomalies: dict[str, SetSpec],
) -> tuple[dict[str, Any], np.ndarray]:
    """The figures, and a strip of example masks."""
    settings, scorer = tuned(scorer_name, trained, tune_on)
    predictor, has_gamma = trained.predictor(scorer), not np.isnan(scorer.gamma)
    domains, wholes, masks = {}, {}, []
    for domain, specs in test_on.items():
        sets = list(map(trained.frames, specs))
        pairs = [pair for frames in sets for pair in trained.tallies(scorer, frames)]
        wholes[domain] = whole = total([known for known, _ in pairs])
        known, with_void = map(_with_merged_bins, zip(*pairs, strict=True))
        domains[domain] = _figures(known) | {
            "void_as_error": _figures(with_void),
            "curves": Detection.sweep(whole.histogram).curves(),
            "few_labels": few_labels(known) if has_gamma else None,
        }
        first = sets[0].image_set.samples[0].read_image()
        masks.append(example(predictor, first, whole, trained.recipe))
    frame = np.zeros((360, 640, 3), np.uint8)
    scores = {
        "settings": settings,
        "passes": scorer.passes,
        "ms": milliseconds(lambda: predictor.predict(frame)),
        "domains": domains,
        "anomalies": {name: _anomalies(scorer, trained.frames(s)) for name, s in anomalies.items()},
        "across_domains": across_domains(wholes) if has_gamma else None,
    }
    return scores, np.hstack(masks)
