"""How often the monitor cries wolf and how fast it notices, beside three simpler signals."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tabulate import tabulate

from benchmarks.odd_detectors import SETTINGS, STEP, Detectors, Signals, delays, wilson
from training.comparison.plots import panels
from training.data.catalogue import open_set
from training.data.image_set import Sample
from training.recipes.reading import load_recipe, parse_set
from uncert_seg_ros import Segmenter
from uncert_seg_ros.files import write_text
from uncert_seg_ros.odd.false_alarms import count_alarms, rate_interval
from uncert_seg_ros.odd.frame_statistics import FrameMeter
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.scaling import scale_image
from uncert_seg_ros.synthetic.corruptions import HARMFUL, HARMLESS
from uncert_seg_ros.synthetic.rendered_drive import rendered_drive

_SEVERITIES = (0.15, 0.3, 0.45, 0.6, 0.8, 1.0)
_CORRIDOR = "[[0.2, 1], [0.42, 0.62], [0.58, 0.62], [0.8, 1]]"
_OUTLIER_SIDES = (0.0, 0.05, 0.1, 0.15, 0.2, 0.3)  # of the frame's height
_IN_TIME = 0.5 + 1e-9


def _samples(name: str) -> Sequence[Sample]:
    return open_set(parse_set(name), load_recipe("street")).samples


def _pictures(name: str) -> list[np.ndarray]:
    return [sample.read_image() for sample in _samples(name)]


def _harmless(detectors: Detectors, split: str) -> list[Signals]:
    drives = [_pictures(f"{name}/{split}") for name in ("camvid", "kitti")]
    return [
        detectors.measure(map(change, drive)) for change in HARMLESS.values() for drive in drives
    ]


def _false_alarms(drives: Sequence[Signals], step: float) -> dict[str, str]:
    cells = {}
    for name in drives[0]:
        count = sum(count_alarms(d[name], np.full(len(d[name]), step), SETTINGS) for d in drives)
        low, high = rate_interval(count, sum(len(d[name]) for d in drives) * step / 3600)
        cells[name] = f"{count} ({low:.2g}–{high:.3g} an hour)"
    return cells


def _in_time(drives: Sequence[Signals]) -> dict[str, str]:
    found = {name: np.concatenate([delays(d[name]) for d in drives]) for name in drives[0]}
    return {name: wilson(int((d <= _IN_TIME).sum()), len(d)) for name, d in found.items()}


def _corruptions(detectors: Detectors, split: str, out: Path) -> dict[str, dict[str, str]]:
    frames = [(s.read_image(), s.labels()) for s in _samples(f"camvid/{split}")[::2]]

    def accuracy(pictures: Sequence[np.ndarray]) -> float:
        pairs = zip(pictures, frames, strict=True)
        return float(
            np.mean(
                [(detectors.segmenter(p).labels == t)[t != VOID_ID].mean() for p, (_, t) in pairs]
            )
        )

    clean, rows = accuracy([rgb for rgb, _ in frames]), {}
    with panels(out / "severity.png", 2, 3) as axes:
        for axis, (kind, change) in zip(axes, HARMFUL.items(), strict=True):
            drives = [[change(rgb, severity) for rgb, _ in frames] for severity in _SEVERITIES]
            signals, kept = (
                list(map(detectors.measure, drives)),
                [accuracy(d) / clean for d in drives],
            )
            axis.plot(_SEVERITIES, kept, "k--", label="accuracy, of the clean frames'")
            for name in signals[0]:
                axis.plot(
                    _SEVERITIES,
                    [np.mean(delays(s[name]) <= _IN_TIME) for s in signals],
                    "o-",
                    label=name,
                )
            axis.set(title=kind, xlabel="severity", ylabel="alarm within 0.5 s", ylim=(-0.05, 1.05))
            harmful = [s for s, share in zip(signals, kept, strict=True) if share <= 0.8]
            rows[f"In 0.5 s: {kind}, {len(harmful)} harmful severities"] = (
                _in_time(harmful) if harmful else {}
            )
    return rows


def _outliers(segmenter: Segmenter, split: str, out: Path) -> str:
    meter, photos = FrameMeter(MonitorSettings(corridor=_CORRIDOR), None), _samples("outliers")[::6]

    def blob(rgb: np.ndarray, photo: Sample, side: float) -> float:
        rgb, pixels = rgb.copy(), round(side * len(rgb))
        if pixels:
            top, left = round(0.82 * len(rgb)) - pixels // 2, (rgb.shape[1] - pixels) // 2
            rgb[top : top + pixels, left : left + pixels] = scale_image(
                photo.read_image(), (pixels, pixels)
            )
        return meter(segmenter(rgb)).corridor_blob

    limit = np.quantile([blob(rgb, photos[0], 0) for rgb in _pictures("camvid/val")], 0.95)
    pairs = list(zip(_pictures(f"camvid/{split}"), photos, strict=False))
    hits = [sum(blob(rgb, photo, side) > limit for rgb, photo in pairs) for side in _OUTLIER_SIDES]
    with panels(out / "outliers.png", 1, 1) as (axis,):
        axis.plot(_OUTLIER_SIDES, np.divide(hits, len(pairs)), "o-")
        axis.set(
            xlabel="outlier's side, of the frame's height",
            ylabel="frames over the blob limit",
            ylim=(0, 1),
        )
    rows = [
        [f"{side:.0%}", wilson(int(n), len(pairs))]
        for side, n in zip(_OUTLIER_SIDES, hits, strict=True)
    ]
    return tabulate(rows, ["Outlier's side", f"Frames with a blob over {limit:.3f}"], "github")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--run", type=Path, help="the model's training run, for its softmax")
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--rendered-minutes", type=float, default=60)
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("out/odd"))
    args = parser.parse_args()
    detectors = Detectors(Segmenter.load(args.model, threads=args.threads), args.run)
    rendered = detectors.measure(_pictures("rendered/val"))
    detectors.tune([*_harmless(detectors, "val"), rendered])

    quiet = _harmless(detectors, args.split)
    rows = {
        "False alarms: CamVid and KITTI": _false_alarms(quiet[:2], STEP),
        "False alarms: five harmless changes": _false_alarms(quiet[2:], STEP),
    }
    shifted = {"India": f"idd_lite/{args.split}"}
    if args.split == "test":
        shifted |= {"BDD": "bdd/test", "dusk": "camvid/dusk_test"}
    rows |= {
        f"In 0.5 s: {title}": _in_time([detectors.measure(_pictures(n))])
        for title, n in shifted.items()
    }
    rows |= _corruptions(detectors, args.split, args.out)
    if minutes := args.rendered_minutes:
        drive = rendered_drive(60 * minutes, fps=5, seed={"val": 2, "test": 3}[args.split])
        signals = detectors.measure((frame.read() for frame in drive.frames()), with_softmax=False)
        rows[f"False alarms: {minutes:g} rendered minutes"] = _false_alarms([signals], 0.2)
    cells = [[title, *(row.get(name, "-") for name in rendered)] for title, row in rows.items()]
    text = (
        tabulate(cells, ["", *rendered], "github")
        + "\n\n"
        + _outliers(detectors.segmenter, args.split, args.out)
    )
    write_text(args.out / "table.md", text + "\n")
    print(text)


if __name__ == "__main__":
    main()
