"""Pairing images with masks, and users' own folders."""

import logging
from collections import defaultdict
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from training.data.hold_out import held_out_names
from training.data.image_set import ImageSet, Sample
from training.recipes.data_schema import SetSpec
from training.recipes.palette import class_colours
from training.recipes.schema import Recipe
from uncert_seg_ros.metrics.mask_files import coding_for
from uncert_seg_ros.metrics.mask_pairing import MaskFolder, aligned, read_aligned, without_masks
from uncert_seg_ros.metrics.masks import MaskCoding
from uncert_seg_ros.perception.classes import UNCERTAIN_ID, VOID_ID
from uncert_seg_ros.perception.image_files import find_images, read_rgb
from uncert_seg_ros.support.errors import InputError

log = logging.getLogger(__name__)


def _key(path: Path, folder: Path, ending: str) -> str:
    return path.relative_to(folder).with_suffix("").as_posix().removesuffix(ending)


def _read_image(path: Path, bit_depth: int = 0) -> np.ndarray:
    def refuse(doubt: str) -> None:
        raise InputError(doubt)

    return read_rgb(path, bit_depth, refuse)


def _read_mask(coding: MaskCoding, mask: Path, image: Path) -> np.ndarray:
    return aligned(coding.read(mask), mask, image, "unset")


def unlabelled_samples(images: Path, bit_depth: int = 0) -> list[Sample]:
    paths = without_masks(find_images(images))
    return [Sample(_key(p, images, ""), partial(_read_image, p, bit_depth), path=p) for p in paths]


@cache
def _warn_once(note: str) -> None:
    log.warning(note)


def _users_samples(images: Path, masks: Path, coding: MaskCoding, spec: SetSpec) -> list[Sample]:
    pictures = [(s, s.path) for s in unlabelled_samples(images, spec.bit_depth) if s.path]
    if images.resolve() in masks.resolve().parents:
        pictures = [(s, p) for s, p in pictures if masks.resolve() not in p.resolve().parents]
    folder, paired = MaskFolder(masks, [path for _, path in pictures], spec.first_mask), []
    coding = coding_for(masks, folder.masks, coding)
    for index, (sample, path) in enumerate(pictures):
        mask = folder.find(index, path.relative_to(images).as_posix())
        read = partial(read_aligned, mask, coding, path, spec.masks_drawn_on) if mask else None
        paired.append(replace(sample, read_labels=read, mask_path=mask.file if mask else None))
    for note in folder.leftovers("first_mask"):
        _warn_once(f"{masks}: {note}")
    return paired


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
        read_labels = partial(_read_mask, coding, found[0], path) if found else None
        samples.append(
            Sample(name, partial(_read_image, path), read_labels, path, next(iter(found), None))
        )
    return samples


def _users_coding(spec: SetSpec, recipe: Recipe) -> MaskCoding:
    if both := sorted(set(spec.unknown_ids) & set(spec.void_ids) - {VOID_ID}):
        raise InputError(f"the id {both[0]} is in both unknown_ids and void_ids: take it from one")
    ids = {index if c.id is None else c.id: index for index, c in enumerate(recipe.classes)}
    void = dict.fromkeys(spec.void_ids, VOID_ID)
    # A class may have the id 255, but ids that the user named void are void, whatever else.
    ids = void | ids if spec.void_ids == [VOID_ID] else ids | void
    colours = {c.colour: index for index, c in enumerate(recipe.classes) if c.colour}
    names = {name: index for index, name in enumerate(recipe.class_names)}
    meant = {"void": VOID_ID} | names
    return MaskCoding(
        ids | dict.fromkeys(spec.unknown_ids, UNCERTAIN_ID),
        colours | dict.fromkeys(spec.void_colours, VOID_ID),
        names={label: meant[name] for label, name in spec.rename.items() if name in meant} | names,
        drawn_in=class_colours(recipe),
    )


def user_folder(spec: SetSpec, recipe: Recipe) -> ImageSet:
    if spec.images is None:
        raise InputError("a set named 'folder' needs 'images'")
    images = spec.images.expanduser()
    if spec.masks is None:
        samples = unlabelled_samples(images, spec.bit_depth)
    else:
        samples = _users_samples(images, spec.masks.expanduser(), _users_coding(spec, recipe), spec)
    if spec.val_share and samples:
        if spec.split not in ("train", "val"):
            raise InputError(f"a folder's split is train or val, not '{spec.split}'")
        held_out = held_out_names(samples, spec.val_share, len(recipe.classes))
        samples = [s for s in samples if (s.name in held_out) == (spec.split == "val")]
    return ImageSet(spec, samples, recipe.class_names)
