"""Reserved ids, and the eleven classes of the shipped model and the rendered drive."""

import colorsys

UNCERTAIN_ID = 254
VOID_ID = 255

Colour = tuple[int, int, int]

STREET_CLASSES: dict[str, Colour] = {
    "sky": (70, 130, 180),
    "building": (70, 70, 70),
    "pole": (153, 153, 153),
    "road": (128, 64, 128),
    "sidewalk": (244, 35, 232),
    "vegetation": (107, 142, 35),
    "sign": (220, 220, 0),
    "fence": (190, 153, 153),
    "vehicle": (0, 0, 142),
    "pedestrian": (220, 20, 60),
    "cyclist": (119, 11, 32),
}


def class_colour(name: str, index: int) -> Colour:
    """A street class's customary one, or else a hue far from its neighbours'."""
    red, green, blue = colorsys.hsv_to_rgb(index * 0.618034 % 1, 0.75, 0.9)
    return STREET_CLASSES.get(name, (round(255 * red), round(255 * green), round(255 * blue)))
