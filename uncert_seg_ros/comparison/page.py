"""comparison.json, and compare.html: one offline page with the verdict and its evidence."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import quote

from uncert_seg_ros.comparison.changes import Comparison
from uncert_seg_ros.comparison.drive_change import DriveChange
from uncert_seg_ros.comparison.evidence import evidence
from uncert_seg_ros.comparison.frame_change import FrameChange
from uncert_seg_ros.comparison.pooling import pooled_figures
from uncert_seg_ros.comparison.release_check import ReleaseCheck
from uncert_seg_ros.comparison.stored_drives import StoredDrive
from uncert_seg_ros.replay.figures import words_of
from uncert_seg_ros.replay.results import REPORT_FILE
from uncert_seg_ros.replay.samples import PASTED
from uncert_seg_ros.replay.stops import CAUSES
from uncert_seg_ros.report.page import as_text, write_page
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import write_json
from uncert_seg_ros.support.ownership import owned_folder

COMPARISON_FORMAT_VERSION = 2


def _stored_drive(change: DriveChange) -> dict[str, Any]:
    figures = pooled_figures([change])
    return {"alarms_gained": [], "alarms_lost": []} | {
        "name": change.new.name,
        "old": str(change.old.folder.resolve()),
        "new": str(change.new.folder.resolve()),
        "figures": {name: asdict(found) for name, found in figures.items()},
        **change.events,
    }


def _stored(check: ReleaseCheck) -> dict[str, Any]:
    comparison = check.comparison
    return {
        "format_version": COMPARISON_FORMAT_VERSION,
        "verdict": check.verdict,
        "findings": [
            {"gate": x.gate, "outcome": x.outcome, "text": x.text} for x in check.findings
        ],
        "gates": check.fail_on,
        "failures": list(map(str, check.failures)),
        "old": str(comparison.paths[0].resolve()),
        "new": str(comparison.paths[1].resolve()),
        "models": comparison.models,
        "figures": {name: asdict(found) for name, found in comparison.figures.items()},
        "drives": list(map(_stored_drive, comparison.changes)),
        "settings": comparison.settings(),
        "faults": list(comparison.faults()),
        "notes": list(comparison.notes()),
    }


def _report_link(drive: StoredDrive, out: Path) -> str | None:
    report = drive.folder.resolve() / REPORT_FILE
    relative = os.fsencode(os.path.relpath(report, out.resolve()))
    return f"./{quote(relative)}" if report.is_file() else None


def _shown(
    comparison: Comparison, change: DriveChange, frame: FrameChange, topic: str
) -> dict[str, Any]:
    shown: dict[str, Any] = {"drive": comparison.changes.index(change), "frame": frame.frame}
    shown["moves"] = [[*pair, share] for pair, share in frame.moves.items()]
    shown["boxes"] = frame.boxes.get(topic, [])
    for side, (name, drive) in enumerate((("old", change.old), ("new", change.new))):
        samples = drive.samples()
        assert samples
        shown[name] = as_text(samples.pictures(frame.frame, PASTED * (topic == "unknown_things")))
        shown[name]["ids"] = [comparison.classes.index(kind) for kind in drive.classes]
        shown[name] |= asdict(frame.rows[side]) if frame.rows else {}
    return shown


def write_comparison(out: Path, check: ReleaseCheck, overwrite: bool = False) -> Path:
    """Returns the page."""
    comparison, stored = check.comparison, _stored(check)
    for result in map(Path.resolve, comparison.paths):
        folder = result if result.is_dir() else result.parent
        if out.resolve() in (folder, *folder.parents) or result in out.resolve().parents:
            raise InputError(f"--out {out} holds a result, or lies in one: name another folder")
    colours = {
        kind["name"]: kind["colour"] for x in comparison.paired for kind in x.summary["classes"]
    }
    about = {
        "findings": list(map(asdict, check.findings)),
        "changed": comparison.changed_figures(),
        "words": {name: asdict(words_of(name)) for name in comparison.figures},
        "titles": comparison.titles,
        "causes": CAUSES,
        "classes": [{"name": name, "colour": colours[name]} for name in comparison.classes],
        "notable": {name: comparison.notable_classes(name) for name in ("iou", "agreement")},
        "pixels": [[*pair, share] for pair, share in comparison.pixel_shares.items()],
        "reports": [[_report_link(x, out) for x in (c.old, c.new)] for c in comparison.changes],
        "evidence": [
            vars(x) | {"frames": [_shown(comparison, *pick, x.topic) for pick in x.frames]}
            for x in evidence(check)
        ],
    }
    with owned_folder(out, "compare", overwrite) as draft:
        write_json(draft / "comparison.json", stored)
        write_page(draft / "compare.html", "compare", stored | about)
    return out / "compare.html"
