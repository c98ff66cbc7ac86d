"""A bank of single people, bicycles and other rare things, to paste with their label."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from training.data.array_store import ArrayStore, Row, fingerprint
from training.data.image_set import ImageSet, Sample
from training.data.pool import ImagePool
from uncert_seg_ros.perception.image_files import open_image
from uncert_seg_ros.support.errors import InputError

_STORED, _STORED_NEAR = (128, 192), (112, 320)  # width and height
_MOST_A_CLASS = 1500
_LEAST_HEIGHT, _LEAST_FILL = 0.07, 0.3  # of the frame's height, and of the instance's own box
_RESCALED = 0.4, 1.6  # of an instance's size in its frame: more would only blur it
_CUT_OUT_HEIGHTS, _NEAR_HEIGHTS = (0.08, 1.3), (1, 3.6)  # of a frame's

CutOut = Mapping[int, Sequence[ImageSet]]  # sets of cut-out photos, by their label


class Instances(nn.Module):
    """A module, so that it moves to the device with the method that pastes it."""

    cutouts: Tensor  # N×4×h×w uint8
    shapes: Tensor  # N×3: width over height, and the least and greatest height, in frames' heights
    labels: Tensor

    def __init__(self, cutouts: Tensor, shapes: Tensor, labels: Tensor) -> None:
        super().__init__()
        for name, bank in (("cutouts", cutouts), ("shapes", shapes), ("labels", labels)):
            self.register_buffer(name, bank, persistent=False)


def own_alpha(sample: Sample) -> np.ndarray | None:
    """The RGBA pixels of a photo that is cut out already."""
    if sample.path is None:
        return None
    with open_image(sample.path) as image:
        return np.asarray(image) if image.mode == "RGBA" else None


def _row(rgba: np.ndarray, heights: Sequence[float], label: int, size: tuple[int, int]) -> Row:
    shape = np.array([rgba.shape[1] / len(rgba), *heights], np.float32)
    how = cv2.INTER_AREA if len(rgba) > size[1] else cv2.INTER_LINEAR
    return [cv2.resize(rgba, size, interpolation=how), shape, np.array([label], np.uint8)]


def _whole_regions(image: np.ndarray, mask: np.ndarray) -> Iterator[np.ndarray]:
    """Those that are large enough to show what they are, and that no border of the frame cuts."""
    _, regions, boxes, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    for index, (x, y, width, height, area) in enumerate(boxes[1:], start=1):
        inside = x > 0 and y > 0 and x + width < mask.shape[1] and y + height < len(mask)
        if inside and height >= _LEAST_HEIGHT * len(mask) and area >= _LEAST_FILL * width * height:
            box = np.s_[y : y + height, x : x + width]
            yield np.dstack([image[box], (regions[box] == index) * np.uint8(255)])


def _from_masks(source: ImagePool, label: int) -> Iterator[Row]:
    found = 0
    for index in np.random.default_rng(label).permutation(len(source)):
        image, labels = source[int(index)]
        assert labels is not None
        if found >= _MOST_A_CLASS:
            return
        for rgba in _whole_regions(image, mask) if (mask := labels == label).any() else ():
            found += 1
            heights = [len(rgba) / len(image) * factor for factor in _RESCALED]
            yield _row(rgba, heights, label, _STORED)


def _from_cutouts(
    cut_out: CutOut, heights: Sequence[float], size: tuple[int, int]
) -> Iterator[Row]:
    for label, sets in cut_out.items():
        for sample in (x for s in sets for x in s.samples[:: -(-len(s.samples) // _MOST_A_CLASS)]):
            if (rgba := own_alpha(sample)) is None:
                raise InputError(
                    f"{sample.path or sample.name} has no alpha channel, so it is not cut out: "
                    "give instance_sets PNG files with a transparent background"
                )
            yield _row(rgba, heights, label, size)


def _identity(cut_out: CutOut) -> list[object]:
    return [(s.identity(), label) for label, sets in cut_out.items() for s in sets]


def _stored(folder: Path, rows: Callable[[], Iterator[Row]]) -> Instances:
    store = ArrayStore(folder, rows)
    columns = zip(*(store[index] for index in range(len(store))), strict=True)
    cutouts, shapes, labels = (torch.from_numpy(np.stack(column)) for column in columns)
    return Instances(cutouts.permute(0, 3, 1, 2), shapes, labels[:, 0])


def instance_bank(source: ImagePool, labels: Sequence[int], cut_out: CutOut) -> Instances:
    """The regions of the source's masks that have one of `labels`, and the cut-out photos."""

    def rows() -> Iterator[Row]:
        found = [row for label in labels for row in _from_masks(source, label)]
        found += _from_cutouts(cut_out, _CUT_OUT_HEIGHTS, _STORED)
        if not found:
            raise InputError(
                "no source mask holds a whole instance of the instance_classes that is at least "
                f"{_LEAST_HEIGHT:.0%} of its frame high: add instance_sets, or set instances to 0"
            )
        return iter(found)

    key = fingerprint("instances", source.key, labels, _identity(cut_out))
    return _stored(source.cache / key, rows)


def near_instance_bank(cut_out: CutOut, cache: Path) -> Instances:
    """To be pasted taller than a frame, for which the regions of masks are too small."""
    key = fingerprint("near instances", _identity(cut_out))
    return _stored(cache / key, lambda: _from_cutouts(cut_out, _NEAR_HEIGHTS, _STORED_NEAR))
