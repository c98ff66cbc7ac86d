"""Where the network is sure of drivable ground, and what it takes the rest for."""

from enum import IntEnum
from functools import lru_cache

import cv2
import numpy as np

from uncert_seg_ros.geometry.settings import STREET_PEOPLE, CloudSettings, FreeSpaceSettings
from uncert_seg_ros.perception.model_file import ModelInfo
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.support.errors import InputError

DEFAULT_DRIVABLE_CHANCE = 0.8
PAVED_CLASSES = ("road", "sidewalk")
_PAVING = np.ones((1, 13), np.uint8)  # cells of the model's grid that a paving spans at least
_KERB = np.ones((7, 27), np.uint8)  # the same, and the cells over which two pavings mingle


class Why(IntEnum):
    """What ends the ground. In lower case, each is a `limit_reason`."""

    CLEAR = 0
    PERSON = 1
    OBSTACLE = 2
    UNKNOWN_THING = 3
    EDGE = 4
    DROP = 5
    UNSEEN = 6


def ground_chance(
    prediction: Prediction, classes: tuple[str, ...], max_unknown_chance: float
) -> np.ndarray:
    """The chance of drivable ground on the model's grid, and 0 where an unknown thing may be.

    Smoothing keeps single noisy cells from ending a lane. `unknown` is not smoothed, so that a
    small thing of which the model is sure still does. Beside a kerb, doubt between road and
    sidewalk is no doubt of the ground, so there it ends where the other becomes the likelier.
    """
    chance = cv2.GaussianBlur(prediction.grid_chance_of(*classes), (3, 3), 0)
    others = [x for x in PAVED_CLASSES if x in prediction.info.class_names and x not in classes]
    if others:
        other = cv2.GaussianBlur(prediction.grid_chance_of(*others), (3, 3), 0)
        # A small thing that the model calls sidewalk has no kerb round it.
        paving = cv2.erode((other > 0.5).view(np.uint8), _PAVING)
        at_kerb = cv2.dilate(paving, _KERB).view(bool)
        chance += other * (at_kerb & (chance > 0.5))
    unknown = prediction.grid_unknown
    return chance if unknown is None else chance * (unknown <= max_unknown_chance)


def least_chance(clouds: CloudSettings, settings: FreeSpaceSettings, info: ModelInfo) -> float:
    bound = (info.calibration or {}).get("miss_rate")
    if settings.min_drivable_chance or bound is None:
        return settings.min_drivable_chance or DEFAULT_DRIVABLE_CHANCE
    if (
        set(bound["drivable_classes"]) != set(clouds.drivable_classes)
        or bound["max_unknown_chance"] < settings.max_unknown_chance
    ):
        names = ", ".join(bound["drivable_classes"])
        raise InputError(
            f"the model's miss rate holds for drivable_classes {names}"
            f" and max_unknown_chance up to {bound['max_unknown_chance']}: run calibrate "
            "--miss-rate with the present parameters, or set min_drivable_chance"
        )
    return float(bound["min_drivable_chance"])


def check_classes(parameter: str, names: tuple[str, ...], known: list[str]) -> None:
    if strange := [name for name in names if name not in known]:
        raise InputError(
            f"{parameter} names '{strange[0]}', which the model lacks; "
            f"its classes are {', '.join(known)}"
        )


def people_of(settings: FreeSpaceSettings, info: ModelInfo) -> tuple[str, ...]:
    people = settings.people_classes
    if people == STREET_PEOPLE:  # the default must not stop a model with other classes
        people = tuple(name for name in people if name in info.class_names)
    check_classes("people_classes", people, list(info.class_names))
    return people


@lru_cache(maxsize=8)
def why_by_label(doubtful: tuple[str, ...], class_names: tuple[str, ...]) -> np.ndarray:
    """For each class id, what it is where the ground is not sure."""
    table = np.full(256, Why.OBSTACLE, np.uint8)
    for names, why in ((PAVED_CLASSES, Why.EDGE), (doubtful, Why.UNKNOWN_THING)):
        table[[index for index, name in enumerate(class_names) if name in names]] = why
    return table
