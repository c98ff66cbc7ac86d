"""Batches as a pure function of the seed and the step.

A resumed run, and a run split over several processes, therefore see the very same examples.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from training.data.colour import draw_colour_change
from training.data.pool import ImagePool
from training.data.views import draw_zoom_boxes

Batch = dict[str, Tensor]
Example = dict[str, np.ndarray]
DrawExample = Callable[[np.random.Generator], Example]


def labelled_example(
    image: np.ndarray,
    labels: np.ndarray,
    jitter: float,
    rng: np.random.Generator,
    weight: float = 1,
) -> Example:
    return {
        "source": image,
        "source_colours": draw_colour_change(jitter, rng),
        "labels": labels,
        "emphasis": np.array(weight, np.float32),
    }


def source_example(
    pool: ImagePool, jitter: float, weight: float, rng: np.random.Generator
) -> Example:
    return labelled_example(*pool.draw(rng), jitter, rng, weight)


def target_example(
    pool: ImagePool, jitter: float, zoom: tuple[float, float], rng: np.random.Generator
) -> Example:
    """One crop under two colour changes, and the box through which each branch sees it."""
    teacher_box, student_box = draw_zoom_boxes(zoom, rng)
    return {
        "target": pool.draw(rng)[0],
        "teacher_colours": draw_colour_change(jitter, rng),
        "student_colours": draw_colour_change(jitter, rng),
        "teacher_box": teacher_box,
        "student_box": student_box,
    }


@dataclass
class Batches(Dataset[Batch]):
    """Item `step` is this rank's share of that step's batch; `parts` are (draw, count) pairs."""

    parts: list[tuple[DrawExample, int]]
    seed: int
    rank: int = 0
    world_size: int = 1

    def __getitem__(self, step: int) -> Batch:
        columns = defaultdict(list)
        for part, (draw, count) in enumerate(self.parts):
            for slot in range(self.rank, count, self.world_size):
                for key, value in draw(
                    np.random.default_rng([self.seed, step, part, slot])
                ).items():
                    columns[key].append(value)
        return {key: torch.from_numpy(np.stack(values)) for key, values in columns.items()}
