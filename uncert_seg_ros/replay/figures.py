"""Every figure of a replay: its words, its unit, which way is better, and how drives add up."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from uncert_seg_ros.odd.signals.table import SIGNALS

Unit = Literal["count", "number", "share", "seconds", "speed", "metres"]
HIGHER, LOWER = 1, -1


@dataclass(frozen=True)
class Figure:
    title: str
    unit: Unit
    over: str  # a fleet's is the "sum", the "max", or the mean weighted by the figure named here
    better: int = 0
    hint: str = ""
    headline: bool = False


def _labelled(
    title: str, unit: Unit, better: int, hint: str = "", headline: bool = False
) -> Figure:
    return Figure(title, unit, "labelled_frames", better, hint, headline)


DRIVE_FIGURES = {
    "alarms": Figure("Alarms", "count", "sum", LOWER, "none is good", True),
    "stopped_seconds": Figure(
        "Time stopped", "seconds", "sum", LOWER, "in an alarm, or without a verdict", True
    ),
    "in_odd_share": Figure(
        "Time in the ODD", "share", "duration", HIGHER, "all but start-up is good", True
    ),
    "inside_share": Figure(
        "Frames inside the limits",
        "share",
        "frames",
        HIGHER,
        "each frame alone; under 95%, expect alarms",
        True,
    ),
    "mean_speed_limit": Figure(
        "Speed limit, on average", "speed", "duration", 0, "over the drive's time", True
    ),
    "frames": Figure("Frames", "count", "sum"),
    "unreadable_frames": Figure("Unreadable frames", "count", "sum", LOWER, "none is good"),
    "duration": Figure("Length", "seconds", "sum"),
    "doubt_seconds": Figure(
        "Time without a verdict", "seconds", "sum", LOWER, "none is good; start-up is left out"
    ),
    "gap_seconds": Figure("Time with a silent camera", "seconds", "sum", LOWER, "none is good"),
    "unknown_share": Figure(
        "Share of time without a verdict", "share", "duration", LOWER, "start-up alone is good"
    ),
    "leaving_odd_share": Figure("Time leaving the ODD", "share", "duration", LOWER),
    "out_of_odd_share": Figure("Time out of the ODD", "share", "duration", LOWER),
    **{
        f"mean_{signal.figure}": Figure(
            f"{signal.title}, on average",
            "share" if signal.is_share else "number",
            "frames",
            HIGHER if signal.low_is_bad else LOWER,
        )
        for signal in SIGNALS
        if signal.figure
    },
}
LABEL_FIGURES = {
    "accuracy": _labelled("True accuracy", "share", HIGHER, "of the labelled pixels", True),
    "miou": _labelled(
        "Class overlap (mIoU)", "number", HIGHER, "1 is perfect; rare classes count as much", True
    ),
    "people_missed": Figure(
        "People missed", "count", "sum", LOWER, "counted anew in each frame", True
    ),
    "people": Figure("People in the true labels", "count", "sum"),
    "certain_accuracy": _labelled(
        "Accuracy of certain pixels", "share", HIGHER, "well above the true accuracy is good", True
    ),
    "auroc": _labelled(
        "Doubt finds errors (AUROC)", "number", HIGHER, "0.5 is chance; above 0.85 is good", True
    ),
    "labelled_frames": Figure("Frames with labels", "count", "sum"),
    "certain_share": _labelled(
        "Pixels that are certain", "share", 0, "higher is better, at the same accuracy"
    ),
    "p_ac": _labelled("Pixels both right and certain", "share", HIGHER, "higher is better"),
    "a_md": _labelled(
        "Pixels right and certain, or wrong and uncertain", "share", HIGHER, "higher is better"
    ),
    "f05": _labelled(
        "F0.5 of the certain pixels", "number", HIGHER, "1 is perfect; a certain error weighs most"
    ),
    "best_f05": _labelled(
        "F0.5 at its best threshold",
        "number",
        HIGHER,
        "if this is much higher than the row above, set γ again with calibrate --precision",
    ),
    "best_f05_p_ac": _labelled("Pixels right and certain at the best F0.5", "share", HIGHER),
    "best_a_md": _labelled("Certainty fits being right, at its best threshold", "share", HIGHER),
    "best_a_md_p_ac": _labelled("Pixels right and certain at that threshold", "share", HIGHER),
    "aupr": _labelled(
        "Average precision of certainty (AUPR)",
        "number",
        HIGHER,
        "1 is perfect; chance gives the true accuracy",
    ),
    "ause": _labelled("Gap to the ideal ranking of errors (AUSE)", "number", LOWER, "0 is perfect"),
    "ece": _labelled(
        "Error of the stated chance of being right (ECE)", "number", LOWER, "under 0.05 is good"
    ),
}
EXIT_FIGURES = {
    "misses": Figure("True exits missed", "count", "sum", LOWER, "none is good", True),
    "false_alarms": Figure("False alarms", "count", "sum", LOWER, "none is good", True),
    "false_alarms_per_hour": Figure("False alarms an hour", "number", "duration", LOWER),
    "mean_delay": Figure(
        "Delay of alarms, on average", "seconds", "alarms", LOWER, "under half a second is good"
    ),
    "max_delay": Figure("Longest delay", "seconds", "max", LOWER),
}
FIGURES = DRIVE_FIGURES | LABEL_FIGURES | EXIT_FIGURES

# Of two results of the same frames.
PAIR_FIGURES = {
    "alarms_gained": Figure("Alarms gained", "count", "sum", hint="where the old model had none"),
    "alarms_lost": Figure("Alarms lost", "count", "sum", hint="where the new model has none"),
    "disagreement": Figure(
        "Pixels labelled differently", "share", "frames", hint="on the stored frames"
    ),
    "verdict_disagreement": Figure(
        "Frames on which only one model stops", "share", "frames", hint="of all frames"
    ),
}


def true_classes(summary: Mapping[str, Any]) -> list[str]:
    """The classes that the true labels show. Version 1 does not say: there, an overlap shows it."""
    return [kind["name"] for kind in summary["classes"] if kind.get("labelled", kind["iou"])]
