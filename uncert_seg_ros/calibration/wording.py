"""A calibration's report, in words."""

from typing import Any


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
