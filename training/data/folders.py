"""Pairing images with masks, and users' own folders."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from training.data.image_set import ImageSet, Sample
from training.recipes.schema import ClassSpec, SetSpec
from uncert_seg_ros.errors import InputError
from uncert_seg_ros.metrics.masks import MaskCoding
from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.image_files import find_images, read_rgb


def _key(path: Path, folder: Path, ending: str) -> str:
    return path.relative_to(folder).with_suffix("").as_posix().removesuffix(ending)


def unlabelled_samples(images: Path) -> list[Sample]:
    return [Sample(_key(p, images, ""), partial(read_rgb, p), path=p) for p in find_images(images)]


def paired_samples(
    images: Path, masks: Path, coding: MaskCoding, image_ending: str = "", mask_ending: str = ""
) -> list[Sample]:
    """Match by relative path, less extension and ending. An image with no mask has no labels."""
    candidates = defaultdict(list)
    for path in find_images(masks) if masks.is_dir() else []:
        if path.stem.endswith(mask_ending) and path.suffix.lower() not in (".jpg", ".jpeg"):
            candidates[_key(path, masks, mask_ending)].append(path)
    samples = []
    for path in find_images(images):
        name = _key(path, images, image_ending)
        if len(found := candidates[name]) > 1:
            raise InputError(f"{path} has two masks, {found[0]} and {found[1]}: remove one")
        read_labels = partial(coding.read, found[0]) if found else None
        samples.append(Sample(name, partial(read_rgb, path), read_labels, path, *found))
    return samples


def _split_by_drive(samples: list[Sample], spec: SetSpec) -> list[Sample]:
    """Hold out whole sub-folders, or else the last stretch: neighbouring frames are near copies."""
    if spec.split not in ("train", "val"):
        raise InputError(f"a folder's split is train or val, not '{spec.split}'")
    wanted = max(1, round(spec.val_share * len(samples)))
    drives = defaultdict(list)
    for sample in samples:
        drives[sample.name.rpartition("/")[0]].append(sample.name)
    held_out: set[str] = set()
    if len(drives) == 1:
        held_out = {sample.name for sample in samples[-wanted:]}
    else:
        by_size = sorted(drives, key=lambda d: (len(drives[d]) > wanted, zlib.crc32(d.encode())))
        for drive in by_size[:-1]:
            if not held_out or len(held_out) + len(drives[drive]) / 2 <= wanted:
                held_out.update(drives[drive])
    return [sample for sample in samples if (sample.name in held_out) == (spec.split == "val")]


def user_folder(spec: SetSpec, classes: Sequence[ClassSpec]) -> ImageSet:
    if spec.images is None:
        raise InputError("a set named 'folder' needs 'images'")
    images = spec.images.expanduser()
    if spec.masks is None:
        samples = unlabelled_samples(images)
    else:
        masks = spec.masks.expanduser()
        if not masks.is_dir():
            raise InputError(f"{masks} is not a folder")
        ids = {index if c.id is None else c.id: index for index, c in enumerate(classes)}
        colours = {c.colour: index for index, c in enumerate(classes) if c.colour}
        coding = MaskCoding(
            ids | dict.fromkeys(spec.void_ids, VOID_ID),
            colours | dict.fromkeys(spec.void_colours, VOID_ID),
        )
        samples = paired_samples(images, masks, coding)
    if spec.val_share and samples:
        samples = _split_by_drive(samples, spec)
    return ImageSet(spec, samples, [c.name for c in classes])
