"""The colours in which a recipe's classes are drawn."""

import colorsys

from training.recipes.schema import Recipe
from training.recipes.vocabularies import CITYSCAPES
from uncert_seg_ros.perception.classes import STREET_CLASSES, Colour

_CUSTOMARY = {name: colour for name, (_, colour, _) in CITYSCAPES.items()} | STREET_CLASSES


def _distinct(index: int) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(index * 0.618034 % 1, 0.75, 0.9)
    return round(255 * red), round(255 * green), round(255 * blue)


def class_colours(recipe: Recipe) -> list[Colour]:
    return [
        entry.colour or _CUSTOMARY.get(entry.name) or _distinct(index)
        for index, entry in enumerate(recipe.classes)
    ]
