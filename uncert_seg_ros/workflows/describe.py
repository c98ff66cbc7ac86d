"""What a model file holds, in words."""

import argparse
from argparse import Namespace
from typing import Any

from tabulate import tabulate

from uncert_seg_ros import arguments
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.perception.model_file import ModelFile


def describe_calibration(report: dict[str, Any]) -> str:
    low, high = report["false_alarms_per_hour_interval"]
    lines = [
        f"{report['frames']} frames ({report['distinct_frames']} distinct, "
        f"{60 * report['hours']:.1f} min) of {', '.join(report.get('inputs', []))}",
        f"{report['false_alarms']} false alarms on held-out stretches: "
        f"{low:.3g} to {high:.4g} an hour (95%), for a budget of {report['budget_per_hour']:g}",
    ]
    if not report["budget_supported"]:
        lines.append(
            "the footage is too short to support the budget: "
            f"that takes at least {report['hours_needed']:.2g} hours"
        )
    if "added_frames" in report:
        lines.append(f"widened by {report['added_frames']} frames, which the rate above leaves out")
    for entry in report.get("left_out", []):
        named = ", ".join(map(str, entry["frames"])) + "…" * (entry["count"] > len(entry["frames"]))
        lines.append(
            f"left out {entry['count']} {entry['cause']} frames of {entry['input']}: {named}"
        )
    if detects := report.get("detects"):
        found = (f"{kind} {severity or 'NEVER'}" for kind, severity in detects.items())
        lines.append(f"alarms on its own footage from severity (of 1): {', '.join(found)}")
    if (blob := report.get("corridor_blob", 1)) < 1:
        lines.append(f"with the same corridor, it alarms on a blob over {blob:.2%} of it")
    if report.get("must_alarm"):
        lines.append(f"alarms on {', '.join(report['must_alarm'])}, as asked")
    return "\n".join(lines)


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
        "sha256": model.sha256,
    }
    return tabulate([row for row in rows.items() if row[1]], tablefmt="plain")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", help="default: the shipped one")
    arguments.size_option(parser)


def run(args: Namespace) -> None:
    print(describe_model(Parameters.of(arguments.given_parameters(args)).node.read_model()))
