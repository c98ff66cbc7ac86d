"""The figures of the model card, each with its 95% interval over pictures.

python -m benchmarks.shipped_model [MODEL.onnx | RUN] [--split val] [--only cityscapes fog …]
"""

import argparse
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch

from benchmarks import near_people
from benchmarks.odd_footage import image_set
from training.comparison.anomalies import anomaly_histogram
from training.comparison.bootstrap import resampled_sums
from training.data.image_set import Sample
from training.deployment.predictor import Predictor, image_tallies, total
from training.engine.checkpoints import load_checkpoint
from training.networks.backbone import resize
from training.networks.frames import best_device, frame_tensor
from uncert_seg_ros import Segmenter
from uncert_seg_ros.metrics.detection import Detection, ratio
from uncert_seg_ros.metrics.reliability import ece, reliability_sums
from uncert_seg_ros.metrics.tally import PixelCounter
from uncert_seg_ros.metrics.thresholds import gamma_for_precision
from uncert_seg_ros.perception.classes import STREET_CLASSES, VOID_ID
from uncert_seg_ros.perception.scaling import scale_nearest
from uncert_seg_ros.synthetic.corruptions import HARMFUL

CLASSES = list(STREET_CLASSES)
PEOPLE_NAMES = "pedestrian", "cyclist"
ROAD, SIDEWALK, *PEOPLE = map(CLASSES.index, ("road", "sidewalk", *PEOPLE_NAMES))
_RUN_PRECISION, _RUN_TEMPERATURE = 0.975, 0.1
_PERSON_IDS, _LEAST_PERSON, _NEAR_PERSON = (24, 25), 100, 1000  # Cityscapes' ids; pixels
_ANOMALY_SETS = {
    "val": ("lost_and_found_val", "road_anomaly21"),
    "test": ("lost_and_found", "road_anomaly", "road_obstacle21"),
}
_CLIP_FRAMES = 100

Rows = Iterator[tuple[str, str]]


@dataclass(frozen=True)
class Seen:
    """All at the picture's size."""

    labels: np.ndarray
    score: np.ndarray
    certain: np.ndarray
    road: np.ndarray
    people: np.ndarray
    unknown: np.ndarray | None


See = Callable[[np.ndarray], Seen]


def of_model_file(path: Path | None, input_size: int | None) -> See:
    segmenter = Segmenter.load(path, input_size=input_size, threads=1)

    def see(rgb: np.ndarray) -> Seen:
        found = segmenter(rgb)
        chances = found.chance_of("road"), found.chance_of(*PEOPLE_NAMES), found.unknown
        return Seen(found.labels, found.score, ~found.uncertain, *chances)

    return see


def of_run(path: Path, input_size: int | None) -> See:
    """Its chances are not calibrated, and its γ is set for a precision, on two `val` sets."""
    checkpoint = load_checkpoint(path)
    network = checkpoint.network().to(best_device())
    size = input_size or checkpoint.recipe.data.size
    predictor = Predictor.of_network(network, size)
    held_out = map(image_set, ("camvid/val", "idd_lite/val"))
    histogram = sum(total(image_tallies(predictor, s, CLASSES)).histogram for s in held_out)
    gamma = gamma_for_precision(np.asarray(histogram), "cosine", _RUN_PRECISION)

    @torch.no_grad()
    def see(rgb: np.ndarray) -> Seen:
        features = network.encode(frame_tensor(rgb, network, size)).features
        cosines = resize(network.branch(features), rgb.shape[:2])[0]
        assert network.unknown is not None, "the run needs an unknown head"
        unknown = resize(network.unknown(features), rgb.shape[:2])[0, 0].sigmoid()
        chances = (cosines / _RUN_TEMPERATURE).softmax(dim=0) * (1 - unknown)
        score, labels = cosines.max(dim=0)
        maps = labels.byte(), score, score >= gamma, chances[ROAD], chances[PEOPLE].sum(0), unknown
        return Seen(*(x.cpu().numpy() for x in maps))

    return see


def with_interval(counts: Sequence[np.ndarray], figure: Callable[[np.ndarray], float]) -> str:
    """`figure` of the sum of each picture's `counts`, and of sums over resampled pictures."""
    stacked = np.array(counts, float)
    resampled = list(map(figure, resampled_sums(stacked)))
    low, high = np.nanpercentile(resampled, [2.5, 97.5])
    return f"{figure(stacked.sum(axis=0)):.3f} ({low:.3f}–{high:.3f})"


