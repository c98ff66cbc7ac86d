"""The layouts of public data sets."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from training.data.folders import paired_samples, unlabelled_samples
from training.data.image_set import ImageSet
from training.recipes.data_schema import SetSpec
from training.recipes.vocabularies import ANOMALY_CLASSES, CITYSCAPES, IDD_LITE, SUIM
from uncert_seg_ros.metrics.masks import MaskCoding
from uncert_seg_ros.perception.classes import STREET_CLASSES, UNCERTAIN_ID, VOID_ID


def _counting(classes: int, void: int) -> MaskCoding:
    return MaskCoding({index: index for index in range(classes)} | {void: VOID_ID})


_CITYSCAPES_COLOURS = MaskCoding(
    colours={colour: index for index, (_, colour, _) in enumerate(CITYSCAPES.values())},
    others_are_void=True,
)


_TRAIN_IDS = {label_id: index for index, (label_id, _, _) in enumerate(CITYSCAPES.values())}
_LABEL_IDS = dict.fromkeys([*range(34), 255], VOID_ID) | _TRAIN_IDS
# WildDash 2 adds pickup, van, billboard, street light and road marking.
_WILDDASH_IDS = _LABEL_IDS | {
    34: _TRAIN_IDS[27],
    35: _TRAIN_IDS[26],
    36: VOID_ID,
    37: VOID_ID,
    38: 0,
}
_SYNSCAPES_VAL_EVERY = 50
_ON_FOOT_VAL, _ON_FOOT_GAP = 70, 10


def _like_cityscapes(spec: SetSpec, images: Path, masks: Path, *endings: str) -> ImageSet:
    coding = MaskCoding(_LABEL_IDS | dict.fromkeys(spec.unknown_ids, UNCERTAIN_ID))
    return ImageSet(spec, paired_samples(images, masks, coding, *endings), tuple(CITYSCAPES))


def _cityscapes(spec: SetSpec, root: Path) -> ImageSet:
    images, masks = root / "leftImg8bit" / spec.split, root / "gtFine" / spec.split
    return _like_cityscapes(spec, images, masks, "_leftImg8bit", "_gtFine_labelIds")


def _synscapes(spec: SetSpec, root: Path) -> ImageSet:
    """It has no split of its own, and its images are independent of each other."""
    whole = _like_cityscapes(spec, root / "img/rgb", root / "img/class")
    held_out = spec.split == "val"
    samples = [
        s for i, s in enumerate(whole.samples) if (i % _SYNSCAPES_VAL_EVERY == 0) == held_out
    ]
    return ImageSet(spec, samples, whole.class_names)


def _bdd100k(spec: SetSpec, root: Path) -> ImageSet:
    images, masks = root / "images/10k" / spec.split, root / "labels/sem_seg/masks" / spec.split
    return ImageSet(spec, paired_samples(images, masks, _counting(19, 255)), tuple(CITYSCAPES))


def _wilddash(spec: SetSpec, root: Path) -> ImageSet:
    """Version 2 has images/ and labels/; version 1 keeps all its files in one folder."""
    coding = MaskCoding(_WILDDASH_IDS)
    if (root / "images").is_dir():
        ending = "_labelIds" if any((root / "labels").glob("*_labelIds.png")) else ""
        samples = paired_samples(root / "images", root / "labels", coding, "", ending)
    else:
        found = paired_samples(root, root, coding, "", "_labelIds")
        samples = [sample for sample in found if sample.name.endswith("_100000")]
    return ImageSet(spec, samples, tuple(CITYSCAPES))


def _camvid(spec: SetSpec, root: Path) -> ImageSet:
    samples = paired_samples(root / spec.split, root / f"{spec.split}annot", _counting(11, 11))
    return ImageSet(spec, samples, tuple(STREET_CLASSES))


def _kitti(spec: SetSpec, root: Path) -> ImageSet:
    folder = root / spec.split
    if (folder / "semantic").is_dir():
        return _like_cityscapes(spec, folder / "image_2", folder / "semantic")
    samples = paired_samples(folder / "image_2", folder / "semantic_rgb", _CITYSCAPES_COLOURS)
    return ImageSet(spec, samples, tuple(CITYSCAPES))


def _idd_lite(spec: SetSpec, root: Path) -> ImageSet:
    images, masks = root / "leftImg8bit" / spec.split, root / "gtFine" / spec.split
    samples = paired_samples(images, masks, _counting(7, 255), "_image", "_label")
    return ImageSet(spec, samples, tuple(IDD_LITE))


def _bdd(spec: SetSpec, root: Path) -> ImageSet:
    images, masks = root / "images" / spec.split, root / "colormaps" / spec.split
    return ImageSet(spec, paired_samples(images, masks, _CITYSCAPES_COLOURS), tuple(CITYSCAPES))


def _suim(spec: SetSpec, root: Path) -> ImageSet:
    if spec.split == "unlabelled":
        return _photos(spec, root / spec.split)
    images, masks = root / spec.split / "images", root / spec.split / "masks"
    return ImageSet(spec, paired_samples(images, masks, _counting(len(SUIM), 255)), SUIM)


def _with_street_ids(spec: SetSpec, folder: Path) -> ImageSet:
    samples = paired_samples(folder / "images", folder / "masks", _counting(11, 255))
    return ImageSet(spec, samples, tuple(STREET_CLASSES))


def _on_foot(spec: SetSpec, root: Path) -> ImageSet:
    """It has no `val`, so the end of `train` serves. A gap keeps one walk out of both."""
    whole = _with_street_ids(spec, root / ("train" if spec.split == "val" else spec.split))
    parts = {"train": slice(-_ON_FOOT_VAL - _ON_FOOT_GAP), "val": slice(-_ON_FOOT_VAL, None)}
    return replace(whole, samples=whole.samples[parts.get(spec.split, slice(None))])


def _anomalies(spec: SetSpec, root: Path) -> ImageSet:
    images, masks = root / spec.split / "images", root / spec.split / "masks"
    return ImageSet(spec, paired_samples(images, masks, _counting(2, 255)), ANOMALY_CLASSES)


def _photos(spec: SetSpec, root: Path) -> ImageSet:
    return ImageSet(spec, unlabelled_samples(root))


def _people(spec: SetSpec, root: Path) -> ImageSet:
    """It has no split of its own. Its last two tenths serve the benchmark of very near people."""
    samples = unlabelled_samples(root)
    val, test = (len(samples) - tenths * (len(samples) // 10) for tenths in (2, 1))
    parts = {"train": slice(val), "val": slice(val, test), "test": slice(test, None)}
    return ImageSet(spec, samples[parts.get(spec.split, slice(None))])


PUBLIC_SETS: dict[str, Callable[[SetSpec, Path], ImageSet]] = {
    "camvid": _camvid,
    "kitti": _kitti,
    "idd_lite": _idd_lite,
    "bdd": _bdd,
    "bdd100k": _bdd100k,
    "cityscapes": _cityscapes,
    "synscapes": _synscapes,
    "wilddash": _wilddash,
    "suim": _suim,
    "carla": _with_street_ids,
    "on_foot": _on_foot,
    "anomaly": _anomalies,
    "drive": lambda spec, root: _photos(spec, root / spec.split),
    "people": _people,
    "outliers": _photos,
    "wide": _photos,
    "wide_val": _photos,
}
