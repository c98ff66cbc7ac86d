"""Which mask file belongs to which frame, and which way up it was drawn."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from uncert_seg_ros.metrics.mask_files import (
    LOSSY,
    StoredMask,
    find_masks,
    frame_key,
    mask_key,
)
from uncert_seg_ros.metrics.masks import MaskCoding
from uncert_seg_ros.perception.image_files import (
    IMAGE_SUFFIXES,
    open_image,
    orientation,
    read_rgb,
    turned,
)
from uncert_seg_ros.support.errors import InputError

DrawnOn = Literal["unset", "upright", "stored"]


def without_masks(files: Sequence[Path]) -> list[Path]:
    """Leaves out NAME_mask.png, and NAME.png, that lie beside the picture that they label."""
    pictures = defaultdict(list)
    for file in files:
        pictures[frame_key(str(file))].append(file)

    def is_mask(file: Path) -> bool:
        if file.suffix.lower() in LOSSY:
            return False
        others = (other for other in pictures.get(mask_key(str(file)), []) if other != file)
        return any(o.stem != file.stem or o.suffix.lower() in LOSSY for o in others)

    return [file for file in files if not is_mask(file)]


def drive_folder(place: int, recording: str) -> str:
    """Where `harvest` puts a drive's frames, and so where their masks are."""
    return f"{place}_" + re.sub(r"[^A-Za-z0-9]+", "_", recording)[:60]


def folders_of_drive(masks: Sequence[StoredMask], recording: str) -> set[str]:
    """The folders that hold masks and have the drive's name or stem, or `harvest`'s name for it."""
    harvested = re.compile(r"\d+" + drive_folder(0, recording)[1:])
    folders = {folder for mask in masks for folder in mask.name.split("/")[:-1]}
    names = recording, Path(recording).stem
    return {folder for folder in folders if folder in names or harvested.fullmatch(folder)}


def _number(name: str) -> int | None:
    found = re.search(r"(\d+)$", mask_key(name))
    return int(found[1]) if found else None


class MaskFolder:
    """Masks go by their frame's name, or by its number. `first` is the first frame's number."""

    def __init__(self, folder: Path, frames: Sequence[Path], first: int | None) -> None:
        self._frame_files, self._first = frames, first
        self._index(find_masks(folder, frames))
        self.is_upright = False
        self._used: set[StoredMask] = set()
        self._bare: list[str] = []
        self._notes: list[str] = []
        self._frames, self._first_is_bare, self._last_number = 0, False, -1

    def _index(self, masks: list[StoredMask]) -> None:
        self.masks = masks
        self._by_name: dict[str, list[StoredMask]] = defaultdict(list)
        self._by_number: dict[int | None, list[StoredMask]] = defaultdict(list)
        for mask in masks:
            names = (mask.name, *mask.other_names)
            for key in {key(name) for name in names for key in (frame_key, mask_key)}:
                self._by_name[key].append(mask)
            self._by_number[_number(mask.name)].append(mask)

    def take_drive(self, recording: str, or_all: bool) -> None:
        """Only the masks in that drive's folder. With `or_all`, all if it has none."""
        own = folders_of_drive(self.masks, recording)
        if len(own) > 1:
            raise InputError(
                f"the masks in {' and '.join(sorted(own))} may each be those of {recording}: "
                "name one of those folders, or replay the harvested images"
            )
        if own or not or_all:
            self._index([x for x in self.masks if own.intersection(x.name.split("/")[:-1])])
        elif others := [x for x in self.masks if re.match(r"\d+_[^/]*/\d{6}\.", x.name)]:
            self._notes.append(f"masks such as {others[0].name} seem to be of another drive")

    def take_harvest(self, recording: str) -> None:
        """Masks drawn on the harvest of an image folder go by the frame's number."""
        own = folders_of_drive(self.masks, recording) - {recording, Path(recording).stem}
        if own and own.isdisjoint(file.parent.name for file in self._frame_files):
            self.take_drive(recording, or_all=False)
            self._first, self.is_upright = self._first or 0, True  # harvest turns its frames

    def take_in_order(self) -> None:
        """For as many masks as frames, whatever their names."""
        if self._first is None:
            self._by_number = {index: [mask] for index, mask in enumerate(self.masks)}

    def _named(self, index: int, name: str) -> list[StoredMask]:
        """A mask's name may also hold the folders above the frames' own."""
        parts = self._frame_files[index].resolve().parts[1:] if self._frame_files else ()
        longer = ("/".join(parts[-n:]) for n in range(name.count("/") + 2, len(parts) + 1))
        found = (self._by_name.get(frame_key(key)) for key in itertools.chain([name], longer))
        return next(filter(None, found), [])

    def find(self, index: int, name: str) -> StoredMask | None:
        if name and self._first is None:
            found, number = self._named(index, name), _number(frame_key(name) + ".png")
        else:
            number = index + (self._first or 0)
            found = self._by_number.get(number, [])
        found = [mask for mask in found if not mask.is_lossy] or found
        if len(found) > 1:
            raise InputError(f"frame {name or index} has two masks, {found[0]} and {found[1]}")
        self._used.update(found)
        self._bare += [] if found else [name or str(index)]
        self._first_is_bare |= not found and not self._frames
        self._frames, self._last_number = self._frames + 1, -1 if number is None else number
        return found[0] if found else None

    def leftovers(self, setting: str) -> list[str]:
        """Notes on what was not paired. Refuses masks that seem to be counted from one later."""
        spare = [mask for mask in self.masks if mask not in self._used]
        looks_shifted = [_number(mask.name) for mask in spare] == [self._last_number + 1]
        if self._first is None and self._first_is_bare and looks_shifted:
            raise InputError(
                f"the last mask, {spare[0].name}, has no frame, and the first frame has no mask: "
                f"give {setting} with the number of the first frame's mask, such as 1"
            )
        notes = self._notes + [
            f"{len(spare)} masks match no frame, such as {f.name}" for f in spare[:1]
        ]
        return notes + [
            f"{len(self._bare)} frames have no mask, such as {n}" for n in self._bare[:1]
        ]


def aligned(
    mask: np.ndarray, mask_path: Path | None, image_path: Path, drawn_on: DrawnOn
) -> np.ndarray:
    """The mask for the upright picture. Labelling tools differ on whether they follow EXIF."""
    turn = orientation(image_path)
    if turn == 1 or drawn_on == "upright" or (mask_path and orientation(mask_path) != 1):
        return mask
    if drawn_on == "unset":
        with open_image(image_path) as image:
            width, height = image.size
        if turn < 5 or width == height:
            raise InputError(
                f"{image_path} is stored turned, and its mask fits either way: set masks_drawn_on "
                "(--masks-drawn-on) to upright or stored"
            )
        if mask.shape != (height, width):
            return mask
    return turned(mask, turn)


def read_aligned(
    mask: StoredMask, coding: MaskCoding, image: Path, drawn_on: DrawnOn
) -> np.ndarray:
    own_file = mask.file if mask.file.suffix.lower() in IMAGE_SUFFIXES else None
    is_upright = mask.follows_exif and drawn_on == "unset"
    labels = mask.read(coding, lambda: read_rgb(image, 16).shape[:2])
    return aligned(labels, own_file, image, "upright" if is_upright else drawn_on)
