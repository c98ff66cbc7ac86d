"""Which mask file belongs to which frame, and which way up it was drawn."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.perception.image_files import find_images, open_image, orientation, turned

DrawnOn = Literal["unset", "upright", "stored"]

_MASK_ENDING = re.compile(r"[_.-](masks?|labels?|labelids|seg|gt)$|\.(jpe?g|png)$", re.IGNORECASE)
_LOSSY = (".jpg", ".jpeg")


def frame_key(name: str) -> str:
    return Path(name).with_suffix("").as_posix().removesuffix("_image")


def mask_key(name: str) -> str:
    return _MASK_ENDING.sub("", Path(name).with_suffix("").as_posix()).removesuffix("_image")


def without_masks(files: Sequence[Path]) -> list[Path]:
    """Leaves out NAME_mask.png, and NAME.png, that lie beside the picture that they label."""
    pictures = defaultdict(list)
    for file in files:
        pictures[frame_key(str(file))].append(file)

    def is_mask(file: Path) -> bool:
        if file.suffix.lower() in _LOSSY:
            return False
        others = (other for other in pictures.get(mask_key(str(file)), []) if other != file)
        return any(o.stem != file.stem or o.suffix.lower() in _LOSSY for o in others)

    return [file for file in files if not is_mask(file)]


def _number(path: Path) -> int | None:
    found = re.search(r"(\d+)$", mask_key(path.name))
    return int(found[1]) if found else None


class MaskFolder:
    """Masks go by their frame's name, or by its number. `first` is the first frame's number."""

    def __init__(self, folder: Path, frames: Sequence[Path], first: int | None) -> None:
        self.folder, self._first, pictures = folder, first, {f.resolve() for f in frames}
        self.files = [file for file in find_images(folder) if file.resolve() not in pictures]
        self._by_name, self._by_number = defaultdict(list), defaultdict(list)
        for file in self.files:
            name = file.relative_to(folder).as_posix()
            for key in {frame_key(name), mask_key(name)}:
                self._by_name[key].append(file)
            self._by_number[_number(file)].append(file)
        self._used: set[Path] = set()
        self._bare: list[str] = []
        self._frames, self._first_is_bare, self._last_number = 0, False, -1

    def take_in_order(self) -> None:
        """For as many masks as frames, whatever their names."""
        if self._first is None:
            self._by_number = defaultdict(list, {i: [file] for i, file in enumerate(self.files)})

    def find(self, index: int, name: str) -> Path | None:
        if name and self._first is None:
            found = self._by_name.get(frame_key(name), [])
            number = _number(Path(frame_key(name) + ".png"))
        else:
            number = index + (self._first or 0)
            found = self._by_number.get(number, [])
        found = [file for file in found if file.suffix.lower() not in _LOSSY] or found
        if len(found) > 1:
            raise InputError(f"frame {name or index} has two masks, {found[0]} and {found[1]}")
        self._used.update(found)
        self._bare += [] if found else [name or str(index)]
        self._first_is_bare |= not found and not self._frames
        self._frames, self._last_number = self._frames + 1, -1 if number is None else number
        return found[0] if found else None

    def leftovers(self, setting: str) -> list[str]:
        """Notes on what was not paired. Refuses masks that seem to be counted from one later."""
        spare = [file for file in self.files if file not in self._used]
        looks_shifted = [_number(file) for file in spare] == [self._last_number + 1]
        if self._first is None and self._first_is_bare and looks_shifted:
            raise InputError(
                f"the last mask, {spare[0].name}, has no frame, and the first frame has no mask: "
                f"give {setting} with the number of the first frame's mask, such as 1"
            )
        notes = [f"{len(spare)} masks match no frame, such as {f.name}" for f in spare[:1]]
        return notes + [
            f"{len(self._bare)} frames have no mask, such as {n}" for n in self._bare[:1]
        ]


def aligned(mask: np.ndarray, mask_path: Path, image_path: Path, drawn_on: DrawnOn) -> np.ndarray:
    """The mask for the upright picture. Labelling tools differ on whether they follow EXIF."""
    turn = orientation(image_path)
    if turn == 1 or orientation(mask_path) != 1 or drawn_on == "upright":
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
