"""The free space and the speed limit on real pictures, and what they cost.

python -m benchmarks.free_space [MODEL.onnx] [--split val] [--only pictures drive ranges cost]
"""

import argparse
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, pairwise
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from benchmarks.odd_footage import image_set, wilson
from uncert_seg_ros import InputError, Prediction, Segmenter
from uncert_seg_ros.calibration import miss_rate
from uncert_seg_ros.driving.speed_limit import SpeedLimiter
from uncert_seg_ros.geometry.free_space import DEFAULT_DRIVABLE_CHANCE, ground_chance
from uncert_seg_ros.geometry.settings import FreeSpaceSettings
from uncert_seg_ros.metrics.timing import durations
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.perception.image_files import find_images, read_rgb
from uncert_seg_ros.perception.scaling import scale_nearest, scale_smoothly
from uncert_seg_ros.pipeline.decide import Capture, Pipeline
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.synthetic.scenes import seeded_scene
from uncert_seg_ros.synthetic.world import PARAMETERS, World

Rows = Iterator[tuple[str, str]]
ROAD = ("road",)
ANOMALY_SETS = {
    "val": ("lost_and_found_val", "road_anomaly21"),
    "test": ("lost_and_found", "road_anomaly", "road_obstacle21"),
}
# The drive has no calibration: this is estimated from the lane's width and the horizon.
DRIVE = {"camera_fov": 0.7, "camera_height": 1.6, "camera_pitch": 0.045, "robot_front": 1.0}
DRIVE |= {"robot_width": 1.4, "braking": 3.0, "max_speed": 5.0}
_DRIVE_FPS, _SPLITS, _INSIDE = 20, 500, OddStatus("in_odd", "")
_KITTI_FOCAL, _KITTI_CENTRE, _KITTI_HEIGHT = 721.5377, (609.5593, 172.854), 1.65


def _data(name: str) -> Path:
    return Path(os.environ["UNCERT_SEG_DATA"], name)


def _by_labels(found: Prediction, certain: bool) -> np.ndarray:
    labels = found.certain_labels if certain else found.labels
    return (labels == found.info.class_ids(ROAD)[0]).astype(np.float32)


def _by_chance(found: Prediction, most_unknown: float) -> np.ndarray:
    return scale_smoothly(ground_chance(found, ROAD, most_unknown), found.size)


_DEFAULT = "the default settings"
RULES: dict[str, tuple[Callable[[Prediction], np.ndarray], float]] = {
    "the labels alone": (lambda found: _by_labels(found, certain=False), 0.5),
    "certain road": (lambda found: _by_labels(found, certain=True), 0.5),
    "without max_unknown_chance": (lambda found: _by_chance(found, 1), DEFAULT_DRIVABLE_CHANCE),
    _DEFAULT: (
        lambda found: _by_chance(found, FreeSpaceSettings().max_unknown_chance),
        DEFAULT_DRIVABLE_CHANCE,
    ),
}


def blobs(truth: np.ndarray) -> list[np.ndarray]:
    number, parts = cv2.connectedComponents((truth == 1).view(np.uint8))
    masks = (parts == part for part in range(1, number))
    return [mask for mask in masks if mask.sum() >= miss_rate.LEAST_OBSTACLE]


def _over_splits(frames: Sequence[Sequence[float]], rate: float, lanes: np.ndarray) -> str:
    """The threshold is fitted on one half of the frames, and tried on the other."""
    rng, results = np.random.default_rng(0), []
    for _ in range(_SPLITS):
        halves = np.array_split(rng.permutation(len(frames)), 2)
        fit, held_out = ([frames[index] for index in half] for half in halves)
        try:
            chance = miss_rate.conformal_threshold(fit, rate)
        except InputError:
            continue
        results.append((miss_rate.miss_share(held_out, chance), chance, (lanes >= chance).mean()))
    if not results:
        return "always refused"
    missed, chances, kept = np.transpose(results)
    return (
        f"missed {missed.mean():.1%} (nine splits in ten under {np.quantile(missed, 0.9):.1%}), "
        f"median chance {np.median(chances):.3f}, lanes kept {kept.mean():.0%}, "
        f"{_SPLITS - len(results)} splits refused"
    )


