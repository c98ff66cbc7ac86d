"""`--fail-on`: conditions on figures, for replay and for compare."""

import math
import operator
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from uncert_seg_ros.replay.figures import (
    DRIVE_FIGURES,
    EXIT_FIGURES,
    LABEL_FIGURES,
    PAIR_FIGURES,
    in_unit,
    words_of,
)
from uncert_seg_ros.replay.results import Summary
from uncert_seg_ros.support.errors import InputError

_PARTS = {
    "change": "The change of {}",
    "change_low": "The lower end of the interval for the change of {}",
    "change_high": "The upper end of the interval for the change of {}",
}
# What the frames that are evidence for a gate must show, by its figure; else "in_odd".
_TOPICS = {
    **dict.fromkeys(LABEL_FIGURES, "accuracy"),
    **dict.fromkeys(("people_missed", "people_lost"), "people"),
    **dict.fromkeys(("stops", "stops_gained", "needless_stops"), "stops"),
    **dict.fromkeys(("standstill_seconds", "stopped_while_driven"), "stops"),
    **dict.fromkeys(("unknown_things_blocked", "unknown_things_lost"), "unknown_things"),
    "mean_speed_limit": "speed",
    "alarms_lost": "alarms_lost",
    "disagreement": "disagreement",
}
_COMPARISONS = {
    "<=": (operator.le, "over"),
    ">=": (operator.ge, "under"),
    "<": (operator.lt, "at least"),
    ">": (operator.gt, "at most"),
}
_GATE = re.compile(
    rf"(?P<figure>\w+)(?P<kind>\.[^<>]+?)??(?P<part>\.(?:{'|'.join(_PARTS)}))?"
    r" *(?P<comparison>[<>]=?) *(?P<bound>[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)",
    re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True)
class Finding:
    gate: str
    outcome: Literal["passed", "failed", "unmeasured"]
    text: str
    topic: str = ""  # of the frames that are its evidence
    is_of_change: bool = True  # and not of the new result alone
    title: str = ""

    def __str__(self) -> str:
        return f"{self.gate}: {self.text}"


@dataclass(frozen=True)
class Gate:
    """FIGURE[.CLASS][.PART] COMPARISON BOUND. It fails where that holds, or cannot be measured."""

    figure: str
    kind: str  # a class's name, or * for each class
    part: str
    comparison: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> "Gate":
        if not (found := _GATE.fullmatch(text.strip())):
            raise InputError(
                f"--fail-on '{text}' must look like 'alarms>0' or 'iou.vehicle<0.5', in quotes"
            )
        kind, part = ((found[name] or "")[1:] for name in ("kind", "part"))
        figure, bound = found["figure"].lower(), float(found["bound"])
        return cls(figure, kind, part.lower(), found["comparison"], bound)

    def check_figure(self, plain: Collection[str], of_classes: Collection[str], more: str) -> None:
        if self.figure not in (of_classes if self.kind else plain):
            named = ".".join(filter(None, (self.figure, self.kind)))
            known = [*plain, *(f"{name}.CLASS" for name in of_classes)]
            raise InputError(f"--fail-on: '{named}' is not one of {', '.join(known)}; {more}")

    def findings(self, values: Mapping[str, Any], each_class: Sequence[str]) -> list[Finding]:
        """`values` go by FIGURE[.CLASS]. `each_class` is what * stands for."""
        kinds = each_class if self.kind == "*" and each_class else [self.kind]
        names = (".".join(filter(None, (self.figure, kind))) for kind in kinds)
        found = [self._finding(name, values.get(name)) for name in names]
        if len(found) > 1 and not (failed := [x for x in found if x.outcome == "failed"]):
            gate = self._finding(f"{self.figure}.*", self.bound).gate
            return [Finding(gate, "passed", "No class is past this bound.", title="Each class")]
        return failed if len(found) > 1 else found

    def _finding(self, name: str, value: float | None) -> Finding:
        words, (fails, wanted) = words_of(name), _COMPARISONS[self.comparison]
        gate = ".".join(filter(None, (name, self.part))) + f"{self.comparison}{self.bound:g}"
        subject = _PARTS.get(self.part, "{}").format(f"'{words.title}'")
        if value is None or math.isnan(value):
            return Finding(gate, "failed", f"{subject} is not measurable.", title=words.title)
        found, bound = (in_unit(x, words.unit, bool(self.part)) for x in (value, self.bound))
        return Finding(
            gate,
            "failed" if fails(value, self.bound) else "passed",
            f"{subject} is {found}, and must be {wanted} {bound}.",
            name if self.kind else _TOPICS.get(name, "in_odd"),
            bool(self.part) or name in PAIR_FIGURES,
            words.title,
        )


def missing_verdict(figures: Mapping[str, Any]) -> str:
    """Why no gate may pass this drive, or nothing. A monitor that is blind raises no alarm."""
    if not sum(figures[f"{state}_share"] for state in ("in_odd", "leaving_odd", "out_of_odd")):
        return "the drive had no verdict"
    silent = figures.get("gap_seconds") or 0
    if (figures.get("doubt_seconds") or 0) - silent > (figures["duration"] - silent) / 2:
        return "the drive had no verdict on most of its frames"
    return ""


class DriveGates:
    """Replay's gates. They are read before the replay, so that a misspelt one wastes no work."""

    def __init__(self, texts: Sequence[str], with_labels: bool, with_exits: bool) -> None:
        self._gates = [Gate.parse(text) for text in texts]
        known = [*DRIVE_FIGURES, *[*LABEL_FIGURES] * with_labels, *[*EXIT_FIGURES] * with_exits]
        for gate in self._gates:
            gate.check_figure(known, ["iou"] * with_labels, "--labels and --exits each give more")
            if gate.part:
                raise InputError(f"--fail-on: a .{gate.part} needs two results: use compare")

    def failures(self, summary: Summary) -> list[str]:
        """A line for each gate that the drive fails."""
        if not self._gates:
            return []
        values = summary["figures"] | {f"iou.{k['name']}": k["iou"] for k in summary["classes"]}
        shown = [kind["name"] for kind in summary["classes"] if kind["labelled"]]
        found = (finding for gate in self._gates for finding in gate.findings(values, shown))
        lines = [str(finding) for finding in found if finding.outcome == "failed"]
        return list(filter(None, [missing_verdict(summary["figures"]), *lines]))
