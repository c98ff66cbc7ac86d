"""samples.zip: a bounded number of a drive's frames, from which two replays can be compared."""

import math
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import cv2
import numpy as np

from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.scaling import Size, scale_image, scale_nearest
from uncert_seg_ros.pipeline.outcome import Outcome
from uncert_seg_ros.pipeline.scheduler import in_order
from uncert_seg_ros.replay.unknown_things import sure_ground, tested, with_things
from uncert_seg_ros.support.errors import InputError, one_line

SAMPLE_FILE = "samples.zip"
PASTED = "pasted_"  # before the names of a frame's files with unknown things
_LONG_SIDE, _SHORT_SIDE = 512, 224  # a wide picture is longer, to keep its height
_MOST, _MOST_LABELLED, _MOST_WITH_PEOPLE = 192, 64, 48
_MOST_PASTED, _PASTED_EVERY = 24, 16  # each takes one more pass of the network
_FILES = {
    "camera": "camera.jpg",
    "labels": "labels.png",
    "doubt": "doubt.png",
    "truth": "truth.png",
}

Pictures = dict[str, bytes]  # image files, by the keys of _FILES
T = TypeVar("T")


def _png(plane: np.ndarray, of: Prediction) -> bytes:
    return cv2.imencode(".png", scale_nearest(plane, _small_size(of)))[1].tobytes()


def _small_size(found: Prediction) -> Size:
    scale = min(1, max(_LONG_SIDE / max(found.size), _SHORT_SIDE / min(found.size)))
    return max(1, round(scale * found.size[0])), max(1, round(scale * found.size[1]))


@lru_cache(1)  # the report asks for the same frame
def _encoded(found: Prediction) -> Pictures:
    bgr = cv2.cvtColor(scale_image(found.coarse_image, _small_size(found)), cv2.COLOR_RGB2BGR)
    return {
        "camera": cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 60])[1].tobytes(),
        "labels": _png(found.coarse_labels, found),
        "doubt": _png(found.coarse_uncertain.view(np.uint8), found),
    }


def encoded_pictures(found: Prediction | None, truth: np.ndarray | None = None) -> Pictures:
    """The camera's picture and the planes of ids, all at one small size."""
    pictures = dict(_encoded(found)) if found else {}
    if found and truth is not None and (truth != VOID_ID).any():
        pictures["truth"] = _png(truth, found)
    return pictures


def stride_for(overflow: float) -> int:
    """What halving again and again comes to, for this many times as much as there is room for."""
    return 1 << math.ceil(math.log2(max(1, overflow)))


class _EveryNth(Generic[T]):
    """Keeps every nth frame, and halves them when it is full, whatever the frames show."""

    def __init__(self, most: int, every: int = 1) -> None:
        self.kept: list[tuple[int, T]] = []
        self._most, self._every, self._seen = most, every, -1

    def wants_next(self) -> bool:
        self._seen += 1
        if self._seen == self._most * self._every:
            self.kept, self._every = self.kept[::2], 2 * self._every
        return self._seen % self._every == 0


class SampleFile:
    """A Sink. The choice rests on the recording alone, so two models keep the same frames."""

    def __init__(self, folder: Path, people_ids: Sequence[int] = (), count: int = 0) -> None:
        self._path, self._people_ids = folder / SAMPLE_FILE, people_ids
        sizes = (_MOST, stride_for(count / _MOST)), (_MOST_LABELLED, 1), (_MOST_WITH_PEOPLE, 1)
        self._series = [_EveryNth[Pictures](*size) for size in sizes]
        self._for_things = _EveryNth[Prediction](_MOST_PASTED, _PASTED_EVERY)
        self._pasted: dict[int, Pictures] = {}

    def add(self, outcome: Outcome) -> None:
        found, truth = outcome.prediction, outcome.truth
        has_people = truth is not None and np.isin(truth[::4, ::4], self._people_ids).any()
        offers = zip(self._series, (True, truth is not None, has_people), strict=True)
        if takers := [
            series for series, is_offered in offers if is_offered and series.wants_next()
        ]:
            pictures = encoded_pictures(found, truth)
            for series in takers:
                series.kept.append((outcome.index, pictures))
        if found and self._for_things.wants_next():
            self._for_things.kept.append((outcome.index, replace(found)))  # without its caches

    def paste_unknown_things(
        self, segment: Callable[[np.ndarray], Prediction], drivable: Sequence[str]
    ) -> Iterator[dict[str, Any]]:
        """After the last frame: each thing that lay on sure ground, and whether it blocks."""
        kept = self._for_things.kept
        trials = ((frame, bare, *with_things(bare.coarse_image, frame)) for frame, bare in kept)
        for (frame, bare, _, things), found in in_order(lambda trial: segment(trial[2]), trials):
            pasted = replace(found, size=bare.size)
            self._pasted[frame] = encoded_pictures(pasted)
            grounds = (sure_ground(found, drivable) for found in (bare, pasted))
            yield from ({"frame": frame} | thing for thing in tested(things, *grounds))

    def close(self) -> None:
        plain = dict(pair for series in self._series for pair in series.kept)
        with zipfile.ZipFile(self._path, "w") as archive:
            for kind, frames in (("", plain), (PASTED, self._pasted)):
                for frame in sorted(frames):
                    for name, content in frames[frame].items():
                        # No date, so that the same replay gives the same bytes.
                        archive.writestr(zipfile.ZipInfo(_path(frame, name, kind)), content)


def _path(frame: int, name: str, kind: str = "") -> str:
    return f"{frame:06d}/{kind}{_FILES[name]}"


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # zipfile has a dozen kinds of error for a damaged archive
        raise InputError(
            f"{path} is damaged ({one_line(error)}): replay again, with --overwrite"
        ) from error


class Samples:
    """A stored samples.zip, read whole: it is bounded to a few megabytes."""

    def __init__(self, folder: Path, classes: int) -> None:
        self._path, self._classes = folder / SAMPLE_FILE, classes
        with _naming_damage(self._path), zipfile.ZipFile(self._path) as archive:
            self._files = {name: archive.read(name) for name in archive.namelist()}
            cameras = (name for name in self._files if name.endswith(f"/{_FILES['camera']}"))
            self.frames = {int(name.partition("/")[0]) for name in cameras}

    def pictures(self, frame: int, kind: str = "") -> Pictures:
        paths = {name: _path(frame, name, kind) for name in _FILES}
        return {name: self._files[x] for name, x in paths.items() if x in self._files}

    def grey(self, frame: int, name: str) -> np.ndarray:
        with _naming_damage(self._path):
            content = np.frombuffer(self._files[_path(frame, name)], np.uint8)
            plane = cv2.imdecode(content, cv2.IMREAD_GRAYSCALE)
            if plane is None or (name == "labels" and plane.max() >= self._classes):
                raise ValueError(f"{_path(frame, name)} is not as replay wrote it")
        return plane
