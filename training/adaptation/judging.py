"""The old model against the new one, on the stretches that training never saw."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from training.adaptation.footage import HeldBack
from uncert_seg_ros.comparison.pooling import Compared
from uncert_seg_ros.comparison.release_check import ReleaseCheck, check_release, incomparable
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.replay.drive import replay
from uncert_seg_ros.report.drive_page import PAGES
from uncert_seg_ros.support.ownership import owned_folder

_ACCURACY_GATE, _DOUBT_GATE = "accuracy.change<-0.02", "unknown_things_blocked<0.75"
_KEEPING_GATE = "disagreement>0.4"  # without labels, nothing can justify so great a change


def with_model(options: ReplayOptions, model: Path | None) -> ReplayOptions:
    return replace(options, parameters={**options.parameters, "model": str(model or "")})


def failed_if_unmeasured(check: ReleaseCheck) -> ReleaseCheck:
    if any(finding.outcome != "unmeasured" for finding in check.findings):
        return check
    text = "No gate could be measured on the held-back stretches: give more footage or labels."
    return replace(check, findings=[incomparable(text), *check.findings])


def judge(
    paths: Sequence[Path],
    held_back: Sequence[HeldBack],
    options: ReplayOptions,
    models: dict[Path, Path | None],
) -> ReleaseCheck:
    """`models` has the old one and then the new one, each under the folder for its replays."""
    for folder, model in models.items():
        outs = [folder / f"stretch_{number + 1}" for number in range(len(held_back))]
        for earlier in set(folder.glob("stretch_*")) - set(outs):
            with owned_folder(earlier, "replay", options.overwrite):
                pass  # an empty result takes its place, so that it is not compared
        for stretch, out in zip(held_back, outs, strict=True):
            part = replace(with_model(options, model), start=stretch.start, end=stretch.end)
            replay(paths[stretch.drive], out, part, "adapt" * (len(paths) > 1), PAGES)
    old, new = models
    gates = [_ACCURACY_GATE] * any(stretch.labelled_frames for stretch in held_back)
    gates += [_KEEPING_GATE] * (not options.labels)
    check = check_release(old, new, gates)
    blocked = check.comparison.figures.get("unknown_things_blocked", Compared()).new
    if not (check.comparison.count("unknown_things_of_both") or math.isnan(blocked)):
        # The old model is sure of none of the new one's ground, so it is no yardstick there.
        check = check_release(old, new, [*gates, _DOUBT_GATE])
    return failed_if_unmeasured(check)
