"""`min_drivable_chance` for a stated share of missed obstacles, by conformal risk control.

Angelopoulos et al. (2022): with n exchangeable frames and a loss from 0 to 1 that falls as the
threshold rises, the least threshold with (sum of losses + 1) / (n + 1) <= rate has an expected
loss of at most `rate` on the next frame. A frame's loss is the share of its obstacles missed.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from uncert_seg_ros.geometry.settings import CloudSettings, FreeSpaceSettings
from uncert_seg_ros.geometry.sure_ground import ground_chance
from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.scaling import scale_smoothly
from uncert_seg_ros.support.errors import InputError

LEAST_OBSTACLE = 50  # pixels of the mask
_LEAST_CHANCE = 0.5  # however lax the rate, ground must be more likely than not
_RING = 3  # pixels around an obstacle's foot
_STANDS_FREE = 0.75  # of that ring is ground
_PATCH = np.ones((2, 3), np.uint8)  # the least doubt that ends a lane


@dataclass(frozen=True)
class RiskBound:
    """It is stored in the model file, with the settings for which it holds."""

    rate: float
    min_drivable_chance: float
    drivable_classes: list[str]
    max_unknown_chance: float
    frames: int  # with an obstacle
    obstacles: int
    missed: float
    lanes: int
    lanes_kept: int

    def describe(self) -> str:
        cost = "The cost is unknown, since no frame has a clear lane."
        if self.lanes:
            share = self.lanes_kept / self.lanes
            cost = (
                f"The cost: {self.lanes_kept} of {self.lanes} clear lanes stay clear ({share:.0%})."
            )
        return (
            f"min_drivable_chance is {self.min_drivable_chance:.3f}. On frames like these, the "
            f"expected share of missed obstacles is at most {100 * self.rate:g}%; here it is "
            f"{self.missed:.1%}, over {self.obstacles} obstacles in {self.frames} frames. {cost}"
        )


def obstacles(truth: np.ndarray, ground: np.ndarray) -> Iterator[np.ndarray]:
    """Masks of the things that stand on the ground. Walls and pavements would dilute the rate."""
    for label in np.setdiff1d(truth[~ground], [VOID_ID]):
        count, parts, boxes, _ = cv2.connectedComponentsWithStats((truth == label).view(np.uint8))
        for part in range(1, count):
            left, top, width, height, area = boxes[part].tolist()
            if area < LEAST_OBSTACLE or left == 0 or left + width == truth.shape[1]:
                continue
            rows = slice(top + 2 * height // 3, top + height + _RING)
            foot = rows, slice(max(0, left - _RING), left + width + _RING)
            inside = parts[foot] == part
            grown = cv2.dilate(inside.view(np.uint8), np.ones((2 * _RING + 1,) * 2, np.uint8))
            ring = ground[foot][(grown > 0) & ~inside & (truth[foot] != VOID_ID)]
            if ring.size and ring.mean() >= _STANDS_FREE:
                yield parts == part


def missed_up_to(chance: np.ndarray, obstacle: np.ndarray) -> float:
    """The highest threshold that misses it: at which a quarter of it, or less, is in doubt."""
    chances = chance[obstacle]
    return float(np.partition(chances, len(chances) // 4)[len(chances) // 4])


def lane_kept_up_to(chance: np.ndarray, ground: np.ndarray) -> float | None:
    """The highest threshold at which the middle of the picture keeps four fifths of its free rows.

    None if the frame has no clear lane.
    """
    height, width = ground.shape
    start = height * 80 // 100
    lane = np.s_[:start, width * 44 // 100 : width * 56 // 100]
    if not ground[lane].size:
        return None
    blocked = np.flatnonzero(cv2.erode((~ground[lane]).view(np.uint8), _PATCH).any(axis=1))
    free_rows = start - int(blocked.max(initial=0))
    if free_rows <= 0.15 * height:
        return None
    return float(cv2.dilate(chance[lane], _PATCH)[math.floor(start - 0.8 * free_rows) + 1 :].min())


def miss_share(frames: Sequence[Sequence[float]], threshold: float) -> float:
    """The mean loss. Each frame is its obstacles' `missed_up_to`."""
    return float(np.mean([np.mean(np.array(frame) >= threshold) for frame in frames]))


def conformal_threshold(frames: Sequence[Sequence[float]], rate: float) -> float:
    allowed = rate * (len(frames) + 1) - 1 + 1e-9
    if allowed < 0:
        raise InputError(
            f"{len(frames)} labelled frames with an obstacle are too few for a miss rate of "
            f"{rate:g}: label at least {math.ceil(1 / rate - 1 - 1e-9)}, each of another place"
        )
    highest = np.concatenate(frames)
    weights = np.concatenate([np.full(len(frame), 1 / len(frame)) for frame in frames])
    order = np.argsort(-highest)
    too_many = np.flatnonzero(np.cumsum(weights[order]) > allowed)
    if not len(too_many):
        return _LEAST_CHANCE
    threshold = float(np.nextafter(np.float32(highest[order[too_many[0]]]), np.float32(2)))
    if threshold > 1:
        raise InputError(
            f"no min_drivable_chance gives a miss rate of {rate:g}, since the model is quite sure "
            "that some obstacles are ground: check their masks, or train on such obstacles"
        )
    return max(threshold, _LEAST_CHANCE)


def fit_miss_rate(
    pairs: Iterable[tuple[Prediction, np.ndarray]],
    rate: float,
    clouds: CloudSettings,
    settings: FreeSpaceSettings,
) -> RiskBound:
    """From predictions and their true labels. An id that is no class is an unknown thing."""
    if not 0 < rate < 1:
        raise InputError(f"the miss rate must be between 0 and 1, such as 0.05, not {rate:g}")
    classes, most_unknown = clouds.drivable_classes, settings.max_unknown_chance
    frames, lanes = [], []
    for prediction, truth in pairs:
        ground = np.isin(truth, prediction.info.class_ids(classes))
        chance = scale_smoothly(ground_chance(prediction, classes, most_unknown), truth.shape)
        if found := [missed_up_to(chance, obstacle) for obstacle in obstacles(truth, ground)]:
            frames.append(found)
        if (kept := lane_kept_up_to(chance, ground)) is not None:
            lanes.append(kept)
    threshold = conformal_threshold(frames, rate)
    return RiskBound(
        rate,
        threshold,
        list(classes),
        most_unknown,
        frames=len(frames),
        obstacles=sum(map(len, frames)),
        missed=miss_share(frames, threshold),
        lanes=len(lanes),
        lanes_kept=sum(kept >= threshold for kept in lanes),
    )
