"""A comparison for the terminal."""

import math
from collections.abc import Sequence

from tabulate import tabulate

from uncert_seg_ros.comparison.pooling import Compared
from uncert_seg_ros.comparison.release_check import Comparison
from uncert_seg_ros.replay.verdict import clock

_MOST_MOVES, _MOST_ALARMS = 5, 10


def _number(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _table(title: str, rows: dict[str, Compared], columns: dict[str, str]) -> str:
    """With a column of intervals where the drives are enough for one."""
    headers = [title, *columns]
    cells = [[name, *(_number(vars(x)[c]) for c in columns.values())] for name, x in rows.items()]
    if not all(math.isnan(x.change_low) for x in rows.values()):
        headers.append("95% interval")
        for row, x in zip(cells, rows.values(), strict=True):
            bounds = f"{_number(x.change_low)} to {_number(x.change_high)}"
            row.append(bounds if x.change_low < x.change_high else "-")
    aligned = ["left", *["right"] * (len(headers) - 1)]
    return tabulate(cells, headers, disable_numparse=True, colalign=aligned) if rows else ""


def _moves(comparison: Comparison) -> str:
    moves = [
        f"  {share:.2%} from {old} to {new}"
        for (old, new), share in comparison.pixel_shares.items()
        if old != new
    ]
    return "\n".join(["Of all pixels, the labels went:", *moves[:_MOST_MOVES]]) if moves else ""


def _alarms(comparison: Comparison) -> str:
    lines = [
        f"  {word} in {change.new.name} at {clock(alarm['start'])}: {alarm['reason']}"
        for word in ("lost", "gained")
        for change in comparison.changes
        for alarm in vars(change)[word]
    ]
    if len(lines) > _MOST_ALARMS:
        lines[_MOST_ALARMS:] = [f"  and {len(lines) - _MOST_ALARMS} more, which --out lists"]
    return "\n".join(["Alarms that only one model raised:", *lines]) if lines else ""


def comparison_text(comparison: Comparison, failures: Sequence[str]) -> str:
    sides = [
        f"{side}: {path} ({drives[0].name if len(drives) == 1 else f'{len(drives)} drives'})"
        for side, path, drives in zip(
            ("OLD", "NEW"), comparison.paths, comparison.drives, strict=True
        )
    ]
    figures, settings = comparison.figures, comparison.settings()
    joint = {name: x for name, x in figures.items() if math.isnan(x.old) and math.isnan(x.new)}
    of_classes = {name: x for name, x in figures.items() if name.startswith("iou.")}
    others = {name: x for name, x in figures.items() if name not in joint | of_classes}
    columns = {"OLD": "old", "NEW": "new", "change": "change"}
    remarks = [
        *(f"note: {note}" for note in comparison.notes()),
        *(f"note: {fault}" for fault in comparison.faults() if fault not in failures),
        *(f"FAILED {failure}" for failure in failures),
    ]
    parts = [
        "\n".join(sides),
        _table("figure", others, columns),
        _table("class", of_classes, columns),
        _table("between the models", joint, {"value": "change"}),
        _moves(comparison),
        _alarms(comparison),
        tabulate(settings, ["setting", "OLD", "NEW"], disable_numparse=True)
        if settings
        else "The settings are the same.",
        "\n".join(remarks),
    ]
    return "\n\n".join(filter(None, parts))
