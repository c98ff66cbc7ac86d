"""Whether the monitor is quiet while the model sees, and loud when it cannot."""

import argparse
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import bootstrap, spearmanr
from tabulate import tabulate

from benchmarks.odd_footage import (
    SETTINGS,
    Measured,
    Measurer,
    alarms_in_time,
    image_set,
    inside,
    statuses,
    video,
    wilson,
)
from benchmarks.unseen_corruptions import UNSEEN
from training.comparison.plots import panels
from training.deployment.odd_calibration import measure_set
from uncert_seg_ros import Segmenter
from uncert_seg_ros.calibration.fitting import Aim
from uncert_seg_ros.calibration.procedure import calibrate_on
from uncert_seg_ros.odd.calibration import Calibration
from uncert_seg_ros.odd.camera.table import CameraHealth
from uncert_seg_ros.odd.frame_statistics import FrameStatistics, thumbnail
from uncert_seg_ros.odd.status import ALARMS
from uncert_seg_ros.perception.scaling import scale_image
from uncert_seg_ros.support.files import write_text
from uncert_seg_ros.synthetic.corruptions import HARMFUL, HARMLESS

Rows = Iterator[tuple[str, str]]
_SEVERITIES = (0.15, 0.3, 0.5, 0.75, 1.0)
_HARMLESS_LOSS, _HARMFUL_LOSS = 0.04, 0.2
_DARK = 50  # mean grey level
_SETS = {"CamVid": "camvid", "KITTI": "kitti", "Cityscapes": "cityscapes", "India": "idd_lite"}
_DRIVES = ("drive/first", "drive/second", "drive/third")
_ROADS = ("countryroad", "desert", "seattlestreet1", "seattlestreet2", "rainy", "night")
_PAVEMENTS = ("pavement1", "pavement2", "promenade")
_CLIPS = tuple(f"clips/{name}.mp4" for name in _ROADS + _PAVEMENTS)


