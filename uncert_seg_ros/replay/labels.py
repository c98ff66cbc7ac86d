"""Ground truth for a recording's frames, from a folder of masks or from a topic."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.files import read_yaml
from uncert_seg_ros.metrics.mask_pairing import DrawnOn, MaskFolder, aligned
from uncert_seg_ros.metrics.masks import MaskCoding
from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.decoding import decode, spare_rows, stored_rows
from uncert_seg_ros.recordings.bags import Bag, Follower
from uncert_seg_ros.recordings.recording import Frame, Recording

_SAME_STAMP = 1e-3
NO_MATCH = (
    "--labels matches no frame: masks go by the image's name, the frame's number or its stamp"
)


class Labels(Protocol):
    def __call__(self, index: int, frame: Frame) -> np.ndarray | None:
        """Called for each frame in turn; None where a frame has no labels."""

    def leftovers(self) -> list[str]:
        """After the last frame: notes on the masks and frames that were not paired."""


def read_label_map(path: Path | None, classes: Sequence[str]) -> MaskCoding:
    """Without a file, ids are the model's, and 255 and the id after the last are void."""
    if path is None:
        return MaskCoding(
            {i: i for i in range(len(classes))} | {len(classes): VOID_ID, 255: VOID_ID}
        )
    targets = {"void": VOID_ID} | {name: index for index, name in enumerate(classes)}
    coding = MaskCoding()
    for key, name in read_yaml(path).items():
        if str(name) not in targets:
            raise InputError(f"{path}: '{name}' is not one of {', '.join(targets)}")
        numbers = [int(number) for number in re.findall(r"\d+", str(key))]
        if not re.fullmatch(r"[\d\s,()]+", str(key)) or len(numbers) not in (1, 3):
            raise InputError(f"{path}: the key '{key}' must be an id, or a colour as R,G,B")
        if len(numbers) == 1:
            coding.ids[numbers[0]] = targets[str(name)]
        else:
            coding.colours[numbers[0], numbers[1], numbers[2]] = targets[str(name)]
    return coding


class FolderLabels:
    def __init__(
        self,
        folder: Path,
        recording: Recording,
        coding: MaskCoding,
        first_mask: int | None,
        drawn_on: DrawnOn,
    ) -> None:
        self._masks, self._pictures = (
            MaskFolder(folder, recording.files, first_mask),
            recording.files,
        )
        self._coding, self._drawn_on = coding, drawn_on
        if len(self._masks.files) == recording.count:
            self._masks.take_in_order()

    def __call__(self, index: int, frame: Frame) -> np.ndarray | None:
        if (file := self._masks.find(index, frame.name)) is None:
            return None
        mask = self._coding.read(file)
        return aligned(mask, file, self._pictures[index], self._drawn_on) if frame.name else mask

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
