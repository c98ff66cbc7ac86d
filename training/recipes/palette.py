"""The colours in which a recipe's classes are drawn."""

from training.recipes.schema import Recipe
from training.recipes.vocabularies import CITYSCAPES
from uncert_seg_ros.perception.classes import Colour, class_colour

_CUSTOMARY = {name: colour for name, (_, colour, _) in CITYSCAPES.items()}


def class_colours(recipe: Recipe) -> list[Colour]:
    return [
        entry.colour or _CUSTOMARY.get(entry.name) or class_colour(entry.name, index)
        for index, entry in enumerate(recipe.classes)
    ]
