"""People that the labels miss, counted one by one, since they cover too few pixels to show."""

from collections.abc import Sequence

import cv2
import numpy as np

SMALLEST_PERSON = 0.0005  # of the picture: about 20 rows high at 640×480


def missed_people(
    shown: np.ndarray, found: np.ndarray, smallest: float = SMALLEST_PERSON
) -> tuple[int, list[list[float]]]:
    """How many people the mask `shown` has, and the boxes of those that `found` misses.

    Masks have no instances, so people who touch count as one. A person is missed when fewer than
    half of their pixels are found. A box is left, top, right and bottom, in shares of the picture.
    """
    count, regions, stats, _ = cv2.connectedComponentsWithStats(shown.view(np.uint8))
    areas, hits = stats[1:, 4], np.bincount(regions[shown], found[shown], minlength=count)[1:]
    large = areas >= smallest * shown.size
    missed = stats[1:][large & (2 * hits < areas)]
    boxes = np.hstack([missed[:, :2], missed[:, :2] + missed[:, 2:4]]) / (shown.shape[::-1] * 2)
    return int(large.sum()), boxes.tolist()


def count_people(truth: np.ndarray, labels: np.ndarray, ids: Sequence[int]) -> tuple[int, int]:
    """How many people the truth shows, and how many of them the labels miss."""
    is_person = np.isin(np.arange(256), ids)
    count, missed = missed_people(is_person[truth], is_person[labels])
    return count, len(missed)
