"""Ground truth for a recording's frames, from masks, polygons or a topic."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from uncert_seg_ros.metrics.mask_files import coding_for
from uncert_seg_ros.metrics.mask_pairing import DrawnOn, MaskFolder, read_aligned
from uncert_seg_ros.metrics.masks import MaskCoding
from uncert_seg_ros.perception.classes import VOID_ID, Colour, class_colour
from uncert_seg_ros.perception.decoding import decode, spare_rows, stored_rows
from uncert_seg_ros.recordings.bags import Bag, Follower
from uncert_seg_ros.recordings.recording import Frame, Recording
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import read_yaml

_SAME_STAMP = 1e-3
NO_MATCH = (
    "--labels matches no frame: masks go by the image's name, the frame's number or its stamp"
)


class Labels(Protocol):
    def __call__(self, index: int, frame: Frame) -> np.ndarray | None:
        """Called for each frame in turn; None where a frame has no labels."""

    def leftovers(self) -> list[str]:
        """After the last frame: notes on the masks and frames that were not paired."""


def read_label_map(
    path: Path | None, classes: Sequence[str], colours: Sequence[Colour] = ()
) -> MaskCoding:
    """Without a file, ids are the model's, and 255 and the id after the last are void."""
    names = {name: index for index, name in enumerate(classes)}
    own_ids = {i: i for i in names.values()} | {len(classes): VOID_ID, 255: VOID_ID}
    drawn_in = colours or [class_colour(name, index) for name, index in names.items()]
    if path is None:
        return MaskCoding(own_ids, names=names, drawn_in=drawn_in)
    targets, coding = {"void": VOID_ID} | names, MaskCoding(names=names)
    for key, name in read_yaml(path).items():
        if str(name) not in targets:
            raise InputError(f"{path}: '{name}' is not one of {', '.join(targets)}")
        numbers = [int(number) for number in re.findall(r"\d+", str(key))]
        if re.match(r"[^\W\d]", str(key)):
            coding.names[str(key)] = targets[str(name)]
        elif not re.fullmatch(r"[\d\s,()]+", str(key)) or len(numbers) not in (1, 3):
            raise InputError(f"{path}: the key '{key}' must be an id, a colour as R,G,B, or a name")
        elif len(numbers) == 1:
            coding.ids[numbers[0]] = targets[str(name)]
        else:
            coding.colours[numbers[0], numbers[1], numbers[2]] = targets[str(name)]
    return coding if coding.ids else replace(coding, drawn_in=drawn_in)


class FolderLabels:
    def __init__(
        self,
        path: Path,
        recording: Recording,
        coding: MaskCoding,
        first_mask: int | None,
        drawn_on: DrawnOn,
        in_fleet: bool = False,
    ) -> None:
        self._masks = MaskFolder(path, recording.files, first_mask)
        self._coding = coding_for(path, self._masks.masks, coding, recording.notes.append)
        self._pictures, self._drawn_on = recording.files, drawn_on
        if in_fleet or not recording.files:
            self._masks.take_drive(recording.name, or_all=not in_fleet)
        if recording.files:
            self._masks.take_harvest(recording.name)
        if len(self._masks.masks) == recording.count:
            self._masks.take_in_order()

    @property
    def is_empty(self) -> bool:
        return not self._masks.masks

    def __call__(self, index: int, frame: Frame) -> np.ndarray | None:
        if (mask := self._masks.find(index, frame.name)) is None:
            return None
        if not frame.name or self._masks.is_upright:
            return mask.read(self._coding, lambda: frame.read().shape[:2])
        return read_aligned(mask, self._coding, self._pictures[index], self._drawn_on)

    def leftovers(self) -> list[str]:
        return self._masks.leftovers("--first-mask")


def _stored_ids(message: Any) -> np.ndarray:
    if getattr(message, "encoding", "") in ("mono16", "16UC1"):
        rows = stored_rows(message, message.height, 2 * message.width, spare_rows(message.height))
        return np.ascontiguousarray(rows).view(">u2" if message.is_bigendian else "<u2")
    return decode(message)


class TopicLabels:
    def __init__(self, bag: Bag, topic: str, coding: MaskCoding) -> None:
        self._follower, self._coding = Follower(bag, topic, ("Image",)), coding
        self._total, self._paired, self._bare = bag.topics[bag.named(topic)].total or 0, 0, 0

    def __call__(self, index: int, frame: Frame) -> np.ndarray | None:
        message = self._follower.nearest(frame.stamp, _SAME_STAMP)
        if message is None:
            self._bare += 1
            return None
        self._paired += 1
        self._follower.advance()  # frames with one same stamp each have their own
        return self._coding.decode(_stored_ids(message))

    def leftovers(self) -> list[str]:
        counts = {
            "masks match no frame": self._total - self._paired,
            "frames have no mask": self._bare,
        }
        return [f"{count} {words}" for words, count in counts.items() if count > 0]


def check_same_size(truth: np.ndarray, rgb: np.ndarray, frame: str) -> None:
    if truth.shape != rgb.shape[:2]:
        raise InputError(
            f"frame {frame} is {rgb.shape[1]}x{rgb.shape[0]} "
            f"and its labels {truth.shape[1]}x{truth.shape[0]}"
        )