def pictures(segmenter: Segmenter, split: str) -> Rows:
    lanes: dict[str, list[float]] = {name: [] for name in RULES}
    street, cityscapes = [], image_set(f"cityscapes/{split}")
    to_model = cityscapes.to_classes(segmenter.model.info.class_names)
    for sample in cityscapes.samples:
        found, truth = segmenter(sample.read_image()), to_model[sample.labels()]
        ground = truth == found.info.class_ids(ROAD)[0]
        chances = {name: rule(found) for name, (rule, _) in RULES.items()}
        for name, chance in chances.items():
            if (kept := miss_rate.lane_kept_up_to(chance, ground)) is not None:
                lanes[name].append(kept)
        things = miss_rate.obstacles(truth, ground)
        street.append([miss_rate.missed_up_to(chances[_DEFAULT], thing) for thing in things])

    frames: dict[str, dict[str, list[list[float]]]] = {name: {} for name in RULES}
    for source in ANOMALY_SETS[split]:
        for sample in image_set(f"anomaly/{source}").samples:
            found = segmenter(sample.read_image())
            things_here = blobs(scale_nearest(sample.labels(), found.size))
            for name, (rule, _) in RULES.items():
                chance = rule(found)
                frame = [miss_rate.missed_up_to(chance, thing) for thing in things_here]
                frames[name].setdefault(source, []).append(frame)

    for name, (_, least) in RULES.items():
        yield f"{name}: clear lanes that stay clear", wilson([x >= least for x in lanes[name]])
        blocks = {key: list(np.concatenate(x) < least) for key, x in frames[name].items()}
        each = ", ".join(f"{key} {sum(x)}/{len(x)}" for key, x in blocks.items())
        everywhere = [block for some in blocks.values() for block in some]
        yield f"{name}: obstacles that block", f"{wilson(everywhere)}; {each}"
    strange = [frame for some in frames[_DEFAULT].values() for frame in some]
    for title, pool in (("Cityscapes", street), ("unknown things", strange)):
        pool = [frame for frame in pool if frame]
        for rate in (0.02, 0.05, 0.1):
            figures = _over_splits(pool, rate, np.array(lanes[_DEFAULT]))
            yield f"--miss-rate {rate} on {len(pool)} frames of {title}", figures


def falls(speeds: Sequence[float], under: float) -> list[int]:
    """The frames at which the limit goes under it, each after a second or more above it."""
    slow = [0, *np.flatnonzero(np.array(speeds) < under).tolist()]
    return [at for before, at in pairwise(slow) if at - before > _DRIVE_FPS]


def drive(segmenter: Segmenter, split: str) -> Rows:
    name, parameters = {"val": "second", "test": "third"}[split], Parameters.of(DRIVE)
    pipeline, limits = Pipeline(segmenter, parameters), []
    for index, path in enumerate(find_images(_data(f"drive/{name}"))):
        now = 1 + index / _DRIVE_FPS
        frame = Capture(partial(read_rgb, path), now, now, age=lambda: 0.05)
        whole = pipeline.process(frame).speed
        limits.append((pipeline.limiter.limit(_INSIDE, now + 0.05).speed_limit, whole.speed_limit))
    half = parameters.driving.max_speed / 2
    for title, speeds in zip(
        ("free space alone", "with the verdict"), np.transpose(limits), strict=True
    ):
        seconds = [f"{at / _DRIVE_FPS:.1f}" for at in falls(speeds, half)]
        yield (
            f"{name}, {len(speeds) / _DRIVE_FPS:.0f} s, {title}",
            f"{len(seconds)} falls under half (at {', '.join(seconds) or 'no'} s), under it "
            f"{(speeds < half).mean():.1%} of the time, mean {speeds.mean():.2f} m/s",
        )


