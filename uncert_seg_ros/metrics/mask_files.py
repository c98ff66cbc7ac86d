"""Finding the masks in a folder, in CVAT's archive, or in LabelMe's and COCO's JSON."""

import json
import os
import posixpath
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from uncert_seg_ros.metrics.masks import BLACK, MaskCoding, Shown, colours_in
from uncert_seg_ros.metrics.polygons import as_saved_by, coco_mask, labelme_mask
from uncert_seg_ros.perception.classes import Colour
from uncert_seg_ros.perception.image_files import IMAGE_SUFFIXES, find_images, natural_key
from uncert_seg_ros.support.errors import InputError, one_line

# CVAT's "Segmentation mask 1.1": the colours' names, the masks, and masks of instances.
LEGEND_FILE, CLASS_FOLDER, _INSTANCE_FOLDER = (
    "labelmap.txt",
    "SegmentationClass",
    "SegmentationObject",
)
_MAX_MEMBER_BYTES = 2**28
_MASK_ENDING = re.compile(r"[_.-](masks?|labels?|labelids|seg|gt)$|\.(jpe?g|png)$", re.IGNORECASE)
LOSSY = (".jpg", ".jpeg")


def frame_key(name: str) -> str:
    return Path(name).with_suffix("").as_posix().removesuffix("_image")


def mask_key(name: str) -> str:
    return _MASK_ENDING.sub("", Path(name).with_suffix("").as_posix()).removesuffix("_image")