def _share(counts: Sequence[np.ndarray]) -> str:
    """Of (hits, trials) for each picture."""
    return with_interval(counts, lambda x: float(ratio(*x)))


def _hits(outcomes: np.ndarray) -> np.ndarray:
    return np.array([outcomes.sum(), outcomes.size], int)


def _persons(sample: Sample) -> list[np.ndarray]:
    ids = cv2.imread(str(sample.mask_path).replace("labelIds", "instanceIds"), cv2.IMREAD_UNCHANGED)
    assert ids is not None
    masks = (ids == i for i in np.unique(ids) if i // 1000 in _PERSON_IDS)
    return [mask for mask in masks if mask.sum() >= _LEAST_PERSON]


def _doubtful_reliability(chance: np.ndarray, happened: np.ndarray) -> np.ndarray:
    """Without the easy pixels, which would hide any error."""
    doubtful = (chance > 0.05) & (chance < 0.95)
    return reliability_sums(chance[doubtful], happened[doubtful])


def labelled(see: See, name: str) -> Rows:
    pictures = image_set(name)
    names, from_truth, from_model = pictures.common_classes(CLASSES)
    count, tallies = PixelCounter(len(names), "cosine", 0), []
    shares: dict[str, list[np.ndarray]] = {}
    reliabilities: dict[str, list[np.ndarray]] = {}
    for sample in pictures.samples:
        seen, truth = see(sample.read_image()), from_truth[sample.labels()]
        labels, known = from_model[seen.labels], truth != VOID_ID
        tallies.append(count(truth, labels, seen.score))
        certain_road = seen.certain & (seen.labels == ROAD)
        outcomes = {
            "share certain": seen.certain[known],
            "accuracy of those": (labels == truth)[known & seen.certain],
            "true road that is certain road": certain_road[truth == from_model[ROAD]],
        }
        if pictures.spec.name == "cityscapes":
            persons, certain = _persons(sample), seen.certain & np.isin(seen.labels, PEOPLE)
            near = [mask for mask in persons if mask.sum() >= _NEAR_PERSON]
            for title, found, masks in (
                ("people found", seen.people > 0.5, persons),
                ("people found at a chance of 0.2", seen.people > 0.2, persons),
                ("near people found", seen.people > 0.5, near),
                ("people certain", certain, persons),
                ("near people certain", certain, near),
            ):
                outcomes[title] = np.array([found[mask].mean() > 0.5 for mask in masks])
        for title, outcome in outcomes.items():
            shares.setdefault(title, []).append(_hits(outcome))
        for title, chance, ids in (("road", seen.road, [ROAD]), ("people", seen.people, PEOPLE)):
            sums = _doubtful_reliability(chance[known], np.isin(truth[known], from_model[ids]))
            reliabilities.setdefault(title, []).append(sums)

    confusions = [tally.confusion for tally in tallies]

    def ious(confusion: np.ndarray) -> np.ndarray:
        return replace(tallies[0], confusion=confusion).class_ious()

    yield "accuracy", with_interval(confusions, lambda x: x.trace() / x.sum())
    yield "mIoU", with_interval(confusions, lambda x: float(np.nanmean(ious(x))))
    yield (
        "AUROC",
        with_interval([t.histogram for t in tallies], lambda x: Detection.sweep(x).auroc()),
    )
    for title, counts in shares.items():
        yield f"{title}, of {sum(x[1] for x in counts):,}", _share(counts)
    yield from ((f"ECE of {title}", with_interval(x, ece)) for title, x in reliabilities.items())
    for index, pixels in enumerate(np.sum(confusions, axis=(0, 2))[:-1]):
        if pixels:
            iou = with_interval(confusions, lambda x, index=index: ious(x)[index])  # type: ignore[misc]
            yield f"IoU of {names[index]}, {pixels:,} pixels", iou


def on_foot(see: See, split: str) -> Rows:
    """Its masks tell only road from sidewalk, so only pixels that are called either count."""
    pairs = [
        (see(s.read_image()).labels, s.labels()) for s in image_set(f"on_foot/{split}").samples
    ]
    for label in (SIDEWALK, ROAD):
        called = [x[(truth == label) & np.isin(x, (ROAD, SIDEWALK))] for x, truth in pairs]
        yield f"true {CLASSES[label]} called so", _share([_hits(x == label) for x in called])


def very_near_people(see: See, split: str) -> Rows:
    found: dict[str, list[np.ndarray]] = {"all": []}
    driven_over = []
    for view, rgb, person in near_people.scenes(split):
        seen = see(rgb)
        hit = _hits((seen.people[person] > 0.5).mean(keepdims=True) > 0.5)
        for title in ("all", view):
            found.setdefault(title, []).append(hit)
        ground = seen.certain & np.isin(seen.labels, (ROAD, SIDEWALK))
        driven_over.append(_hits(ground[person].mean(keepdims=True) > 0.5))
    yield from ((f"{title}, of {len(hits)}", _share(hits)) for title, hits in found.items())
    yield "taken for certain ground", _share(driven_over)


def unknown_things(see: See, split: str) -> Rows:
    for name in _ANOMALY_SETS[split]:
        histograms: dict[str, list[np.ndarray]] = {}
        for sample in image_set(f"anomaly/{name}").samples:
            seen, truth = see(sample.read_image()), sample.labels()
            histograms.setdefault("the score", []).append(
                anomaly_histogram(truth, scale_nearest(seen.score, truth.shape), "cosine")
            )
            if seen.unknown is not None:
                known = 1 - scale_nearest(seen.unknown, truth.shape)
                counts = anomaly_histogram(truth, known, "probability")
                histograms.setdefault("unknown", []).append(counts)
        for title, each in histograms.items():
            precision = with_interval(each, lambda x: Detection.sweep(x).aupr())
            yield f"{name}: average precision of {title}", precision


def densest_fog(see: See, split: str) -> Rows:
    counts = []
    for sample in image_set(f"camvid/{split}").samples:
        seen, truth = see(HARMFUL["fog"](sample.read_image(), 1)), sample.labels()
        counts.append(_hits((seen.certain & (seen.labels != truth))[truth != VOID_ID]))
    yield "sure and wrong", _share(counts)


def strange_frames(see: See, split: str) -> Rows:
    noise = np.random.default_rng(0).integers(256, size=(360, 640, 3), dtype=np.uint8)
    kinds: dict[str, Iterable[np.ndarray]] = {
        "black": [np.zeros_like(noise)],
        "white": [np.full_like(noise, 255)],
        "noise": [noise],
        "upside down": (
            s.read_image()[::-1, ::-1] for s in image_set(f"camvid/{split}").samples[::2]
        ),
        "under water": (s.read_image() for s in image_set(f"suim/{split}").samples),
    }
    for title, frames in kinds.items():
        yield f"{title}: share uncertain", _share([_hits(~see(rgb).certain) for rgb in frames])


def flips(see: See, split: str) -> Rows:
    """Of the mask, from each frame to the next. What truly moves counts too."""
    for path in sorted(Path(os.environ["UNCERT_SEG_DATA"], "clips").glob("*.mp4")):
        video = cv2.VideoCapture(str(path))
        masks: list[np.ndarray] = []
        while len(masks) < _CLIP_FRAMES and (frame := video.read())[0]:
            masks.append(see(cv2.cvtColor(frame[1], cv2.COLOR_BGR2RGB)).certain[::2, ::2])
        yield path.stem, f"{np.mean([(a != b).mean() for a, b in pairwise(masks)]):.3f}"


PARTS: dict[str, Callable[[See, str], Rows]] = {
    "cityscapes": lambda see, split: labelled(see, f"cityscapes/{split}"),
    "camvid": lambda see, split: labelled(see, f"camvid/{split}"),
    "kitti": lambda see, split: labelled(see, f"kitti/{split}"),
    "india": lambda see, split: labelled(see, f"idd_lite/{split}"),
    "dusk": lambda see, _: labelled(see, "camvid/dusk_test"),
    "bdd": lambda see, _: labelled(see, "bdd/test"),
    "on_foot": on_foot,
    "near_people": very_near_people,
    "unknown": unknown_things,
    "fog": densest_fog,
    "strange": strange_frames,
    "flips": flips,
}
_WITHOUT_VAL = "dusk", "bdd", "flips"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", type=Path, help="default: the shipped model")
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--input-size", type=int)
    parser.add_argument("--only", nargs="+", choices=list(PARTS))
    args = parser.parse_args()
    is_file = args.model is None or args.model.suffix == ".onnx"
    see = (of_model_file if is_file else of_run)(args.model, args.input_size)
    usual = [part for part in PARTS if args.split == "test" or part not in _WITHOUT_VAL]
    for part in args.only or usual:
        for title, figure in PARTS[part](see, args.split):
            print(f"| {part}: {title} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
