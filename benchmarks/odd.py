"""Whether the monitor is quiet while the model sees, and loud when it cannot."""

import argparse
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from scipy.stats import bootstrap, spearmanr
from tabulate import tabulate

from benchmarks.odd_footage import STEP, Player, alarms_in_time, image_set, pictures, states, wilson
from benchmarks.unseen_corruptions import UNSEEN
from training.comparison.plots import panels
from uncert_seg_ros import Segmenter
from uncert_seg_ros.calibration.corridor_limit import LEAST_BLOB
from uncert_seg_ros.files import write_text
from uncert_seg_ros.odd.frame_statistics import FrameMeter
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.status import ALARMS
from uncert_seg_ros.perception.image_files import write_rgb
from uncert_seg_ros.recordings.inputs import open_recording
from uncert_seg_ros.replay.options import ReplayOptions
from uncert_seg_ros.synthetic.corruptions import HARMFUL, HARMLESS
from uncert_seg_ros.workflows.calibrate import CalibrateOptions, calibrate

Rows = Iterator[tuple[str, str]]
_SEVERITIES = (0.15, 0.3, 0.5, 0.75, 1.0)
_HARMLESS_LOSS, _HARMFUL_LOSS = 0.04, 0.2
_CORRIDOR = MonitorSettings(corridor="[[0.2, 1], [0.42, 0.62], [0.58, 0.62], [0.8, 1]]")
_LEAST_OBSTACLE = 200  # pixels


def _inside(found: list[str]) -> str:
    return wilson([state == "in_odd" for state in found])


def as_shipped(player: Player, split: str) -> Rows:
    model, sets = (
        player.segmenter.model,
        {"CamVid": "camvid", "KITTI": "kitti", "India": "idd_lite"},
    )
    names = {title: f"{name}/{split}" for title, name in sets.items()}
    names["dusk"] = "camvid/dusk_test" if split == "test" else "camvid/dusk_unlabelled"
    for title, name in (names | ({"BDD": "bdd/test"} if split == "test" else {})).items():
        yield f"`in_odd`: {title}", _inside(states(model, player.measure(pictures(name))))
    if split == "test":
        video = open_recording(Path(os.environ["UNCERT_SEG_DATA"], "video/highway.mp4"))
        frames = player.measure(frame.read() for frame in video.frames())
        yield "`in_odd`: the highway video", _inside(states(model, frames, step=1 / 25))
    for title, change in list(HARMLESS.items())[1:]:
        frames = player.measure(map(change, list(pictures(names["CamVid"]))[::2]))
        yield f"`in_odd`: CamVid, {title}", _inside(states(model, frames))


def ladder(player: Player, split: str, out: Path) -> Rows:
    model, same = player.segmenter.model, np.arange(256)
    frames = [(s.read_image(), s.labels()) for s in image_set(f"camvid/{split}").samples[::2]]
    clean, kinds = player.labelled(frames, same)[1].mean(), HARMFUL | UNSEEN
    quiet, loud, errors = {}, {}, {}
    with panels(out / "severity.png", 4, 4) as axes:
        for axis, (kind, change) in zip(axes, kinds.items(), strict=False):
            curve = []
            for severity in _SEVERITIES:
                measured, truth = player.labelled(
                    ((change(x, severity), t) for x, t in frames), same
                )
                expected, step = (
                    np.mean([f.expected_accuracy for f in measured]),
                    f"{kind} {severity}",
                )
                in_time, lost = alarms_in_time(model, measured), 1 - truth.mean() / clean
                errors[kind, severity] = abs(expected - truth.mean())
                if lost < _HARMLESS_LOSS:
                    quiet[step] = not set(states(model, measured)) & set(ALARMS)
                elif lost >= _HARMFUL_LOSS:
                    loud[step] = in_time
                curve.append((truth.mean(), expected, np.mean(in_time)))
            titles = ("true accuracy", "expected accuracy", "share of entries that alarm in 0.5 s")
            for values, title, style in zip(
                np.transpose(curve), titles, ("k-", "b--", "ro:"), strict=True
            ):
                axis.plot(_SEVERITIES, values, style, label=title)
            axis.set(
                title=kind + " (unseen)" * (kind in UNSEEN), xlabel="severity", ylim=(-0.05, 1.05)
            )
        for axis in axes[len(kinds) :]:
            axis.remove()
    yield "Steps that lose under 4%, with no alarm", wilson(list(quiet.values()))
    yield "… those that alarm", ", ".join(step for step, ok in quiet.items() if not ok) or "none"
    yield (
        "Entries into steps that lose a fifth, with an alarm in 0.5 s",
        wilson([x for v in loud.values() for x in v]),
    )
    yield (
        "… steps with a late one",
        ", ".join(step for step, v in loud.items() if not all(v)) or "none",
    )
    for title, chosen in (("all kinds", kinds), ("unseen kinds", UNSEEN)):
        gaps = [gap for (kind, _), gap in errors.items() if kind in chosen]
        low, high = bootstrap((gaps,), np.mean, rng=0).confidence_interval
        yield (
            f"Mean error of the expected accuracy: {title}",
            f"{np.mean(gaps):.3f} ({low:.3f}–{high:.3f})",
        )


