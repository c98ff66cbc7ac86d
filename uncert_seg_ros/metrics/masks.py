"""Label masks as annotation tools save them: grey, palette or colour."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.perception.classes import VOID_ID, Colour
from uncert_seg_ros.perception.image_files import deep_pixels, open_image


@dataclass(frozen=True)
class MaskCoding:
    """Which class each stored id or colour means."""

    ids: dict[int, int] = field(default_factory=dict)
    colours: dict[Colour, int] = field(default_factory=dict)
    others_are_void: bool = False

    def decode(self, stored: np.ndarray) -> np.ndarray:
        """Class ids for an H×W array of ids or an H×W×3 array of colours."""
        if stored.ndim == 3 and self.ids and (stored == stored[..., :1]).all():
            greys = np.unique(stored[..., 0]).tolist()
            if any((grey, grey, grey) not in self.colours for grey in greys):
                stored = stored[..., 0]
        coloured = stored.ndim == 3
        codes = (
            stored.astype(np.int32) @ np.array([65536, 256, 1], np.int32) if coloured else stored
        )
        found = np.unique(codes)
        if coloured:
            keys: list = [tuple(int(code).to_bytes(3, "big")) for code in found]
        else:
            keys = [int(code) for code in found]
        table: dict = self.colours if coloured else self.ids
        unknown = [str(key) for key in keys if key not in table]
        if unknown and not self.others_are_void:
            more = f" and {len(unknown) - 12} more" if len(unknown) > 12 else ""
            kind = "colours" if coloured else "ids"
            raise InputError(f"unknown {kind} {', '.join(unknown[:12])}{more}")
        classes = np.array([table.get(key, VOID_ID) for key in keys], np.uint8)
        return classes[np.searchsorted(found, codes)]

    def read(self, path: Path) -> np.ndarray:
        """Transparent pixels are void."""
        with open_image(path) as image:
            stored, opaque = self._stored(image, path)
        classes = np.full(opaque.shape, VOID_ID, np.uint8)
        try:
            if opaque.any():
                classes[opaque] = self.decode(stored[opaque][None])[0]
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        return classes

    def _stored(self, image: Image.Image, path: Path) -> tuple[np.ndarray, np.ndarray]:
        if (deep := deep_pixels(image, path)) is not None:
            if deep.ndim == 2:
                return deep, np.ones(deep.shape, bool)
            opaque, colours = np.asarray(deep[..., 3:].all(axis=2)), deep[..., :3]
            is_grey = (colours == colours[..., :1]).all()
            is_scaled = not (colours % 257).any()
            return (colours[..., 0] if is_grey and not is_scaled else colours >> 8), opaque
        upright = ImageOps.exif_transpose(image)
        if image.mode == "L" and self.ids and "transparency" not in image.info:
            return np.asarray(upright), np.ones(upright.size[::-1], bool)
        rgba = np.asarray(upright.convert("RGBA"))
        stored, opaque = rgba[..., :3], rgba[..., 3] > 0
        if image.mode == "1" and self._white_is_one:
            return np.asarray(upright), opaque
        if image.mode == "P" and self._goes_by_index(upright, opaque):
            return np.asarray(upright), opaque
        return stored, opaque

    @property
    def _white_is_one(self) -> bool:
        """With two classes, black and white are those two. With more, white is 255."""
        return {key for key, meant in self.ids.items() if meant != VOID_ID} == {0, 1}

    def _goes_by_index(self, image: Image.Image, opaque: np.ndarray) -> bool:
        """An optimiser renumbers a palette of greys, so there the grey is the id."""
        indices = np.unique(np.asarray(image)[opaque])
        palette = np.resize(np.array(image.getpalette() or [0], np.uint8), (256, 3))
        used = [(red, green, blue) for red, green, blue in palette[indices].tolist()]
        if not self.ids or all(colour in self.colours for colour in used):
            return False
        greys = {colour[0] for colour in used}
        if (palette == palette[:, :1]).all() and len(greys) == len(used):
            is_binary = self._white_is_one and greys <= {0, 255} and indices.max(initial=0) <= 1
            if greys <= self.ids.keys() and not is_binary:
                return False
        return not any(colour in self.colours for colour in used if any(colour))
