"""The release check for the terminal."""

import math
from collections.abc import Iterable

from tabulate import tabulate

from uncert_seg_ros.comparison.changes import Comparison
from uncert_seg_ros.comparison.release_check import ReleaseCheck
from uncert_seg_ros.replay.figures import clock, in_unit, words_of

_MOST_MOVES, _MOST_ALARMS = 3, 10
_OUTCOMES = {"failed": "FAILED", "passed": "passed", "unmeasured": "left out"}


def _table(comparison: Comparison, names: Iterable[str]) -> str:
    rows = []
    for name in names:
        found, unit = comparison.figures[name], words_of(name).unit
        old, new, change, low, high = (
            "" if math.isnan(x) else in_unit(x, unit, column > 1 and not found.is_of_both)
            for column, x in enumerate((found.old, found.new, found.change, *found.interval))
        )
        rows.append([name, old, new, change, f"{low} to {high}" * (low != high), found.judgement])
    if not rows:
        return "No main figure changed."
    headers = ["figure", "OLD", "NEW", "change", "95% interval" * any(x[4] for x in rows), ""]
    return tabulate(rows, headers, "plain", disable_numparse=True)


def _moves(comparison: Comparison) -> str:
    moves = [
        f"{share:.2%} from {old} to {new}"
        for (old, new), share in comparison.pixel_shares.items()
        if old != new
    ]
    return f"Of all pixels, the labels went {', '.join(moves[:_MOST_MOVES])}." if moves else ""


def _alarms(comparison: Comparison) -> str:
    lines = [
        f"  {word} in {title} at {clock(alarm['start'])}: {alarm['reason']}"
        for word in ("lost", "gained")
        for title, change in zip(comparison.titles, comparison.changes, strict=True)
        for alarm in change.events.get(f"alarms_{word}", [])
    ]
    if len(lines) > _MOST_ALARMS:
        lines[_MOST_ALARMS:] = [f"  and {len(lines) - _MOST_ALARMS} more, which --out lists"]
    return "\n".join(["Alarms that only one model raised:", *lines]) if lines else ""


def release_text(check: ReleaseCheck, all_figures: bool = False) -> str:
    comparison = check.comparison
    sides = zip(("OLD", "NEW"), comparison.models, comparison.paths, strict=True)
    settings = [row for row in comparison.settings() if row[0] not in ("model", "model_sha256")]
    notes = [*comparison.notes(), *(() if check.findings else comparison.faults())]
    parts = [
        "\n".join([check.verdict, *(f"{_OUTCOMES[x.outcome]} {x}" for x in check.findings)]),
        "\n".join(f"{side}: {model}, in {path}" for side, model, path in sides),
        _table(comparison, comparison.figures if all_figures else comparison.changed_figures()),
        _moves(comparison),
        _alarms(comparison),
        settings and tabulate(settings, ["setting", "OLD", "NEW"], "plain", disable_numparse=True),
        "\n".join(f"note: {note}" for note in notes),
    ]
    return "\n\n".join(map(str, filter(None, parts)))
