"""People that the labels miss, counted one by one, since they cover too few pixels to show."""

from collections.abc import Sequence

import cv2
import numpy as np

SMALLEST_PERSON = 0.0005  # of the picture: about 20 rows high at 640×480


def count_people(truth: np.ndarray, labels: np.ndarray, ids: Sequence[int]) -> tuple[int, int]:
    """How many people the truth shows, and how many of them the labels miss.

    Masks have no instances, so people who touch count as one. A person is missed when fewer than
    half of their pixels are labelled as any class of `ids`.
    """
    is_person = np.zeros(256, bool)
    is_person[list(ids)] = True
    shown = is_person[truth]
    count, regions = cv2.connectedComponents(shown.view(np.uint8))
    areas = np.bincount(regions[shown], minlength=count)
    found = np.bincount(regions[shown], is_person[labels[shown]], minlength=count)
    large = areas >= SMALLEST_PERSON * truth.size
    return int(large.sum()), int((2 * found < areas)[large].sum())
