"""What a model file holds, in words."""

import argparse
from argparse import Namespace

from tabulate import tabulate

from uncert_seg_ros.calibration.wording import describe_calibration, describe_miss_rate
from uncert_seg_ros.commands import arguments
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.pipeline.parameters import Parameters


def _calibrated(is_given: bool, origin: str | None) -> str:
    return is_given * (f"calibrated on {origin}" if origin else "NOT calibrated")


def describe_model(model: ModelFile) -> str:
    info, training = model.info, model.info.training
    rows = {
        "classes": ", ".join(f"{index} {name}" for index, name in enumerate(info.class_names)),
        "input": "uint8 RGB, "
        + (
            f"stretched to {info.fixed_size[1]}x{info.fixed_size[0]}"
            if info.fixed_size
            else f"shorter side {info.input_size}, sides a multiple of {info.multiple}"
        ),
        "other sizes": ", ".join(sorted(info.other_sizes or {}, key=int)),
        "score": f"{training.get('score', info.score_kind)}, uncertain below γ = {info.gamma:.4f}",
        "expected accuracy": "fitted" if info.accuracy_map else "not fitted, so it sets no floor",
        "chances": _calibrated(info.has_chances, training.get("chances_from"))
        or "only for each pixel's own label",
        "unknown things": _calibrated(info.has_unknown, training.get("unknown_from"))
        or "it cannot tell",
        "γ from": training.get("gamma_from"),
        "method": training.get("method"),
        "passes": training.get("passes"),
        "precision": training.get("precision"),
        "trained on": training.get("description"),
        "terms": training.get("terms"),
        "COLLAPSED": training.get("collapse"),
        "ODD": describe_calibration(info.calibration["report"])
        if info.calibration
        else "uncalibrated",
        "miss rate": describe_miss_rate(info.calibration or {}),
        "sha256": model.sha256,
    }
    return tabulate([row for row in rows.items() if row[1]], tablefmt="plain")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", help="default: the shipped one")
    arguments.size_option(parser)


def run(args: Namespace) -> None:
    print(describe_model(Parameters.of(arguments.given_parameters(args)).node.read_model()))