def _camera_info(size: tuple[int, int], focal: float, centre: tuple[float, float]) -> Any:
    matrix = [focal, 0, centre[0], 0, focal, centre[1], 0, 0, 1]
    whole = SimpleNamespace(x_offset=0, y_offset=0, height=0, width=0)
    return SimpleNamespace(
        k=matrix, d=[], p=[], distortion_model="", roi=whole, height=size[0], width=size[1]
    )


def ranges(segmenter: Segmenter, _: str) -> Rows:
    """Against the lidar's range at the same pixel, which no part of the finder sees."""
    finder = Pipeline(segmenter, Parameters.of({"camera_height": _KITTI_HEIGHT})).finder
    pairs: dict[str, list[tuple[float, float]]] = {
        "the edge of the free space": [],
        "straight ahead": [],
    }
    for path in find_images(_data("kitti_depth/image")):
        found = segmenter(read_rgb(path))
        free = finder(found, _camera_info(found.size, _KITTI_FOCAL, _KITTI_CENTRE), None)
        stored = cv2.imread(str(path.parents[1] / f"groundtruth_depth/{path.stem}.png"), -1)
        assert stored is not None
        sideways = (np.arange(found.size[1]) - _KITTI_CENTRE[0]) / _KITTI_FOCAL
        lidar = np.pad(stored / 256 * np.hypot(1, sideways), 2)
        seen, ahead = free.ranges > 0, np.arange(7, 15.1, 0.5)
        edge = free.blocked[seen] & ~free.cut_off[seen]
        points = (
            (free.outline[edge], free.ranges[seen][edge]),
            (free.in_picture(ahead, 0 * ahead), ahead),
        )
        for each, (places, metres) in zip(pairs.values(), points, strict=True):
            for (x, y), ours in zip((places * found.size[::-1]).astype(int), metres, strict=True):
                if (around := lidar[y : y + 5, x : x + 5]).any():
                    each.append((ours, float(np.median(around[around > 0]))))
    for title, each in pairs.items():
        errors = np.array([ours / true - 1 for ours, true in each if true <= 15])
        yield (
            f"{title}, {len(errors)} points up to 15 m",
            f"median error {np.median(np.abs(errors)):.1%}, mean signed {errors.mean():+.1%}, "
            f"{(np.abs(errors) <= 0.1).mean():.1%} within 10%, from {errors.min():+.1%} to "
            f"{errors.max():+.1%}",
        )


def cost(segmenter: Segmenter, _: str) -> Rows:
    """Free space, person distance, speed limit and the scan's fields, with a person in the lane."""
    world, parameters = World(seeded_scene(4), 5.0), Parameters.of(PARAMETERS)
    world.step(5.0, 2.0)
    found, finder = segmenter(world.picture()), Pipeline(segmenter, parameters).finder
    info = _camera_info((360, 640), 396, (319.5, 179.5))
    rows = np.maximum(np.arange(360) - 179.5, 10)[:, None].repeat(640, axis=1)
    millimetres = (1500 * 396 / rows).astype("<u2").tobytes()
    depth = SimpleNamespace(
        encoding="16UC1", data=millimetres, height=360, width=640, step=1280, is_bigendian=0
    )
    limiter, times = SpeedLimiter(parameters.driving), count(0, 1 / 30)

    def frame(source: Any) -> None:
        now, free = next(times), finder(replace(found), info, source)
        limiter.move(0.1, 0.001, now)
        limiter.observe(free, now)
        limiter.limit(_INSIDE, now)
        free.scan_fields()

    for title, source in (("flat ground", None), ("depth", depth)):
        yield title, f"{np.median(durations(partial(frame, source), 300)):.2f} ms"


PARTS = {part.__name__: part for part in (pictures, drive, ranges, cost)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", type=Path, help="default: the shipped model")
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--only", nargs="+", choices=list(PARTS))
    args = parser.parse_args()
    cv2.setNumThreads(1)
    segmenter = Segmenter.load(args.model, "cpu", threads=1)
    for part in args.only or PARTS:
        for title, figure in PARTS[part](segmenter, args.split):
            print(f"| {part}: {title} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
