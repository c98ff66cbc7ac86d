"""Opening any kind of INPUT."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

from uncert_seg_ros.metrics.mask_pairing import without_masks
from uncert_seg_ros.perception.decoding import Decoder
from uncert_seg_ros.perception.image_files import IMAGE_SUFFIXES, find_images, read_rgb
from uncert_seg_ros.recordings.bag_camera import open_camera
from uncert_seg_ros.recordings.bag_storage import storage_files
from uncert_seg_ros.recordings.bags import Bag
from uncert_seg_ros.recordings.recording import Frame, ReadOptions, Recording
from uncert_seg_ros.recordings.video import open_video
from uncert_seg_ros.support.errors import InputError

DEFAULT_FPS = 10.0
_RESULT_FILES = ("summary.json", "frames.csv")


def _pictures_in(folder: Path, labels: str | None) -> tuple[list[Path], list[str]]:
    """Without masks: those of --labels, of an earlier replay, or beside their pictures."""

    @cache
    def holds_masks(inner: Path) -> bool:
        if inner == folder:
            return False
        is_labels = labels is not None and inner.resolve() == Path(labels).resolve()
        is_result = all((inner / name).is_file() for name in _RESULT_FILES)
        return is_labels or is_result or holds_masks(inner.parent)

    found = [file for file in find_images(folder) if not holds_masks(file.parent)]
    files = without_masks(found)
    masks = len(found) - len(files)
    return files, [f"{masks} files are masks of other frames, and no frames"] * bool(
        masks and not labels
    )


def _stills(path: Path, options: ReadOptions) -> Recording:
    folder, fps = path if path.is_dir() else path.parent, options.fps or DEFAULT_FPS
    files, notes = _pictures_in(path, options.labels) if path.is_dir() else ([path], [])
    if not files:
        raise InputError(f"{path} holds neither images nor a bag")
    tell = Decoder(doubts=notes).tell

    def frames() -> Iterator[Frame]:
        for index, file in enumerate(files):
            read = partial(read_rgb, file, options.bit_depth, tell)
            yield Frame(index / fps, index / fps, read, file.relative_to(folder).as_posix())

    return Recording(path.resolve().name, frames, len(files), notes=notes, files=files)


def open_recording(
    path: Path, topic: str | None = None, fps: float | None = None, **more: Any
) -> Recording:
    """The arguments are those of `ReadOptions`."""
    path, options = path.expanduser(), ReadOptions(topic, fps, **more)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if fps is not None and not 0 < fps <= 1000:
        raise InputError(f"--fps must be above 0 and at most 1000, not {fps}")
    if storage_files(path):
        if fps is not None:
            raise InputError(f"{path} is a bag, with its own stamps: leave out --fps")
        return open_camera(Bag(path), options)
    if topic:
        raise InputError(f"{path} is not a bag, so it has no topics: leave out --topic")
    if path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES:
        return _stills(path, options)
    return open_video(path, fps)
