"""Which frames of a user's folder `val_share` keeps out of training."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache

import numpy as np

from training.data.image_set import Sample
from uncert_seg_ros.support.errors import InputError


def held_out_names(samples: Sequence[Sample], share: float, classes: int) -> set[str]:
    """Whole sub-folders, as neighbouring frames are near copies; or else the largest one's end.

    A sub-folder stays in training if that would lose a class with it, or most of its frames.
    """
    by_name = {sample.name: sample for sample in samples}
    wanted = max(1, round(share * len(samples)))
    drives = defaultdict(list)
    for name in by_name:
        drives[name.rpartition("/")[0]].append(name)

    @cache
    def classes_in(name: str) -> set[int]:
        with suppress(InputError):  # the check of the data names every such fault at once
            return set(np.flatnonzero(np.bincount(by_name[name].labels().ravel())).tolist())
        return set()

    def lacking_from(names: Iterable[str]) -> set[int]:
        lacking = set(range(classes))
        for name in names:
            if not (lacking := lacking - classes_in(name)):
                break
        return lacking

    def can_be_spared(names: set[str]) -> bool:
        if len(names) > min(max(wanted, len(samples) / 2), len(samples) - 1):
            return False
        return lacking_from(name for name in by_name if name not in names) == lacking_from(by_name)

    held_out: set[str] = set()
    by_size = sorted(drives, key=lambda d: (len(drives[d]) > wanted, zlib.crc32(d.encode())))
    for names in map(drives.__getitem__, by_size):
        is_wanted = not held_out or len(held_out) + len(names) / 2 <= wanted
        if is_wanted and can_be_spared(held_out.union(names)):
            held_out.update(names)
    largest = max(drives.values(), key=len)
    return held_out or set(largest[-max(1, min(wanted, len(largest) - 1)) :])
