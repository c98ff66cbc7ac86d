"""Every figure of a replay: its words, its unit, which way is better, and how drives add up."""

from dataclasses import dataclass
from typing import Literal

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
    lasts: str = ""  # of a count: the figure of its time. Fewer that last longer are no gain


def _labelled(
    title: str, unit: Unit, better: int, hint: str = "", headline: bool = False
) -> Figure:
    return Figure(title, unit, "labelled_frames", better, hint, headline)


DRIVE_FIGURES = {
    "stops": Figure(
        "Stops", "count", "sum", LOWER, "the speed limit fell to 0", True, "standstill_seconds"
    ),
    "standstill_seconds": Figure(
        "Time stopped", "seconds", "sum", LOWER, "with a speed limit of 0, after start-up", True
    ),
    "needless_stops": Figure(
        "Probably needless stops",
        "count",
        "sum",
        LOWER,
        "the robot drove on",
        True,
        "stopped_while_driven",
    ),
    "stopped_while_driven": Figure(
        "Time stopped while driven",
        "seconds",
        "sum",
        LOWER,
        "the limit was 0, and the odometry moved",
        True,
    ),
    "alarms": Figure("Alarms", "count", "sum", LOWER, "none is good", True, "stopped_seconds"),
    "stopped_seconds": Figure(
        "Time outside the ODD", "seconds", "sum", LOWER, "in an alarm, or without a verdict", True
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
    "unknown_things_blocked": Figure(
        "Unknown things that block",
        "share",
        "unknown_things",
        HIGHER,
        "of made-up things that were pasted on the ground; compare it between models",
    ),
    "unknown_things": Figure("Unknown things pasted", "count", "sum", hint="on sure ground"),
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
    "stops_gained": Figure("Stops gained", "count", "sum", hint="where the old model had none"),
    "stops_lost": Figure("Stops lost", "count", "sum", hint="where the new model has none"),
    "sure_people": Figure(
        "Near people that the old model is sure of",
        "count",
        "sum",
        hint="in the stored frames without labels",
    ),
    "people_lost": Figure("Near people lost", "count", "sum", hint="that the new model misses"),
    "people_gained": Figure("Near people gained", "count", "sum", hint="that the old model misses"),
    "unknown_things_of_both": Figure("Unknown things that test both", "count", "sum"),
    "unknown_things_lost": Figure(
        "Unknown things lost", "count", "sum", hint="that block only the old model"
    ),
    "unknown_things_gained": Figure(
        "Unknown things gained", "count", "sum", hint="that block only the new model"
    ),
    "disagreement": Figure(
        "Pixels labelled differently", "share", "frames", hint="on the stored frames"
    ),
    "verdict_disagreement": Figure(
        "Frames on which only one model is in the ODD", "share", "frames", hint="of all frames"
    ),
}


def words_of(name: str) -> Figure:
    """Also of `iou.CLASS` and `agreement.CLASS`."""
    figure, _, kind = name.partition(".")
    of_class = {
        "iou": _labelled(f"Overlap of {kind} with the truth (IoU)", "number", HIGHER),
        "agreement": Figure(f"Agreement on {kind}", "number", "frames"),
    }
    return (of_class if kind else FIGURES | PAIR_FIGURES)[figure]


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def in_unit(value: float, unit: Unit, is_change: bool = False) -> str:
    sign = "+" * is_change
    if unit == "share":
        return f"{100 * value:{sign}.1f}{' points' if is_change else '%'}"
    digits = {"count": int(value % 1 > 1e-6), "number": 3, "speed": 2}.get(unit, 1)
    symbol = {"seconds": " s", "speed": " m/s", "metres": " m"}.get(unit, "")
    return f"{value:{sign}.{digits}f}{symbol}"
