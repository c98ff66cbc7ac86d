"""A calibration's report, in words."""

from typing import Any

from uncert_seg_ros.calibration.miss_rate import RiskBound


def _trial(report: dict[str, Any]) -> list[str]:
    if "inside" not in report:
        return [
            "an earlier release counted its false alarms on the footage that it was fitted to, "
            "and without the floor: calibrate again for a true count"
        ]
    shares = (f"{name} {hits / count:.1%}" for name, (hits, count) in report["inside"].items())
    lines = [f"held-out frames inside the limits: {', '.join(shares)}"]
    if report["camera_faults"]:
        lines.append(f"{report['camera_faults']} frames had a camera fault: replay says which")
    if not report["hours"]:
        return [*lines, "false alarms were not counted, since that takes continuous video"]
    (low, high), budget = report["false_alarms_per_hour_interval"], report["budget_per_hour"]
    causes = ", ".join(f"{n} by {name}" for name, n in report["false_alarms_by_signal"].items())
    lines.append(
        f"{report['false_alarms']} false alarms{causes and f' ({causes})'} in "
        f"{60 * report['hours']:.1f} min of held-out video: {low:.3g} to {high:.4g} an hour (95%), "
        f"for a budget of {budget:g}"
    )
    if low > budget:
        lines.append("that is over the budget: replay the footage to see where it alarms")
    elif not report["budget_supported"]:
        lines.append(
            "the footage is too short to support the budget: "
            f"that takes at least {report['hours_needed']:.2g} hours"
        )
    return lines


def describe_calibration(report: dict[str, Any]) -> str:
    lines = [
        f"{report['frames']} frames ({report['distinct_frames']} distinct) "
        f"of {', '.join(report.get('inputs', []))}",
        *_trial(report),
    ]
    if "added_frames" in report:
        lines.append(
            f"widened by {report['added_frames']} frames, which the figures above leave out"
        )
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


def describe_miss_rate(stored: dict[str, Any]) -> str:
    """Empty for a calibration without one."""
    return RiskBound(**stored["miss_rate"]).describe() if "miss_rate" in stored else ""
