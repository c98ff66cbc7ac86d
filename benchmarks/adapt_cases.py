"""The sites of `benchmarks.adapt` as a user would have them on disk, and how a model is scored."""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from training.data.catalogue import open_set
from training.data.image_set import ImageSet
from training.deployment.predictor import total
from training.recipes.reading import load_recipe, parse_set
from uncert_seg_ros import Segmenter
from uncert_seg_ros.calibration.miss_rate import LEAST_OBSTACLE, missed_up_to
from uncert_seg_ros.geometry.settings import STREET_PEOPLE, FreeSpaceSettings
from uncert_seg_ros.geometry.sure_ground import DEFAULT_DRIVABLE_CHANCE, ground_chance
from uncert_seg_ros.metrics.tally import PixelCounter
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.perception.classes import STREET_CLASSES, VOID_ID
from uncert_seg_ros.perception.image_files import write_rgb
from uncert_seg_ros.perception.scaling import scale_smoothly
from uncert_seg_ros.recordings.inputs import open_recording
from uncert_seg_ros.support.files import staged

CLASSES = list(STREET_CLASSES)
GROUND = "road", "sidewalk"
ROAD, SIDEWALK = map(CLASSES.index, GROUND)
_ANOMALY_SETS = {
    "val": ("lost_and_found_val", "road_anomaly21"),
    "test": ("lost_and_found", "road_anomaly", "road_obstacle21"),
}
_PERSON_IDS, _NEAR_PERSON = (24, 25), 1000  # Cityscapes' ids; pixels
_ON_FOOT_LABELS, _ON_FOOT_VAL = 20, np.s_[3::5]

Figures = dict[str, float]


def data(name: str) -> Path:
    return Path(os.environ["UNCERT_SEG_DATA"], name)


@cache
def image_set(name: str) -> ImageSet:
    return open_set(parse_set(name), load_recipe("street"))


def low_and_tilted(pixels: np.ndarray) -> np.ndarray:
    """The lower middle of a CamVid picture or mask, enlarged 1.6 times and rolled by 20°."""
    matrix = cv2.getRotationMatrix2D((240, 215), 20, 1.6)
    matrix[1, 2] -= 35
    how = cv2.INTER_NEAREST if pixels.ndim == 2 else cv2.INTER_LINEAR
    return cv2.warpAffine(pixels, matrix, (480, 360), flags=how, borderMode=cv2.BORDER_REFLECT)


def _write_india(folder: Path) -> None:
    (folder / "india").mkdir()
    for number, sample in enumerate(image_set("idd_lite/unlabelled").samples):
        assert sample.path
        shutil.copyfile(sample.path, folder / f"india/{number:04d}{sample.path.suffix}")


def _write_tilted(folder: Path) -> None:
    (folder / "tilted").mkdir()
    for number, sample in enumerate(image_set("camvid/train").samples):
        write_rgb(folder / f"tilted/{number:04d}.png", low_and_tilted(sample.read_image()))


