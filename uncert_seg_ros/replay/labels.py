"""Ground truth for a recording's frames, from a folder of masks or from a topic."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.files import read_yaml
from uncert_seg_ros.metrics.masks import MaskCoding
from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.decoding import decode
from uncert_seg_ros.perception.image_files import find_images
from uncert_seg_ros.perception.outputs import stamp_seconds
from uncert_seg_ros.recordings.bag_storage import storage_files
from uncert_seg_ros.recordings.bags import Bag
from uncert_seg_ros.recordings.recording import Frame, Recording

# Called for each frame in turn; None where a frame has no labels.
LabelSource = Callable[[int, Frame], np.ndarray | None]
_SAME_STAMP = 1e-3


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


def label_topic(labels: str | None, recording_path: Path) -> str | None:
    """`--labels` names a topic when the input is a bag and no such folder exists."""
    is_topic = labels and not Path(labels).is_dir() and storage_files(recording_path)
    return labels if is_topic else None


def _stem(name: str) -> str:
    return re.sub(r"_(image|label)$", "", Path(name).with_suffix("").as_posix())


def _from_folder(folder: Path, recording: Recording, coding: MaskCoding) -> LabelSource:
    files = find_images(folder)
    by_name = {_stem(file.relative_to(folder).as_posix()): file for file in files}
    by_index = {int(name): file for name, file in by_name.items() if name.isdecimal()}
    if len(files) == recording.count:
        by_index = dict(enumerate(files))

    def labels(index: int, frame: Frame) -> np.ndarray | None:
        file = by_name.get(_stem(frame.name)) if frame.name else by_index.get(index)
        return coding.read(file) if file else None

    return labels


def _stored_ids(message: Any) -> np.ndarray:
    if getattr(message, "encoding", "") in ("mono16", "16UC1"):
        ids = np.frombuffer(message.data, ">u2" if message.is_bigendian else "<u2")
        return ids.reshape(message.height, -1)[:, : message.width]
    return decode(message)


def _from_topic(bag: Bag, topic: str, coding: MaskCoding) -> LabelSource:
    if not bag.topics[topic][0].endswith("Image"):
        raise InputError(f"--labels {topic} is not an image topic")
    messages = (m for _, m in bag.messages(topic) if not isinstance(m, InputError))
    waiting = next(messages, None)

    def labels(index: int, frame: Frame) -> np.ndarray | None:
        nonlocal waiting
        while waiting and stamp_seconds(waiting.header.stamp) < frame.stamp - _SAME_STAMP:
            waiting = next(messages, None)
        if not waiting or not abs(stamp_seconds(waiting.header.stamp) - frame.stamp) <= _SAME_STAMP:
            return None
        matched, waiting = waiting, next(messages, None)
        return coding.decode(_stored_ids(matched))

    return labels


def open_labels(labels: str, path: Path, recording: Recording, coding: MaskCoding) -> LabelSource:
    if label_topic(labels, path):
        bag = Bag(path)
        return _from_topic(bag, bag.named(labels), coding)
    return _from_folder(Path(labels), recording, coding)


def check_same_size(truth: np.ndarray, rgb: np.ndarray, frame: str) -> None:
    if truth.shape != rgb.shape[:2]:
        raise InputError(
            f"frame {frame} is {rgb.shape[1]}x{rgb.shape[0]} "
            f"and its labels {truth.shape[1]}x{truth.shape[0]}"
        )


NO_MATCH = (
    "--labels matches no frame: masks go by the image's name, the frame's number or its stamp"
)
