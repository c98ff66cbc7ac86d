"""Replay results on disk: reading, comparing and gating them."""

import json
import operator
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tabulate import tabulate

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.odd.status import STATES
from uncert_seg_ros.ownership import Vouch, nothing

RESULT_FORMAT_VERSION = 1
SUMMARY_FILE = "summary.json"

DRIVE_FIGURES = (
    *("frames", "unreadable_frames", "duration", "alarms"),
    *(f"{state}_share" for state in STATES),
    *("mean_uncertain_fraction", "mean_novelty", "mean_expected_accuracy"),
    *("gap_seconds", "doubt_seconds"),
)
LABEL_FIGURES = (
    *("labelled_frames", "accuracy", "miou", "auroc", "aupr", "ause", "ece"),
    *("best_f05", "best_f05_p_ac", "best_a_md", "best_a_md_p_ac"),
    *("f05", "a_md", "p_ac", "certain_share", "certain_accuracy"),
)
EXIT_FIGURES = ("mean_delay", "max_delay", "misses", "false_alarms", "false_alarms_per_hour")
_FIRST_RELEASE_NAMES = re.compile(
    r"(labels|uncertainty_mask)/(?P<frame>\d{6,})\.png|bag/(metadata\.yaml|bag\w*\.db3)|[^/]+"
)
_COPYING_SECONDS = 2  # a copy that keeps no times gives each file its own
_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}


def read_summary(path: Path) -> dict[str, Any]:
    path = path / SUMMARY_FILE if path.is_dir() else path
    try:
        summary: dict[str, Any] = json.loads(path.read_bytes())
        version, _ = int(summary["format_version"]), summary["figures"]["frames"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is missing or is not a replay's summary") from error
    if version > RESULT_FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer release: upgrade uncert_seg_ros")
    return summary


def first_release_files(folder: Path) -> Vouch:
    """That release kept no hashes. It wrote summary.json last, so a newer file has been changed."""
    try:
        summary = read_summary(folder)
    except InputError:
        return nothing
    written = (folder / SUMMARY_FILE).stat().st_mtime + _COPYING_SECONDS

    def vouch(path: Path) -> bool:
        name = path.relative_to(folder.resolve()).as_posix()
        found = _FIRST_RELEASE_NAMES.fullmatch(name)
        if not found or name.partition("/")[0] not in summary.get("files", []):
            return False
        return (
            int(found["frame"] or 0) < summary["figures"]["frames"]
            and path.stat().st_mtime <= written
        )

    return vouch


def compare(first: Path, second: Path) -> str:
    a, b = read_summary(first), read_summary(second)
    rows = []
    for name in a["figures"] | b["figures"]:
        old, new = a["figures"].get(name), b["figures"].get(name)
        rows.append([name, old, new, None if old is None or new is None else new - old])
    settings = [
        [name, str(a["settings"].get(name)), str(b["settings"].get(name))]
        for name in a["settings"] | b["settings"]
        if a["settings"].get(name) != b["settings"].get(name)
    ]
    parts = [
        f"A: {first} ({a['input']})\nB: {second} ({b['input']})",
        tabulate(rows, ["figure", "A", "B", "B - A"], floatfmt=".4g", missingval="-"),
        tabulate(settings, ["setting", "A", "B"]) if settings else "The settings are the same.",
    ]
    return "\n\n".join(parts)


@dataclass(frozen=True)
class Gate:
    figure: str
    comparison: str
    bound: float

    @classmethod
    def parse(cls, text: str, with_labels: bool, with_exits: bool) -> "Gate":
        found = re.fullmatch(r"\s*(\w+)\s*([<>]=?)\s*(-?\d*\.?\d+)\s*", text)
        if not found:
            raise InputError(f"--fail-on '{text}' must look like 'miou<0.5' or 'alarms>0'")
        known = DRIVE_FIGURES + LABEL_FIGURES * with_labels + EXIT_FIGURES * with_exits
        if (figure := found[1].lower()) not in known:
            raise InputError(
                f"--fail-on: '{found[1]}' is not one of {', '.join(known)}; "
                "--labels and --exits each give more"
            )
        return cls(figure, found[2], float(found[3]))

    def failure(self, figures: dict[str, Any]) -> str | None:
        """A figure that could not be measured fails its gate."""
        value = figures[self.figure]
        if value is not None and not _COMPARISONS[self.comparison](value, self.bound):
            return None
        found = "not measurable" if value is None else f"{value:.4g}"
        return f"{self.figure}{self.comparison}{self.bound:g}: it is {found}"
