"""Finding the masks in a folder, in CVAT's archive, or in the files of a tool's shapes."""

import json
import logging
import os
import posixpath
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

import numpy as np

from uncert_seg_ros.metrics.masks import BLACK, MaskCoding, Shown, colours_in
from uncert_seg_ros.metrics.polygons import (
    as_saved_by,
    coco_mask,
    labelme_mask,
    supervisely_mask,
    yolo_mask,
)
from uncert_seg_ros.perception.classes import Colour
from uncert_seg_ros.perception.image_files import IMAGE_SUFFIXES, find_images, natural_key
from uncert_seg_ros.perception.scaling import Size
from uncert_seg_ros.support.errors import InputError, one_line
from uncert_seg_ros.support.files import read_yaml

log = logging.getLogger(__name__)
# CVAT's "Segmentation mask 1.1": the colours' names, the masks, and masks of instances.
LEGEND_FILE, CLASS_FOLDER, _INSTANCE_FOLDER = (
    "labelmap.txt",
    "SegmentationClass",
    "SegmentationObject",
)
HARVEST_FILE = "harvest.csv"
_MAX_MEMBER_BYTES = 2**28
_YOLO_LINE = re.compile(r"\s*\d+([ \t]+-?[\d.][\d.eE+-]*){4}")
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


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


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
    follows_exif: ClassVar[bool] = False  # whether its tool is known to show a photo upright

    def __str__(self) -> str:
        return str(self.file)

    @property
    def is_lossy(self) -> bool:
        return self.file.suffix.lower() in LOSSY

    def colours(self) -> Shown | None:
        return colours_in(self.file)

    def read(self, coding: MaskCoding, size: Callable[[], Size]) -> np.ndarray:
        """`size` gives the frame's, for labels that do not hold it."""
        return coding.read(self.file)


@dataclass(frozen=True, eq=False)
class _InArchive(StoredMask):
    member: str = ""

    def __str__(self) -> str:
        return f"{self.member} in {self.file}"

    def colours(self) -> Shown | None:
        with _naming(self):
            return colours_in(_member(self.file, self.member))

    def read(self, coding: MaskCoding, size: Callable[[], Size]) -> np.ndarray:
        with _naming(self):
            return coding.read(_member(self.file, self.member))


class _Shapes(StoredMask):
    def colours(self) -> Shown:
        return {}


class _LabelMeFile(_Shapes):
    follows_exif = True

    def read(self, coding: MaskCoding, size: Callable[[], Size]) -> np.ndarray:
        with _naming(self):
            return labelme_mask(_json(self.file), coding.class_named)


class _SuperviselyFile(_Shapes):
    def read(self, coding: MaskCoding, size: Callable[[], Size]) -> np.ndarray:
        with _naming(self):
            return supervisely_mask(_json(self.file), coding.class_named)


@dataclass(frozen=True, eq=False)
class _YoloFile(_Shapes):
    names: Any = None
    follows_exif = True

    def read(self, coding: MaskCoding, size: Callable[[], Size]) -> np.ndarray:
        with _naming(self):
            if not self.names:
                raise InputError("no data.yaml or classes.txt names its classes: put one beside it")
            return yolo_mask(_text(self.file), self.names, size(), coding.class_named)


@dataclass(frozen=True, eq=False)
class _InCoco(_Shapes):
    image: Any = None
    annotations: Any = None
    categories: Any = None

    def __str__(self) -> str:
        return f"{self.name} in {self.file}"

    def read(self, coding: MaskCoding, size: Callable[[], Size]) -> np.ndarray:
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


def _beside(name: str, own: str, of_pictures: str) -> tuple[str]:
    """Its name in the folder of pictures, which lies beside its own folder."""
    return (re.sub(rf"(^|/){own}/", rf"\1{of_pictures}/", name),)


def _yolo_names(folder: Path) -> dict[int, str]:
    """They stand beside the labels, or up to three folders above them."""
    for place in (folder.resolve(), *folder.resolve().parents)[:4]:
        if (file := place / "classes.txt").is_file():
            return dict(enumerate(map(str.strip, _text(file).splitlines())))
        for file in sorted(place.glob("data*.y*ml")):
            names = read_yaml(file).get("names", [])
            with _naming(file), as_saved_by("YOLO"):
                pairs = enumerate(names) if isinstance(names, list) else names.items()
                return {int(number): str(name) for number, name in pairs}
    return {}


