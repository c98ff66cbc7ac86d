"""Reading every frame on all cores, and finding every fault in the data before the first step."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from training.data.image_set import ImageSet, Sample
from uncert_seg_ros.perception.scaling import network_size
from uncert_seg_ros.support.errors import InputError

Made = TypeVar("Made")
_IN_FLIGHT = 32  # frames, so that memory does not grow with the set


def checked_pair(sample: Sample, labelled: bool) -> tuple[np.ndarray, np.ndarray | None]:
    image = sample.read_image()
    height, width = image.shape[:2]
    try:
        network_size((height, width), 1, 1)
    except InputError as error:
        raise InputError(f"{sample.path}: {error}") from error
    if not labelled:
        return image, None
    labels = sample.labels()
    if labels.shape != (height, width) and not sample.model_labelled:
        raise InputError(
            f"{sample.path}: the image is {width}x{height} "
            f"and its mask {labels.shape[1]}x{labels.shape[0]}"
        )
    return image, labels


def read_all(sets: Sequence[ImageSet], read: Callable[[int, Sample], Made]) -> Iterator[Made]:
    """`read` of each set's index and sample, in order. One error at the end names every fault."""

    def attempt(job: tuple[int, Sample]) -> Made | InputError:
        try:
            return read(*job)
        except InputError as error:
            return error

    jobs, faults = [(index, x) for index, s in enumerate(sets) for x in s.samples], []
    title = f"reading {', '.join(s.spec.title for s in sets)}"
    with (
        ThreadPoolExecutor(os.cpu_count()) as threads,
        tqdm(desc=title, total=len(jobs), leave=False, disable=None) as bar,
    ):
        for first in range(0, len(jobs), _IN_FLIGHT):
            for made in threads.map(attempt, jobs[first : first + _IN_FLIGHT]):
                bar.update()
                if isinstance(made, InputError):
                    faults.append(str(made))
                else:
                    yield made
    if faults:
        raise InputError(f"the data has {len(faults)} fault(s): " + "; ".join(faults))


def check_sets(sets: Sequence[ImageSet], labelled: bool = True) -> None:
    for _ in read_all(sets, lambda _, sample: checked_pair(sample, labelled)):
        pass
