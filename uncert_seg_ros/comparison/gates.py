"""`--fail-on`: conditions on figures, for replay and for compare."""

import operator
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from uncert_seg_ros.replay.figures import DRIVE_FIGURES, EXIT_FIGURES, LABEL_FIGURES, true_classes
from uncert_seg_ros.support.errors import InputError

CHANGES = ("change", "change_low", "change_high")
_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_GATE = re.compile(
    rf"(?P<figure>\w+)(?P<kind>\.[^<>]+?)??(?P<part>\.(?:{'|'.join(CHANGES)}))?"
    r" *(?P<comparison>[<>]=?) *(?P<bound>[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)",
    re.IGNORECASE | re.ASCII,
)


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

    def failures(self, values: Mapping[str, float | None], each_class: Sequence[str]) -> list[str]:
        """`values` go by the names that gates have. `each_class` is what * stands for."""
        lines = []
        for kind in each_class if self.kind == "*" and each_class else [self.kind]:
            name = ".".join(filter(None, (self.figure, kind, self.part)))
            value = values.get(name)
            if value is None or _COMPARISONS[self.comparison](value, self.bound):
                found = "not measurable" if value is None else f"{value:.4g}"
                lines.append(f"{name}{self.comparison}{self.bound:g}: it is {found}")
        return lines


def missing_verdict(figures: Mapping[str, Any]) -> str:
    """Why no gate may pass this drive, or nothing. A monitor that is blind raises no alarm."""
    if not sum(figures[f"{state}_share"] for state in ("in_odd", "leaving_odd", "out_of_odd")):
        return "the drive had no verdict"
    silent = figures.get("gap_seconds", 0)
    if figures.get("doubt_seconds", 0) - silent > (figures["duration"] - silent) / 2:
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

    def failures(self, summary: Mapping[str, Any]) -> list[str]:
        """A line for each gate that the drive fails."""
        if not self._gates:
            return []
        values = summary["figures"] | {f"iou.{k['name']}": k["iou"] for k in summary["classes"]}
        lines = [x for gate in self._gates for x in gate.failures(values, true_classes(summary))]
        return list(filter(None, [missing_verdict(summary["figures"]), *lines]))
