"""Label masks as annotation tools save them: grey, palette or colour."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from uncert_seg_ros.perception.classes import VOID_ID, Colour
from uncert_seg_ros.perception.image_files import deep_pixels, open_image
from uncert_seg_ros.support.errors import InputError

Shown = dict[Colour, int | None]  # a mask's colours, each with its index if it has a palette
BLACK: Colour = (0, 0, 0)
_PACKING = np.array([65536, 256, 1], np.int32)
BACKGROUND = "background"  # the labelling tools' name for all that nobody drew on
_VOID_NAMES = ("void", BACKGROUND, "ignore", "unlabeled", "unlabelled")


def mask_colour(colour: Colour) -> Colour:
    """The colour in which `harvest` saves a class. Black is the labelling tools' background."""
    return colour if any(colour) else (1, 1, 1)


def _plain(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())


@dataclass(frozen=True)
class MaskCoding:
    """Which class each stored id, colour or name means."""

    ids: dict[int, int] = field(default_factory=dict)
    colours: dict[Colour, int] = field(default_factory=dict)
    others_are_void: bool = False
    names: dict[str, int] = field(default_factory=dict)
    drawn_in: Sequence[Colour] = ()  # the classes' colours in our pictures and harvests
    legend: Mapping[Colour, str] = field(default_factory=dict)  # what the masks' tool calls them

    def class_named(self, name: str) -> int:
        if name in self.names:
            return self.names[name]
        alike = [meant for known, meant in self.names.items() if _plain(known) == _plain(name)]
        if not alike and _plain(name) not in _VOID_NAMES:
            raise InputError(
                f"the label '{name}' is not one of {', '.join(self.names)} or void: map it "
                "to one with --label-map, or under 'rename' in a recipe"
            )
        return alike[0] if alike else VOID_ID

    def for_colours(self, shown: Shown, legend: Mapping[Colour, str]) -> "MaskCoding":
        """For masks of which one has these colours. A colour that was given stands.

        They go by their `legend`, or else by our own colours on black, unless they hold ids.
        """
        ours = {mask_colour(colour): index for index, colour in enumerate(self.drawn_in)}
        colours = {BLACK: self.class_named(BACKGROUND)} | ours if ours and not legend else {}
        for colour, name in legend.items():
            with suppress(InputError):  # a mask that shows it is refused for that colour
                colours[colour] = self.class_named(name)
        colours |= self.colours
        greys_are_ids = all(len(set(colour)) == 1 and colour[0] in self.ids for colour in shown)
        indices_agree = all(
            index in self.ids and self.ids[index] == colours.get(colour)
            for colour, index in shown.items()
            if colour != BLACK
        )
        fits = shown.keys() <= colours.keys() or (legend and None in shown.values())
        if not fits or greys_are_ids or indices_agree:
            return self
        return replace(self, colours=colours, legend=legend)

    def for_lines(self, legend: Sequence[str]) -> "MaskCoding":
        """For grey masks with a legend, whose lines VOC numbers. Ids that were given stand."""
        ids = {255: VOID_ID}
        for line, name in enumerate(legend):
            with suppress(InputError):  # a mask that shows it is refused for that id
                ids[line] = self.class_named(name)
        are_given = not self.drawn_in or any(x not in (key, VOID_ID) for key, x in self.ids.items())
        agree = {*ids.values()} == {VOID_ID} or ids.items() <= self.ids.items()
        return self if are_given or agree else replace(self, ids=ids)

    def decode(self, stored: np.ndarray) -> np.ndarray:
        """Class ids for an H×W array of ids or an H×W×3 array of colours."""
        if stored.ndim == 3 and self.ids and (stored == stored[..., :1]).all():
            greys = np.unique(stored[..., 0]).tolist()
            if any((grey, grey, grey) not in self.colours for grey in greys):
                stored = stored[..., 0]
        coloured = stored.ndim == 3
        codes = stored.astype(np.int32) @ _PACKING if coloured else stored
        found = np.unique(codes)
        if coloured:
            keys: list = [tuple(int(code).to_bytes(3, "big")) for code in found]
        else:
            keys = [int(code) for code in found]
        table: dict = self.colours if coloured else self.ids
        unknown = [f"{key} {self.legend.get(key, '')}".strip() for key in keys if key not in table]
        if unknown and not self.others_are_void:
            more = f" and {len(unknown) - 12} more" if len(unknown) > 12 else ""
            kind = "colours" if coloured else "ids"
            raise InputError(f"unknown {kind} {', '.join(unknown[:12])}{more}")
        classes = np.array([table.get(key, VOID_ID) for key in keys], np.uint8)
        return classes[np.searchsorted(found, codes)]

    def read(self, source: Path | bytes) -> np.ndarray:
        """Transparent pixels are void."""
        with open_image(source) as image:
            stored, opaque = self._stored(image, source)
        classes = np.full(opaque.shape, VOID_ID, np.uint8)
        try:
            if opaque.any():
                classes[opaque] = self.decode(stored[opaque][None])[0]
        except InputError as error:
            if isinstance(source, bytes):
                raise
            raise InputError(f"{source}: {error}") from error
        return classes

    def _stored(self, image: Image.Image, source: Path | bytes) -> tuple[np.ndarray, np.ndarray]:
        if (deep := deep_pixels(image, source)) is not None:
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


def colours_in(source: Path | bytes) -> Shown | None:
    """None for a mask that cannot hold classes' colours."""
    with open_image(source) as image:
        if image.mode not in ("RGB", "RGBA", "P"):
            return None
        rgba = np.asarray(image.convert("RGBA")).reshape(-1, 4)
        indices = np.asarray(image).ravel() if image.mode == "P" else None
    _, places = np.unique(rgba.view(np.uint32), return_index=True)
    return {
        (red, green, blue): None if indices is None else int(indices[place])
        for place, (red, green, blue, alpha) in zip(places, rgba[places].tolist(), strict=True)
        if alpha
    }
