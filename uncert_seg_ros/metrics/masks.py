"""Label masks as annotation tools save them: grey, palette or colour."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.perception.classes import VOID_ID, Colour
from uncert_seg_ros.perception.image_files import open_image


@dataclass(frozen=True)
class MaskCoding:
    """Which class each stored id or colour means. With no colours, a palette's index is the id."""

    ids: dict[int, int] = field(default_factory=dict)
    colours: dict[Colour, int] = field(default_factory=dict)
    others_are_void: bool = False

    def decode(self, stored: np.ndarray) -> np.ndarray:
        """Class ids for an H×W array of ids or an H×W×3 array of colours."""
        if stored.ndim == 3 and not self.colours and (stored == stored[..., :1]).all():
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
        with open_image(path) as image:
            by_colour = image.mode in ("RGB", "RGBA") or (image.mode == "P" and self.colours)
            if by_colour or not self.ids:
                stored = np.asarray(image.convert("RGBA"))[..., :3]
            else:
                stored = np.asarray(image.getchannel(0) if image.mode == "LA" else image)
        try:
            return self.decode(stored)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
