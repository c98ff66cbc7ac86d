"""The classes of public data sets, and how they map to the eleven street classes."""

from uncert_seg_ros.perception.classes import STREET_CLASSES, Colour

# The 19 training classes in train-id order: (label id, colour, street class).
CITYSCAPES: dict[str, tuple[int, Colour, str]] = {
    "road": (7, (128, 64, 128), "road"),
    "sidewalk": (8, (244, 35, 232), "sidewalk"),
    "building": (11, (70, 70, 70), "building"),
    "wall": (12, (102, 102, 156), "building"),
    "fence": (13, (190, 153, 153), "fence"),
    "pole": (17, (153, 153, 153), "pole"),
    "traffic light": (19, (250, 170, 30), "sign"),
    "traffic sign": (20, (220, 220, 0), "sign"),
    "vegetation": (21, (107, 142, 35), "vegetation"),
    "terrain": (22, (152, 251, 152), "vegetation"),
    "sky": (23, (70, 130, 180), "sky"),
    "person": (24, (220, 20, 60), "pedestrian"),
    "rider": (25, (255, 0, 0), "cyclist"),
    "car": (26, (0, 0, 142), "vehicle"),
    "truck": (27, (0, 0, 70), "vehicle"),
    "bus": (28, (0, 60, 100), "vehicle"),
    "train": (31, (0, 80, 100), "vehicle"),
    "motorcycle": (32, (0, 0, 230), "cyclist"),
    "bicycle": (33, (119, 11, 32), "cyclist"),
}

IDD_LITE: dict[str, tuple[str, ...]] = {
    "drivable": ("road",),
    "non-drivable": ("sidewalk",),
    "living": ("pedestrian", "cyclist"),
    "vehicle": ("vehicle",),
    "roadside": ("pole", "sign", "fence"),
    "far": ("building", "vegetation"),
    "sky": ("sky",),
}

SUIM = ("water", "diver", "plant", "wreck", "robot", "reef", "fish", "seafloor")
ANOMALY_CLASSES = ("normal", "unknown object")

CLASS_PRESETS = {
    "street": tuple(STREET_CLASSES),
    "cityscapes": tuple(CITYSCAPES),
    "idd_lite": tuple(IDD_LITE),
    "suim": SUIM,
}


def coarser_names(name: str) -> list[str]:
    """`name`, then the street and IDD Lite classes that contain it."""
    street = CITYSCAPES[name][2] if name in CITYSCAPES else name
    return [name, street, *(group for group, members in IDD_LITE.items() if street in members)]