def _from_text(file: Path, name: str, names_in: Callable[[Path], Any]) -> Iterator[StoredMask]:
    """Text of any other kind is passed over. YOLO saves an empty file for a bare frame."""
    text = _text(file)
    if _YOLO_LINE.match(text) or (not text.strip() and names_in(file.parent)):
        yield _YoloFile(name, file, _beside(name, "labels", "images"), names_in(file.parent))


def _from_json(file: Path, name: str) -> Iterator[StoredMask]:
    """A damaged file is refused when a frame needs it. JSON of any other kind is passed over."""
    try:
        saved = _json(file)
    except InputError:
        saved = {"shapes": None}
    if isinstance(saved, dict) and "shapes" in saved:
        yield _LabelMeFile(name, file)
    elif isinstance(saved, dict) and {"objects", "size"} <= saved.keys():
        yield _SuperviselyFile(name, file, _beside(name, "ann", "img"))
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


def _is_harvested(file: Path) -> bool:
    """A frame that `harvest` wrote, beside which a tool may have saved its labels."""
    is_named_so = re.search(r"/images/\d+_[^/]*/\d{6}\.png$", file.as_posix())
    return bool(is_named_so) and (file.parents[2] / HARVEST_FILE).is_file()


def _from_folder(folder: Path, frames: Sequence[Path]) -> list[StoredMask]:
    """Where a frame has both, its mask counts and its shapes do not."""
    pictures, named = {frame.resolve() for frame in frames}, {}
    for file in (*find_images(folder), *folder.rglob("*.[jJ][sS][oO][nN]"), *folder.rglob("*.txt")):
        if (
            file.resolve() not in pictures
            and not _is_harvested(file.resolve())
            and (x := _mask_name(file.relative_to(folder).as_posix()))
        ):
            named[file] = x
    readers: dict[str, Callable[[Path, str], Iterator[StoredMask]]] = {
        ".json": _from_json,
        ".txt": partial(_from_text, names_in=cache(_yolo_names)),
    }
    masks = [StoredMask(x, file) for file, x in named.items() if file.suffix.lower() not in readers]
    drawn = {mask_key(mask.name) for mask in masks if not mask.is_lossy}
    shapes = [
        mask
        for file, name in named.items()
        if file.suffix.lower() in readers and mask_key(name) not in drawn
        for mask in readers[file.suffix.lower()](file, name)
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


def _legend(path: Path) -> list[tuple[str, Colour | None]]:
    """Each line's name, and its colour if it has one."""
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
    lines = content.decode("utf-8-sig", "replace")
    rows = re.findall(r"^ *([^#:\s][^:\r\n]*)(?:: *(\d+), *(\d+), *(\d+))?", lines, re.M)
    return [(name, (int(r), int(g), int(b)) if r else None) for name, r, g, b in rows]


def coding_for(
    path: Path,
    masks: Sequence[StoredMask],
    coding: MaskCoding,
    tell: Callable[[str], object] = log.warning,
) -> MaskCoding:
    """Decided once for all the masks, since an empty one is black with ids and colours alike."""
    for mask in (mask for mask in masks if not mask.is_lossy):
        try:
            shown = mask.colours()
        except InputError:
            continue  # it is refused when a frame needs it
        if shown is not None and not shown.keys() - {BLACK}:
            continue
        legend = _legend(path)
        names = [name for name, _ in legend]
        found = coding.for_colours(shown, {x: name for name, x in legend if x}) if shown else coding
        is_grey = all(len(set(colour)) == 1 for colour in shown or ())
        if is_grey and found is coding and (found := coding.for_lines(names)) is not coding:
            tell(
                f"the masks' ids are read as the lines of {LEGEND_FILE}, where 0 is "
                f"'{names[0]}': if they are the model's own ids, remove that file"
            )
        return found
    return coding
