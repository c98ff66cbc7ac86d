"""The release check: whether a new model may take an old one's place."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from uncert_seg_ros.comparison.changes import Comparison
from uncert_seg_ros.comparison.default_gates import DEFAULT_GATES, default_finding
from uncert_seg_ros.comparison.gates import Finding, Gate
from uncert_seg_ros.replay.figures import FIGURES, PAIR_FIGURES
from uncert_seg_ros.support.errors import InputError

_OF_BOTH_MODELS = (*PAIR_FIGURES, "agreement")


@dataclass(frozen=True)
class ReleaseCheck:
    comparison: Comparison
    fail_on: Sequence[str]
    findings: list[Finding]  # those that failed first

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.outcome == "failed"]

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def verdict(self) -> str:
        if not self.findings:
            return "No gate is on, so this comparison passes no judgement."
        if self.failures:
            return "The new model fails the check."
        if blind := sum(finding.outcome == "unmeasured" for finding in self.findings):
            return f"The new model passes, but {blind} of the gates could not be measured."
        return "The new model passes. Every gate passed."


def incomparable(why: str) -> Finding:
    return Finding("results", "failed", why, title="The two results can be compared")


def _given_findings(gate: Gate, comparison: Comparison) -> list[Finding]:
    gate.check_figure([*FIGURES, *PAIR_FIGURES], ["iou", "agreement"], "see docs/reference.md")
    if gate.kind not in ("", "*", *comparison.classes):
        raise InputError(
            f"--fail-on names '{gate.kind}', which the models lack; "
            f"their classes are {', '.join(comparison.classes)}"
        )
    is_of_both = gate.figure in _OF_BOTH_MODELS
    if gate.part and is_of_both:
        raise InputError(f"--fail-on: {gate.figure} is of both models: drop .{gate.part}")
    part = "change" if is_of_both else gate.part or "new"
    values = {name: vars(found)[part] for name, found in comparison.figures.items()}
    return gate.findings(values, comparison.notable_classes(gate.figure))


def check_release(
    old: Path, new: Path, fail_on: Sequence[str] = (), skipped: Collection[str] = ()
) -> ReleaseCheck:
    """Each is replay's result, of a drive or a fleet. `skipped` names default gates to turn off."""
    gates, comparison = [Gate.parse(text) for text in fail_on], Comparison.read(old, new)
    findings = [finding for gate in gates for finding in _given_findings(gate, comparison)]
    findings += [default_finding(name, comparison) for name in DEFAULT_GATES if name not in skipped]
    if findings:
        findings[:0] = map(incomparable, comparison.faults())
    findings.sort(key=lambda finding: ("failed", "passed", "unmeasured").index(finding.outcome))
    return ReleaseCheck(comparison, fail_on, findings)
