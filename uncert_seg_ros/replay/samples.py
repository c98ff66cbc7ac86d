"""samples.zip: a bounded number of a drive's frames, from which two replays can be compared."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.scaling import scale_image, scale_nearest
from uncert_seg_ros.replay.judging import Judged
from uncert_seg_ros.support.errors import InputError

SAMPLE_FILE = "samples.zip"
_LONG_SIDE = 512
_MOST, _MOST_LABELLED = 192, 64
_FILES = {
    "camera": "camera.jpg",
    "labels": "labels.png",
    "doubt": "doubt.png",
    "truth": "truth.png",
}

Pictures = dict[str, bytes]  # image files, by the keys of _FILES


def encoded_pictures(judged: Judged) -> Pictures:
    """The camera's picture and the planes of ids, all at one small size."""
    if (found := judged.prediction) is None:
        return {}
    scale = min(1, _LONG_SIDE / max(found.size))
    size = max(1, round(scale * found.size[0])), max(1, round(scale * found.size[1]))
    bgr = cv2.cvtColor(scale_image(found.coarse_image, size), cv2.COLOR_RGB2BGR)
    planes = {"labels": found.coarse_labels, "doubt": found.coarse_uncertain.view(np.uint8)}
    if judged.truth is not None and (judged.truth != VOID_ID).any():
        planes["truth"] = judged.truth
    files = {"camera": cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 60])[1]}
    files |= {name: cv2.imencode(".png", scale_nearest(x, size))[1] for name, x in planes.items()}
    return {name: content.tobytes() for name, content in files.items()}


class _EveryNth:
    """Keeps every frame, then every second one, and so on, whatever the frames show."""

    def __init__(self, most: int) -> None:
        self.kept: list[tuple[int, Pictures]] = []
        self._most, self._every, self._seen = most, 1, -1

    def wants_next(self) -> bool:
        self._seen += 1
        if self._seen == self._most * self._every:
            self.kept, self._every = self.kept[::2], 2 * self._every
        return self._seen % self._every == 0


class SampleFile:
    """A Sink. The choice rests on the recording alone, so two models keep the same frames."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / SAMPLE_FILE
        self._all, self._labelled = _EveryNth(_MOST), _EveryNth(_MOST_LABELLED)

    def add(self, judged: Judged) -> None:
        offered = [self._all] if judged.truth is None else [self._all, self._labelled]
        if takers := [series for series in offered if series.wants_next()]:
            pictures = encoded_pictures(judged)
            for series in takers:
                series.kept.append((judged.index, pictures))

    def close(self) -> None:
        with zipfile.ZipFile(self._path, "w") as archive:
            for index, pictures in sorted(dict(self._all.kept + self._labelled.kept).items()):
                for name, content in pictures.items():
                    # No date, so that the same replay gives the same bytes.
                    archive.writestr(zipfile.ZipInfo(f"{index:06d}/{_FILES[name]}"), content)


class Samples:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self._names = archive, set(archive.namelist())
        self.frames = {int(name.partition("/")[0]) for name in self._names}

    def pictures(self, frame: int) -> Pictures:
        paths = {name: f"{frame:06d}/{file}" for name, file in _FILES.items()}
        return {name: self._archive.read(x) for name, x in paths.items() if x in self._names}

    def grey(self, frame: int, name: str) -> np.ndarray:
        content = self._archive.read(f"{frame:06d}/{_FILES[name]}")
        if (plane := cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_GRAYSCALE)) is None:
            raise zipfile.BadZipFile(f"frame {frame} is no picture")
        return plane


@contextmanager
def open_samples(folder: Path) -> Iterator[Samples]:
    try:
        with zipfile.ZipFile(folder / SAMPLE_FILE) as archive:
            yield Samples(archive)
    except zipfile.BadZipFile as error:
        raise InputError(f"{folder / SAMPLE_FILE} is damaged: replay the drive again") from error
