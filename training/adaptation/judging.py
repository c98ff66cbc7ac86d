"""The old model against the new one, on the stretches that training never saw."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from training.adaptation.footage import HeldBack
from uncert_seg_ros.comparison.release_check import ReleaseCheck, check_release
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.replay.drive import replay
from uncert_seg_ros.report.drive_page import PAGES
from uncert_seg_ros.support.ownership import owned_folder

_ACCURACY_GATE = "accuracy.change<-0.02"


def with_model(options: ReplayOptions, model: Path | None) -> ReplayOptions:
    return replace(options, parameters={**options.parameters, "model": str(model or "")})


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
    has_labels = any(stretch.labelled_frames for stretch in held_back)
    return check_release(old, new, [_ACCURACY_GATE] * has_labels)
