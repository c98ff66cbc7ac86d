"""`uncert-seg harvest`: the frames most worth labelling or training on, without near copies."""

import argparse
import io
import zipfile
from argparse import Namespace
from array import array
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from uncert_seg_ros.commands import arguments
from uncert_seg_ros.comparison.stored_drives import read_drives
from uncert_seg_ros.metrics.mask_files import CLASS_FOLDER, HARVEST_FILE, LEGEND_FILE
from uncert_seg_ros.metrics.mask_pairing import drive_folder
from uncert_seg_ros.metrics.masks import BACKGROUND, BLACK, mask_colour
from uncert_seg_ros.odd.frame_statistics import is_near_copy
from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.perception.classes import Colour
from uncert_seg_ros.perception.drawing import colour_labels
from uncert_seg_ros.perception.image_files import write_rgb
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.pipeline.scheduler import in_order
from uncert_seg_ros.recordings.incidents import each_drive
from uncert_seg_ros.recordings.options import ReplayOptions, open_segmenter
from uncert_seg_ros.recordings.recording import Frame, Recording
from uncert_seg_ros.recordings.stretch import Stretch
from uncert_seg_ros.replay.results import Summary
from uncert_seg_ros.replay.sinks import CsvFile
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import DRAFT_PREFIX
from uncert_seg_ros.support.ownership import owned_folder

TEACHER_FILE = "teacher.onnx"
# The classes' names and colours, and what gives a frame's labels.
Labeller = tuple[Sequence[str], Sequence[Colour], Callable[[np.ndarray], np.ndarray]]
_BLOCK = 4096


def _needless_stops(replayed: Sequence[Summary], result: Path, path: Path) -> set[int]:
    """Their frames, in the drive at `path` or else in the only one of its name."""
    name = path.resolve().name
    own = [x for x in replayed if x["path"] == str(path.expanduser().resolve())]
    if len(own := own or [x for x in replayed if x["input"] == name]) != 1:
        raise InputError(f"{result} is not the result of {path}: replay that drive first")
    if own[0]["figures"].get("needless_stops") is None:
        raise InputError(
            f"{result} cannot tell needless stops in {name}: "
            "replay it with odometry and the camera's geometry"
        )
    spans = [stop["frames"] for stop in own[0]["stops"] if stop["needless"]]
    return {frame for span in spans for frame in range(span[0], span[-1] + 1)}


