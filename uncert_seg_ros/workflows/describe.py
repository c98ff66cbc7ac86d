"""What a model file holds, in words."""

from typing import Any

from tabulate import tabulate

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
    return "\n".join(lines)


def describe_model(model: ModelFile) -> str:
    info, training = model.info, model.info.training
    rows = {
        "classes": ", ".join(f"{index} {name}" for index, name in enumerate(info.class_names)),
        "input": f"uint8 RGB, shorter side {info.input_size}, sides a multiple of {info.multiple}",
        "score": f"{info.score_kind}, uncertain below γ = {info.gamma:.4f}",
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
