"""Which obstacles block, and which clear lanes stay clear, in single real pictures.

python -m benchmarks.free_space [MODEL.onnx] [--split val]
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from benchmarks.odd_footage import image_set, wilson
from uncert_seg_ros import InputError, Prediction, Segmenter
from uncert_seg_ros.calibration import miss_rate
from uncert_seg_ros.geometry.settings import FreeSpaceSettings
from uncert_seg_ros.geometry.sure_ground import DEFAULT_DRIVABLE_CHANCE, ground_chance
from uncert_seg_ros.perception.scaling import scale_nearest, scale_smoothly

Rows = Iterator[tuple[str, str]]
ROAD = ("road",)
ANOMALY_SETS = {
    "val": ("lost_and_found_val", "road_anomaly21"),
    "test": ("lost_and_found", "road_anomaly", "road_obstacle21"),
}
_SPLITS = 500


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", type=Path, help="default: the shipped model")
    parser.add_argument("--split", choices=("val", "test"), default="test")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    segmenter = Segmenter.load(args.model, "cpu", threads=1)
    for title, figure in pictures(segmenter, args.split):
        print(f"| {title} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
