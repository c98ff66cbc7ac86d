"""compare.html: one offline page with the most changed frames side by side."""

import heapq
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import quote

from uncert_seg_ros.comparison.drive_change import SHOWN_FRAMES, ChangedFrame, DriveChange
from uncert_seg_ros.comparison.release_check import Comparison
from uncert_seg_ros.comparison.stored_drives import StoredDrive
from uncert_seg_ros.perception.classes import class_colour
from uncert_seg_ros.replay.figures import FIGURES, PAIR_FIGURES
from uncert_seg_ros.replay.samples import open_samples
from uncert_seg_ros.report.page import as_text, write_page
from uncert_seg_ros.support.files import write_json

PAGE_FILE = "compare.html"
_SHOWN_CLASSES, _MOST_OF_ONE_DRIVE = 3, 3

_Pick = tuple[DriveChange, ChangedFrame]


def _report_link(drive: StoredDrive, out: Path) -> str | None:
    report = drive.folder.resolve() / "report.html"
    relative = os.fsencode(os.path.relpath(report, out.resolve()))
    return f"./{quote(relative)}" if report.is_file() else None


def _worst_classes(comparison: Comparison) -> list[str]:
    """Those that lost most IoU or, without labels, that the models agree on least."""
    figure = "iou" if any(name.startswith("iou.") for name in comparison.figures) else "agreement"
    found = {x: comparison.figures.get(f"{figure}.{x}") for x in comparison.notable_classes(figure)}
    unchanged = 0 if figure == "iou" else 1
    worse = {name: x.change for name, x in found.items() if x and x.change < unchanged}
    return heapq.nsmallest(_SHOWN_CLASSES, worse, worse.__getitem__)


def _picks(comparison: Comparison) -> list[tuple[_Pick, str]]:
    """A small class never changes the most pixels, so the worst classes get a frame each."""
    picks: dict[tuple[int, int], tuple[_Pick, str]] = {}
    for name in _worst_classes(comparison):
        if having := [x for x in comparison.changes if name in x.most_changed_in]:
            change = max(having, key=lambda x: x.most_changed_in[name][0])
            frame = change.most_changed_in[name][1]
            picks.setdefault((id(change), frame.frame), ((change, frame), name))
    each = max(_MOST_OF_ONE_DRIVE, SHOWN_FRAMES // len(comparison.changes))
    candidates = [(x, frame) for x in comparison.changes for frame in x.most_changed[:each]]
    for change, frame in heapq.nlargest(SHOWN_FRAMES, candidates, lambda pick: pick[1].share):
        picks.setdefault((id(change), frame.frame), ((change, frame), ""))
    return list(picks.values())


def _side(drive: StoredDrive, frame: int, classes: Sequence[str]) -> dict[str, Any]:
    with open_samples(drive.folder) as samples:
        pictures = as_text(samples.pictures(frame))
    return pictures | {"ids": [classes.index(kind["name"]) for kind in drive.summary["classes"]]}


def _shown_frame(comparison: Comparison, pick: _Pick, kind: str) -> dict[str, Any]:
    change, frame = pick
    about = {"drive": comparison.changes.index(change), "frame": frame.frame, "kind": kind}
    about |= {"share": frame.share, "moves": [[*pair, x] for pair, x in frame.moves.items()]}
    for name, drive, row in (("old", change.old, frame.old), ("new", change.new, frame.new)):
        about[name] = _side(drive, frame.frame, comparison.classes) | (asdict(row) if row else {})
    return about


def write_comparison(
    draft: Path, out: Path, comparison: Comparison, gates: Sequence[str], failures: Sequence[str]
) -> None:
    """`draft` will become `out`, from where the links to the drives' reports start."""
    stored = comparison.stored() | {"gates": gates, "failures": failures}
    write_json(draft / "comparison.json", stored)
    first = comparison.changes[0]
    colours = {
        kind["name"]: kind.get("colour") or class_colour(kind["name"], index)
        for drive in (first.old, first.new)
        for index, kind in enumerate(drive.summary["classes"])
    }
    about = {
        "words": {name: asdict(figure) for name, figure in (FIGURES | PAIR_FIGURES).items()},
        "classes": [
            {"name": name, "colour": colours.get(name) or class_colour(name, index)}
            for index, name in enumerate(comparison.classes)
        ],
        "notable": {name: comparison.notable_classes(name) for name in ("iou", "agreement")},
        "pixels": [[*pair, share] for pair, share in comparison.pixel_shares.items()],
        "reports": [[_report_link(x, out) for x in (c.old, c.new)] for c in comparison.changes],
        "frames": [_shown_frame(comparison, pick, kind) for pick, kind in _picks(comparison)],
    }
    write_page(draft / PAGE_FILE, "compare", stored | about)