def _write_pavement(folder: Path) -> None:
    """The first half of each clip, at a sixth of its rate, and with each labelled frame."""
    for name in ("pavement2", "promenade"):
        clip, drawn = open_recording(data(f"clips/{name}.mp4")), data(f"pavement_polygons/{name}")
        (folder / name).mkdir()
        shutil.copytree(drawn, folder / "labels" / name, copy_function=shutil.copyfile)
        (folder / "labels" / name).chmod(0o755)
        assert clip.count
        for number, frame in enumerate(islice(clip.frames(), clip.count // 2)):
            if number % 6 == 0 or (drawn / f"{number:06d}.json").exists():
                write_rgb(folder / name / f"{number:06d}.png", frame.read())


def _write_on_foot(folder: Path) -> None:
    """Its masks tell only road from sidewalk. A fifth of `train` is kept out, as its `val`."""
    pictures = image_set("on_foot/train")
    samples, to_classes = list(pictures.samples), pictures.to_classes(CLASSES)
    del samples[_ON_FOOT_VAL]
    labelled = np.linspace(0, len(samples) - 1, _ON_FOOT_LABELS).astype(int)
    for name in ("on_foot", "labels"):
        (folder / name).mkdir()
    for number, sample in enumerate(samples):
        assert sample.path
        shutil.copyfile(sample.path, folder / f"on_foot/{number:04d}{sample.path.suffix}")
        if number in labelled:
            truth = to_classes[sample.labels()]
            ground = np.where(np.isin(truth, (ROAD, SIDEWALK)), truth, VOID_ID).astype(np.uint8)
            cv2.imwrite(str(folder / f"labels/{number:04d}.png"), ground)


def accuracy(
    segmenter: Segmenter, name: str, change: Callable[[np.ndarray], np.ndarray] = np.asarray
) -> Figures:
    pictures, info = image_set(name), segmenter.model.info
    names, from_truth, from_model = pictures.common_classes(CLASSES)
    count, tallies = PixelCounter(len(names), info.score_kind, info.gamma), []
    for sample in pictures.samples:
        found, truth = segmenter(change(sample.read_image())), change(from_truth[sample.labels()])
        tallies.append(count(truth, from_model[found.labels], found.score))
    figures = total(tallies).figures()
    return {"mIoU": figures["miou"], "AUROC": figures["auroc"]}


def _on_foot(segmenter: Segmenter, split: str) -> Figures:
    pictures = image_set("on_foot/test" if split == "test" else "on_foot/train")
    counts = np.zeros((256, 256))
    for sample in pictures.samples if split == "test" else pictures.samples[_ON_FOOT_VAL]:
        pairs = 256 * sample.labels().astype(int) + segmenter(sample.read_image()).labels
        counts += np.bincount(pairs.ravel(), minlength=256**2).reshape(256, 256)
    return {
        f"{CLASSES[label]} called so": counts[label, label] / counts[label, [ROAD, SIDEWALK]].sum()
        for label in (SIDEWALK, ROAD)
    }


def _pavement(segmenter: Segmenter, split: str) -> Figures:
    """No clip has masks, so this counts in boxes, and only pixels that are called ground.

    Its `val` is the stretch that adapting holds back.
    """
    name, *frames = ("pavement1", 0, None, 6) if split == "test" else ("pavement2", 540, 800, 12)
    watch, inside, called = OddWatch(segmenter.model, MonitorSettings()), [], np.zeros((3, 256))
    for frame in islice(open_recording(data(f"clips/{name}.mp4")).frames(), *frames):
        found = segmenter(frame.read())
        inside.append(watch.observe(found, frame.stamp, frame.stamp).state == "in_odd")
        height, width = found.size
        pavement = found.labels[height * 3 // 4 :, width // 3 :]
        by_kerb = np.s_[height * 35 // 100 : height * 45 // 100, : width // 8]
        boxes = pavement, found.labels[by_kerb], found.certain_labels[by_kerb]
        called += [np.bincount(x.ravel(), minlength=256) for x in boxes]
    sidewalk = called[:, SIDEWALK] / called[[0, 1, 1]][:, [ROAD, SIDEWALK]].sum(axis=1)
    figures = {"pavement is sidewalk": sidewalk[0], "in the ODD": float(np.mean(inside))}
    carriageway = {"carriageway is road": 1 - sidewalk[1], "is certain sidewalk": sidewalk[2]}
    return figures | (carriageway if split == "test" else {})


@cache
def _near_people(split: str) -> list[tuple[np.ndarray, np.ndarray, list[np.ndarray]]]:
    """Cityscapes' pictures that show one: each with its true road, and those people."""
    pictures, found = image_set(f"cityscapes/{split}"), []
    for sample in pictures.samples:
        path = str(sample.mask_path).replace("labelIds", "instanceIds")
        ids = np.asarray(cv2.imread(path, cv2.IMREAD_UNCHANGED))
        near = np.flatnonzero(np.bincount(ids.ravel()) >= _NEAR_PERSON)
        if people := [ids == i for i in near if i // 1000 in _PERSON_IDS]:
            road = pictures.to_classes(CLASSES)[sample.labels()] == ROAD
            found.append((sample.read_image(), road, people))
    return found


def _unknown_things(split: str) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
    for name in _ANOMALY_SETS[split]:
        for sample in image_set(f"anomaly/{name}").samples:
            count, parts = cv2.connectedComponents((sample.labels() == 1).view(np.uint8))
            things = (parts == part for part in range(1, count))
            yield sample.read_image(), [x for x in things if x.sum() >= LEAST_OBSTACLE]


def what_it_knew(segmenter: Segmenter, split: str) -> Figures:
    """Road and sidewalk both count as drivable, so a thing that is called sidewalk is missed."""
    found_people, road_kept, blocks = [], [], []
    for rgb, road, people in _near_people(split):
        found = segmenter(rgb)
        is_person = found.chance_of(*STREET_PEOPLE) > 0.5
        found_people += [is_person[person].mean() > 0.5 for person in people]
        road_kept.append(found.labels[road] == ROAD)
    for rgb, things in _unknown_things(split):
        found = segmenter(rgb)
        ground = ground_chance(found, GROUND, FreeSpaceSettings().max_unknown_chance)
        for thing in things:
            chance = scale_smoothly(ground, thing.shape)
            blocks.append(missed_up_to(chance, thing) < DEFAULT_DRIVABLE_CHANCE)
    return {
        f"of {len(blocks)} things block": float(np.mean(blocks)),
        f"of {len(found_people)} near people": float(np.mean(found_people)),
        "Cityscapes' road": float(np.concatenate(road_kept).mean()),
    }


@dataclass(frozen=True)
class Case:
    write: Callable[[Path], None]  # a folder for each drive, and maybe one of `labels`
    score: Callable[[Segmenter, str], Figures]

    def inputs(self, folder: Path) -> tuple[list[Path], str | None]:
        if not folder.exists():
            with staged(folder) as draft:
                draft.mkdir()
                self.write(draft)
        labels = folder / "labels"
        return sorted(set(folder.iterdir()) - {labels}), str(labels) if labels.exists() else None


CASES = {
    "india": Case(_write_india, lambda x, split: accuracy(x, f"idd_lite/{split}")),
    "tilted": Case(_write_tilted, lambda x, split: accuracy(x, f"camvid/{split}", low_and_tilted)),
    "pavement": Case(_write_pavement, _pavement),
    "on_foot": Case(_write_on_foot, _on_foot),
}