@contextmanager
def _naming(place: object) -> Iterator[None]:
    try:
        yield
    except (InputError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise InputError(f"{place}: {one_line(error)}") from error


def _json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not valid JSON ({one_line(error)})") from error


@lru_cache(4)
def _open_archive(path: Path, changed: int, process: int) -> zipfile.ZipFile:
    """Opening reads the whole index. A forked worker must not share the file's position."""
    return zipfile.ZipFile(path)


def _archive(path: Path) -> zipfile.ZipFile:
    return _open_archive(path.resolve(), path.stat().st_mtime_ns, os.getpid())


def _member(path: Path, name: str) -> bytes:
    if _archive(path).getinfo(name).file_size > _MAX_MEMBER_BYTES:
        raise InputError(f"it unpacks to over {_MAX_MEMBER_BYTES >> 20} MB")
    return _archive(path).read(name)


@dataclass(frozen=True, eq=False)
class StoredMask:
    """One frame's labels, in a picture file of their own."""

    name: str  # a relative path, to match a frame's
    file: Path
    other_names: tuple[str, ...] = ()

    def __str__(self) -> str:
        return str(self.file)

    @property
    def is_lossy(self) -> bool:
        return self.file.suffix.lower() in LOSSY

    def colours(self) -> Shown | None:
        return colours_in(self.file)

    def read(self, coding: MaskCoding) -> np.ndarray:
        return coding.read(self.file)


@dataclass(frozen=True, eq=False)
class _InArchive(StoredMask):
    member: str = ""

    def __str__(self) -> str:
        return f"{self.member} in {self.file}"

    def colours(self) -> Shown | None:
        with _naming(self):
            return colours_in(_member(self.file, self.member))

    def read(self, coding: MaskCoding) -> np.ndarray:
        with _naming(self):
            return coding.read(_member(self.file, self.member))


class _Shapes(StoredMask):
    def colours(self) -> Shown:
        return {}


class LabelMeFile(_Shapes):
    def read(self, coding: MaskCoding) -> np.ndarray:
        with _naming(self):
            return labelme_mask(_json(self.file), coding.class_named)


@dataclass(frozen=True, eq=False)
class _InCoco(_Shapes):
    image: Any = None
    annotations: Any = None
    categories: Any = None

    def __str__(self) -> str:
        return f"{self.name} in {self.file}"

    def read(self, coding: MaskCoding) -> np.ndarray:
        with _naming(self):
            return coco_mask(self.image, self.annotations, self.categories, coding.class_named)


def _coco_images(file: Path, saved: Any, inside: str) -> Iterator[StoredMask]:
    """Tools give an image's path from any folder: the file's own, the set's, or the root."""
    with _naming(file), as_saved_by("COCO"):
        categories, of_image = (
            {c["id"]: str(c["name"]) for c in saved["categories"]},
            defaultdict(list),
        )
        for annotation in saved["annotations"]:
            of_image[annotation["image_id"]].append(annotation)
        names = [image["file_name"].replace("\\", "/").lstrip("/") for image in saved["images"]]
        shared = posixpath.commonpath([posixpath.dirname(name) for name in names] or [""])
        for name, image in zip(names, saved["images"], strict=True):
            beside = posixpath.normpath(posixpath.join(inside, name))
            others = beside, posixpath.relpath(name, shared or ".")
            yield _InCoco(name, file, others, image, of_image[image["id"]], categories)


def _from_json(file: Path, name: str) -> Iterator[StoredMask]:
    """A damaged file is refused when a frame needs it. JSON of any other kind is passed over."""
    try:
        saved = _json(file)
    except InputError:
        saved = {"shapes": None}
    if isinstance(saved, dict) and "shapes" in saved:
        yield LabelMeFile(name, file)
    elif isinstance(saved, dict) and {"images", "annotations", "categories"} <= saved.keys():
        yield from _coco_images(file, saved, posixpath.dirname(name))


def _mask_name(path: str) -> str:
    """Empty for a hidden file, and for a mask of instances."""
    parts = PurePosixPath(path).parts
    if _INSTANCE_FOLDER in parts or any(part.startswith(".") for part in parts):
        return ""
    return "/".join(parts[parts.index(CLASS_FOLDER) + 1 :] if CLASS_FOLDER in parts else parts)


def _from_archive(file: Path) -> Iterator[StoredMask]:
    with _naming(file):
        members = _archive(file).namelist()
    members = [x for x in members if f"{CLASS_FOLDER}/" in x] or members
    for member in members:
        is_picture = PurePosixPath(member).suffix.lower() in IMAGE_SUFFIXES.difference(LOSSY)
        if is_picture and (name := _mask_name(member)):
            yield _InArchive(name, file, member=member)


def _from_folder(folder: Path, frames: Sequence[Path]) -> list[StoredMask]:
    """Where a frame has both, its mask counts and its shapes do not."""
    pictures, named = {frame.resolve() for frame in frames}, {}
    for file in (*find_images(folder), *folder.rglob("*.[jJ][sS][oO][nN]")):
        if file.resolve() not in pictures and (
            x := _mask_name(file.relative_to(folder).as_posix())
        ):
            named[file] = x
    masks = [StoredMask(x, file) for file, x in named.items() if file.suffix.lower() != ".json"]
    drawn = {mask_key(mask.name) for mask in masks if not mask.is_lossy}
    shapes = [
        mask
        for file, name in named.items()
        if file.suffix.lower() == ".json" and mask_key(name) not in drawn
        for mask in _from_json(file, name)
        if drawn.isdisjoint(map(mask_key, (mask.name, *mask.other_names)))
    ]
    photos = {mask_key(name) for mask in shapes for name in (mask.name, *mask.other_names)}
    return [mask for mask in masks if mask_key(mask.name) not in photos] + shapes


def find_masks(path: Path, frames: Sequence[Path]) -> list[StoredMask]:
    """In natural order. The `frames` themselves are no masks."""
    if path.is_dir():
        masks = _from_folder(path, frames)
    elif path.is_file() and path.suffix.lower() == ".zip":
        masks = list(_from_archive(path))
    elif path.is_file() and path.suffix.lower() == ".json":
        with _naming(path):
            _json(path)
        masks = list(_from_json(path, path.name))
    else:
        raise InputError(f"{path} is not a folder of masks, a .zip of them, or a .json of shapes")
    return sorted(masks, key=lambda mask: natural_key(Path(mask.name)))


def _legend(path: Path) -> dict[Colour, str]:
    content = b""
    if path.suffix.lower() == ".zip" and path.is_file():
        for member in _archive(path).namelist():
            if posixpath.basename(member) == LEGEND_FILE:
                with _naming(path):
                    content = _member(path, member)
    else:
        inner = [
            x.parent for x in (path.resolve(), path.resolve().parent) if x.name == CLASS_FOLDER
        ]
        files = [file for folder in (path, *inner) if (file := folder / LEGEND_FILE).is_file()]
        content = files[0].read_bytes() if files else b""
    rows = re.findall(
        r"^([^#:\n]+): *(\d+), *(\d+), *(\d+)", content.decode("utf-8-sig", "replace"), re.M
    )
    return {(int(red), int(green), int(blue)): name for name, red, green, blue in rows}


def coding_for(path: Path, masks: Sequence[StoredMask], coding: MaskCoding) -> MaskCoding:
    """Decided once for all the masks, since an empty one is black with ids and colours alike."""
    for mask in (mask for mask in masks if not mask.is_lossy):
        with suppress(InputError):  # it is refused when a frame needs it
            if (shown := mask.colours()) is None:
                return coding
            if shown.keys() - {BLACK}:
                return coding.for_colours(shown, _legend(path))
    return coding