def _candidates(
    recordings: Sequence[Recording],
    stretch: Stretch,
    among: Sequence[Collection[int]] | None,
    segmenter: Segmenter,
    watch: OddWatch,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows of (drive, frame, uncertain fraction, novelty); their descriptors and thumbnails."""
    rows, descriptors, looks, last = array("d"), array("f"), bytearray(), None
    for drive, recording in enumerate(recordings):
        if among and not among[drive]:
            continue
        pictures = stretch.frames(recording, among[drive] if among else None)
        for (index, *_), frame in in_order(lambda x: watch.meter(segmenter(x[2])), pictures):
            is_copy = last is not None and is_near_copy(frame.thumbnail, last)
            if frame.contrast >= watch.settings.min_contrast and not is_copy:
                novelty = watch.novelty(frame)
                rows.extend((drive, index, frame.uncertain_fraction, novelty))
                descriptors.frombytes(frame.descriptor.astype(np.float32).tobytes())
                looks += (last := frame.thumbnail).astype(np.uint8).tobytes()
    if last is None:
        return np.empty((0, 4)), np.empty(0), np.empty(0)
    count = len(rows) // 4
    return (
        np.reshape(rows, (count, 4)),
        np.frombuffer(descriptors, np.float32).reshape(count, -1),
        np.frombuffer(looks, np.uint8).reshape(count, *last.shape),
    )


def _choose(
    rows: np.ndarray, points: np.ndarray, looks: np.ndarray, count: int, varied: bool
) -> list[int]:
    """Greedily, each by its need times its distance from those already chosen."""
    if not len(rows):
        return []
    points -= points.mean(axis=0)
    spread = np.sqrt(np.einsum("ij,ij->j", points, points) / len(points))
    points /= spread + 0.1 * spread.mean() + 1e-9
    lengths, need = np.einsum("ij,ij->i", points, points), np.ones(len(rows))
    if not varied:
        signals = np.nan_to_num(rows[:, 2:])
        need = (signals / (signals.mean(axis=0) + 1e-9)).sum(axis=1) ** 3 + 1e-9
    chosen: list[int] = []
    worth, distances = need, np.full(len(need), np.inf)
    while len(chosen) < count and worth[best := int(worth.argmax())] > 0:
        earlier = (looks[chosen[i : i + _BLOCK]] for i in range(0, len(chosen), _BLOCK))
        if not any(is_near_copy(block, looks[best]).any() for block in earlier):
            chosen.append(best)
            squared = lengths + lengths[best] - 2 * (points @ points[best])
            distances = np.minimum(distances, np.sqrt(np.maximum(squared, 1e-9)))
            worth = need * distances
        distances[best] = worth[best] = 0
    return chosen


class _CvatMasks:
    """CVAT's "Segmentation mask 1.1" archive."""

    def __init__(self, path: Path, labeller: Labeller) -> None:
        self._archive, (classes, colours, self._label) = zipfile.ZipFile(path, "w"), labeller
        self._names: list[str] = []
        self._colours = list(map(mask_colour, colours))
        labels = [(BACKGROUND, BLACK), *zip(classes, self._colours, strict=True)]
        lines = [f"{name}:{','.join(map(str, colour))}::\n" for name, colour in labels]
        self._archive.writestr(LEGEND_FILE, "# label:color_rgb:parts:actions\n" + "".join(lines))

    def draw(self, rgb: np.ndarray) -> bytes:
        png = io.BytesIO()
        Image.fromarray(colour_labels(self._label(rgb), self._colours)).save(png, "PNG")
        return png.getvalue()

    def add(self, name: str, png: bytes) -> None:
        self._archive.writestr(f"{CLASS_FOLDER}/{name}.png", png)
        self._names.append(name)

    def close(self) -> None:
        self._archive.writestr("ImageSets/Segmentation/default.txt", "\n".join(self._names) + "\n")
        self._archive.close()


def _write_frames(
    recording: Recording, wanted: Collection[int], folder: Path, masks: _CvatMasks | None
) -> Iterator[tuple[tuple[int, Frame], bytes]]:
    """Each with its number and its mask."""

    def write(item: tuple[int, Frame]) -> bytes:
        write_rgb(folder / f"{item[0]:06d}.png", rgb := item[1].read())
        return masks.draw(rgb) if masks else b""

    folder.mkdir(parents=True)
    frames = enumerate(islice(recording.frames(), max(wanted, default=-1) + 1))
    return in_order(write, (item for item in frames if item[0] in wanted))


def harvest(
    paths: Sequence[Path],
    out: Path,
    options: ReplayOptions,
    count: int,
    varied: bool,
    stretch: Stretch,
    teacher: Labeller | None = None,
    among: Sequence[Collection[int]] | None = None,
) -> int:
    """Returns how many frames were written: fewer than `count` if the rest are near copies.

    `among` has, for each drive, the only frames that are looked at.
    """
    parameters = Parameters.of(options.parameters)
    recordings = list(map(options.open, each_drive(paths)))
    if any(out.resolve() in file.resolve().parents for r in recordings for file in r.files):
        raise InputError(f"--out {out} holds frames of the input: name another folder")
    # Masks are drawn for these frames elsewhere, so even an untouched harvest is somebody's work.
    if any(not x.name.startswith(DRAFT_PREFIX) for x in out.glob("*")) and not options.overwrite:
        raise InputError(f"{out} already holds other files: name a new folder, or give --overwrite")
    with owned_folder(out, "harvest", options.overwrite) as folder, ExitStack() as stack:
        segmenter = open_segmenter(parameters)
        watch, info = OddWatch(segmenter.model, parameters.monitor), segmenter.model.info
        rows, descriptors, looks = _candidates(recordings, stretch, among, segmenter, watch)
        chosen = rows[_choose(rows, descriptors, looks, count, varied)].tolist()
        titles = ("image", "input", "frame", "stamp", "uncertain_fraction", "novelty")
        table = stack.enter_context(closing(CsvFile(folder / HARVEST_FILE, titles)))
        own: Labeller = info.class_names, info.class_colours, lambda rgb: segmenter(rgb).labels
        masks = None
        if options.masks:
            masks = stack.enter_context(
                closing(_CvatMasks(folder / "cvat_masks.zip", teacher or own))
            )
        for drive, recording in enumerate(recordings):
            wanted = {int(index): figures for of, index, *figures in chosen if of == drive}
            # One folder a drive, which is how training splits its data.
            stem = drive_folder(drive, recording.name)
            written = _write_frames(recording, wanted, folder / "images" / stem, masks)
            for (index, frame), mask in written:
                name = f"{stem}/{index:06d}"
                table.write(
                    f"images/{name}.png", recording.name, index, frame.stamp, *wanted[index]
                )
                if masks:
                    masks.add(name, mask)
    return len(chosen)


def teacher_of(path: Path) -> Labeller:
    """`path` is a run that trained a teacher, or any model file."""
    file = path / TEACHER_FILE if path.is_dir() else path
    if path.is_dir() and not file.is_file():
        raise InputError(
            f"{path} has no {TEACHER_FILE}: its recipe trains no teacher, or it is unfinished"
        )
    segmenter = Segmenter.load(file)
    info = segmenter.model.info
    return info.class_names, info.class_colours, lambda rgb: segmenter(rgb).labels


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.drives_in(parser, "a new folder")
    parser.add_argument(
        "--count", type=arguments.between(int, 1, 100_000), default=200, help="the most frames"
    )
    parser.add_argument(
        "--needless-stops",
        type=Path,
        metavar="RESULT",
        help="only the frames of that replay's needless stops",
    )
    parser.add_argument("--varied", action="store_true", help="pick by variety alone")
    parser.add_argument("--masks", action="store_true", help="also write masks that CVAT imports")
    parser.add_argument(
        "--teacher", type=Path, metavar="RUN", help="a training run whose teacher draws the --masks"
    )
    arguments.stretch_options(parser)


def run(args: Namespace) -> None:
    if args.teacher and not args.masks:
        raise InputError("--teacher needs --masks")
    stretch, teacher = Stretch(args.start, args.end), args.teacher and teacher_of(args.teacher)
    among = None
    if result := args.needless_stops:
        replayed = [drive.summary for drive in read_drives(result)[0] if drive.summary]
        among = [_needless_stops(replayed, result, path) for path in each_drive(args.inputs)]
        if not any(among):
            raise InputError(f"{result} has no needless stop in these drives")
    count = harvest(
        args.inputs,
        args.out,
        arguments.given_options(args),
        args.count,
        args.varied,
        stretch,
        teacher,
        among,
    )
    rest = "; the others are blank or near copies" if count < args.count else ""
    print(f"{count} frames in {args.out / 'images'}{rest}")