@dataclass
class Bench:
    measurer: Measurer
    calibration: Calibration
    split: str
    rate: float
    out: Path

    def _set(self, name: str) -> Measured:
        return self.measurer.stills(f"{name}/{self.split}", labelled=name == "idd_lite")

    def stills(self) -> Rows:
        sets = {title: self._set(name) for title, name in _SETS.items()}
        if self.split == "test":
            sets["BDD"] = self.measurer.stills("bdd/test")
            sets["CamVid at dusk"] = self.measurer.stills("camvid/dusk_test")
        for title, frames in sets.items():
            yield f"Inside the limits: {title}", wilson(inside(self.calibration, frames))
        changed = [
            self.measurer.stills(f"camvid/{self.split}", 6, change, title)
            for title, change in list(HARMLESS.items())[1:]
        ]
        found = np.concatenate([inside(self.calibration, frames) for frames in changed])
        yield f"Inside the limits: CamVid under {len(changed)} harmless changes", wilson(found)

    def night(self) -> Rows:
        """No held-out set shows lit streets at night, so these are frames of the calibration."""
        dark = [
            "bdd100k" in str(sample.path) and thumbnail(sample.read_image()).mean() < _DARK
            for sample in image_set("wide_val").samples
        ]
        found = inside(self.calibration, self.measurer.stills("wide_val"))
        yield "Inside the limits: BDD's streets at night, of the calibration", wilson(found[dark])

    def videos(self) -> Rows:
        for name in (*_DRIVES, *_CLIPS) if self.split == "test" else _DRIVES[1:2]:
            found = statuses(self.calibration, frames := self.measurer.video(name, self.rate))
            runs = groupby(found, lambda status: status.state in ALARMS)
            alarms = [next(run).signal for is_alarm, run in runs if is_alarm]
            causes = "".join(f", {n} by {signal}" for signal, n in Counter(alarms).items())
            alarmed = np.mean([status.state in ALARMS for status in found])
            yield (
                f"{name} ({frames['time'][-1]:.0f} s)",
                f"{np.mean([status.inside for status in found]):.1%} inside; "
                f"{len(alarms)} alarms{causes}; {alarmed:.0%} of the time",
            )

    def camera(self) -> Rows:
        """On every frame, and without odometry. It needs no network."""
        info = self.measurer.segmenter.model.info
        for name in (*_DRIVES, *_CLIPS):
            recording, faults, last = video(name), [], 0.0
            camera = CameraHealth(recording.is_video)
            for frame in recording.frames():
                rgb = scale_image(rgb := frame.read(), info.network_size(rgb.shape[:2]))
                seen = FrameStatistics(np.empty(0), {}, zlib.crc32(rgb.data), thumbnail(rgb), rgb)
                faults.append(camera.fault(seen, frame.stamp - last, None, SETTINGS))
                last = frame.stamp
            yield f"Camera faults: {name}", f"{sum(map(bool, faults))} of {len(faults)} frames"

    def ladder(self) -> Rows:
        measure = partial(self.measurer.stills, f"camvid/{self.split}", 3, labelled=True)
        clean, kinds = measure()["accuracy"].mean(), HARMFUL | UNSEEN
        quiet, loud, errors = {}, {}, {}
        with panels(self.out / "severity.png", 4, 4) as axes:
            for axis, (kind, change) in zip(axes, kinds.items(), strict=False):
                curve = []
                for severity in _SEVERITIES:
                    step = f"{kind} {severity}"
                    frames = measure(partial(_at_severity, change, severity), step)
                    true, expected = frames["accuracy"].mean(), frames["expected_accuracy"].mean()
                    in_time = alarms_in_time(self.calibration, frames)
                    errors[kind, severity] = abs(expected - true)
                    if 1 - true / clean < _HARMLESS_LOSS:
                        found = statuses(self.calibration, frames)
                        quiet[step] = not any(status.state in ALARMS for status in found)
                    elif 1 - true / clean >= _HARMFUL_LOSS:
                        loud[step] = all(in_time)
                    curve.append((true, expected, float(np.mean(in_time))))
                _draw(axis, kind, curve)
            for axis in axes[len(kinds) :]:
                axis.remove()
        for title, steps in (
            ("Steps that lose under 4% of the accuracy, with no alarm", quiet),
            ("Steps that lose a fifth, with an alarm in 0.5 s at every entry", loud),
        ):
            others = ", ".join(step for step, holds in steps.items() if not holds)
            yield title, wilson(list(steps.values())) + (others and f"; not {others}")
        for title, chosen in (("all kinds", kinds), ("unseen kinds", UNSEEN)):
            gaps = [gap for (kind, _), gap in errors.items() if kind in chosen]
            low, high = bootstrap((gaps,), np.mean, rng=0).confidence_interval
            mean = f"{np.mean(gaps):.3f} ({low:.3f}–{high:.3f})"
            yield f"Mean error of the expected accuracy: {title}", mean

    def ranking(self) -> Rows:
        india = self._set("idd_lite")
        pairs = india["expected_accuracy"], india["accuracy"]

        def correlation(expected: np.ndarray, true: np.ndarray) -> float:
            return float(spearmanr(expected, true).statistic)

        found = bootstrap(pairs, correlation, paired=True, n_resamples=500, rng=0)
        low, high = found.confidence_interval
        yield (
            "Rank correlation of expected and true accuracy in India",
            f"{correlation(*pairs):.2f} ({low:.2f}–{high:.2f})",
        )

    def site(self) -> Rows:
        """For `val`, the calibration's own held-out stretches stand in for Frankfurt."""
        footage = measure_set(image_set("cityscapes/val"), self.measurer.segmenter)
        calibration, _ = calibrate_on([footage], Aim(SETTINGS, SETTINGS.min_expected_accuracy))
        site = "Calibrated on Cityscapes' `val`"
        hits, count = calibration.report["inside"][footage.name]
        yield f"{site}: its own held-out frames inside", wilson(np.arange(count) < hits)
        if self.split == "test":
            yield f"{site}: Frankfurt inside", wilson(inside(calibration, self._set("cityscapes")))
        yield f"{site}: India outside", wilson(~inside(calibration, self._set("idd_lite")))


def _at_severity(
    change: Callable[[np.ndarray, float], np.ndarray], severity: float, rgb: np.ndarray
) -> np.ndarray:
    return change(rgb, severity)


def _draw(axis: Any, kind: str, curve: list[tuple[float, float, float]]) -> None:
    titles = ("true accuracy", "expected accuracy", "share of entries that alarm in 0.5 s")
    for values, title, style in zip(np.transpose(curve), titles, ("k-", "b--", "ro:"), strict=True):
        axis.plot(_SEVERITIES, values, style, label=title)
    axis.set(title=kind + " (unseen)" * (kind in UNSEEN), xlabel="severity", ylim=(-0.05, 1.05))


_PARTS = ("stills", "night", "videos", "camera", "ladder", "ranking", "site")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="")
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--rate", type=float, default=10, help="frames a second of each video")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("out/odd"))
    args = parser.parse_args()
    segmenter, rows = Segmenter.load(args.model, threads=args.threads), []
    measurer, calibration = (
        Measurer(segmenter, args.out / "cache"),
        Calibration.of(segmenter.model, None),
    )
    bench = Bench(measurer, calibration, args.split, args.rate, args.out)
    for part in args.parts:
        for row in getattr(bench, part)():
            print(*row, sep=": ", flush=True)
            rows.append(row)
    write_text(args.out / "table.md", tabulate(rows, ["", args.split], "github") + "\n")


if __name__ == "__main__":
    main()