def ranking(player: Player, split: str) -> Rows:
    india = image_set(f"idd_lite/{split}")
    _, from_truth, from_model = india.common_classes(player.segmenter.model.info.class_names)
    measured, truth = player.labelled(
        ((s.read_image(), from_truth[s.labels()]) for s in india.samples), from_model
    )
    pairs = np.array([frame.expected_accuracy for frame in measured]), truth

    def correlation(expected: np.ndarray, true: np.ndarray) -> float:
        return float(spearmanr(expected, true).statistic)

    low, high = bootstrap(
        pairs, correlation, paired=True, n_resamples=500, rng=0
    ).confidence_interval
    yield (
        "Its rank correlation with India's frames",
        f"{correlation(*pairs):.2f} ({low:.2f}–{high:.2f})",
    )


def one_site(player: Player, split: str, parameters: dict[str, object]) -> Rows:
    """Settings are chosen on the first half of each other drive, and reported on the second."""
    drives = [player.measure(pictures("camvid/train", name)) for name in ("0006R0", "0016E5")]
    others = [d[len(d) // 2 :] if split == "test" else d[: len(d) // 2] for d in drives]
    india = player.measure(pictures(f"idd_lite/{split}"))
    fog = player.measure(pictures("wide" if split == "test" else "wide_val", "fog_"))
    for blanks in (0, 5):
        with tempfile.TemporaryDirectory() as name:
            folders = [Path(name, part) for part in ("val", "test")]
            for folder in folders:
                folder.mkdir()
                frames = list(pictures(f"camvid/{folder.name}"))
                frames[20:20] = [np.full_like(frames[0], 255)] * blanks * (folder.name == "val")
                for index, rgb in enumerate(frames):
                    write_rgb(folder / f"{index}.bmp", rgb)
            options = ReplayOptions(parameters, fps=1 / STEP)
            model = calibrate(folders, Path(name, "site.onnx"), options, CalibrateOptions())
        site = "CamVid alone" + " and five white frames" * bool(blanks)
        yield (
            f"{site}: other day drives `in_odd`",
            _inside([s for d in others for s in states(model, d)]),
        )
        yield f"{site}: India alarms in 0.5 s", wilson(alarms_in_time(model, india))
        yield f"{site}: real fog alarms in 0.5 s", wilson(alarms_in_time(model, fog))


def _obstacle_blobs(segmenter: Segmenter) -> Iterator[float]:
    """The largest on each obstacle itself, as a share of the corridor's area."""
    area = cv2.contourArea(np.array(_CORRIDOR.corridor_corners(), np.float32))
    for sample in image_set("anomaly/road_obstacle21").samples:
        truth, prediction = sample.labels(), segmenter(sample.read_image())
        regions = cv2.connectedComponentsWithStats((truth == 1).astype(np.uint8))[2]
        for x, y, width, height, pixels in regions[1:]:
            if pixels > _LEAST_OBSTACLE:
                box = np.array([[x - 8, y - 8], [x + width + 8, y + height + 8]])
                (left, top), (right, bottom) = (box / truth.shape[::-1]).clip(0, 1).tolist()
                corners = str([[left, top], [right, top], [right, bottom], [left, bottom]])
                blob = FrameMeter(MonitorSettings(corridor=corners), None)(prediction).corridor_blob
                yield blob * (right - left) * (bottom - top) / area


def corridor(segmenter: Segmenter, split: str) -> Rows:
    meter = FrameMeter(_CORRIDOR, None)

    def blobs(*sets: str) -> list[float]:
        return [meter(segmenter(rgb)).corridor_blob for name in sets for rgb in pictures(name)]

    day, clean = blobs("camvid/val", "kitti/val"), blobs(f"camvid/{split}", f"kitti/{split}")
    obstacles = list(_obstacle_blobs(segmenter)) if split == "test" else []
    for title, seen in (("`val`", day), ("`val` and dusk", day + blobs("camvid/dusk_unlabelled"))):
        limit = max(LEAST_BLOB, float(np.quantile(seen, 0.98, method="higher")))
        for what, found in (("clean frames", clean), ("RoadObstacle21's obstacles", obstacles)):
            over = wilson([blob > limit for blob in found])
            yield f"Corridor limit from {title} ({limit:.2%}): {what} over it", over


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="")
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("out/odd"))
    args = parser.parse_args()
    player, rows = Player(Segmenter.load(args.model, threads=args.threads)), []
    for part in (
        as_shipped(player, args.split),
        ladder(player, args.split, args.out),
        ranking(player, args.split),
        one_site(player, args.split, {"model": args.model, "threads": args.threads}),
        corridor(player.segmenter, args.split),
    ):
        for row in part:
            print(*row, sep=": ", flush=True)
            rows.append(row)
    write_text(args.out / "table.md", tabulate(rows, ["", args.split], "github") + "\n")


if __name__ == "__main__":
    main()
