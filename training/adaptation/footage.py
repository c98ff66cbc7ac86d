"""One pass over the footage: the frames to learn from, and the stretches that are held back."""

import logging
import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from uncert_seg_ros.calibration.fitting import MIN_DISTINCT_FRAMES
from uncert_seg_ros.odd.frame_statistics import is_near_copy, thumbnail
from uncert_seg_ros.odd.signals.featureless import contrast
from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.model_file import ModelInfo
from uncert_seg_ros.perception.scaling import scale_image, scale_nearest
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.labels import NO_MATCH, check_same_size
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.replay.fleet import check_labels
from uncert_seg_ros.support.errors import InputError, one_line

log = logging.getLogger(__name__)
_MOST_BYTES = {False: 300_000_000, True: 120_000_000}  # of frames without labels, and with them
_HELD_SHARE, _LEAST_HELD_FRAMES, _MOST_HELD_FRAMES = 0.2, 30, 600
_MOST_STRETCHES, _GOOD_STRETCH = 4, 60  # frames
_GAP = 0.25  # of a stretch's length on each side of it: these frames are too like its own


@dataclass(frozen=True)
class Picked:
    drive: int
    index: int  # in its recording
    time: float
    rgb: np.ndarray  # at the network's size
    labels: np.ndarray | None


@dataclass(frozen=True)
class HeldBack:
    drive: int
    name: str
    start: float
    end: float
    labelled_frames: int

    def holds(self, frame: Picked, gap: float = 0) -> bool:
        more = gap * (self.end - self.start)
        return frame.drive == self.drive and self.start - more <= frame.time <= self.end + more


@dataclass(frozen=True)
class SiteFootage:
    frames: list[Picked]  # none of them is held back
    held_back: list[HeldBack]
    seconds: float


@dataclass
class _EvenSample:
    """Every nth of the frames that it is offered, with n as large as its memory needs."""

    most_bytes: int
    frames: list[Picked] = field(default_factory=list)
    _offered: int = -1
    _gap: int = 1

    def wants_next(self) -> bool:
        self._offered += 1
        return self._offered % self._gap == 0

    def add(self, frame: Picked) -> None:
        self.frames.append(frame)
        if len(self.frames) * frame.rgb.nbytes > self.most_bytes:
            self.frames, self._gap = self.frames[::2], 2 * self._gap


class _Reader:
    def __init__(self, options: ReplayOptions, info: ModelInfo, in_fleet: bool) -> None:
        self._options, self._info, self._in_fleet = options, info, in_fleet
        self._least_contrast = Parameters.of(options.parameters).monitor.min_contrast
        self.samples = {labelled: _EvenSample(most) for labelled, most in _MOST_BYTES.items()}
        self.times: list[Sequence[float]] = []
        self.names: list[str] = []

    def read(self, path: Path) -> None:
        options, info, drive = self._options, self._info, len(self.times)
        recording, times, faults, last = options.open(path), array("d"), [], None
        labels = options.open_labels(
            recording, info.class_names, info.class_colours, self._in_fleet
        )
        for frame in recording.timed(options.start, options.end):
            index, time = frame.index, frame.time
            truth = labels(index, frame) if labels else None
            times.append(time)
            if truth is not None and (truth == VOID_ID).all():
                truth = None
            if not (sample := self.samples[truth is not None]).wants_next():
                continue
            try:
                rgb = frame.read()
            except InputError as error:
                faults.append(one_line(error))
                continue
            size = info.network_size((rgb.shape[0], rgb.shape[1]))
            if truth is None:
                look = thumbnail(rgb)
                if contrast(look) < self._least_contrast or (
                    last is not None and is_near_copy(look, last)
                ):
                    continue
                last = look
            else:
                check_same_size(truth, rgb, frame.name or str(index))
                truth = scale_nearest(truth, size)
            sample.add(Picked(drive, index, time, scale_image(rgb, size), truth))
        if not times:
            cause = "; ".join(recording.notes) or "none lies between --start and --end"
            raise InputError(f"{recording.name} has no usable frame: {cause}")
        notes = [f"{len(faults)} frames are unreadable: {fault}" for fault in faults[:1]]
        if labels and (options.start, options.end) == (0, math.inf):
            notes += [note for note in labels.leftovers() if "frames have no mask" not in note]
        for note in (*notes, *recording.notes):
            log.warning("%s: %s", recording.name, note)
        self.times.append(times)
        self.names.append(recording.name)


def _classes(frame: Picked) -> set[int]:
    return set(np.unique(np.asarray(frame.labels)).tolist()) - {VOID_ID}


def hold_back(
    times: Sequence[Sequence[float]], names: Sequence[str], labelled: Sequence[Picked]
) -> list[HeldBack]:
    """About a fifth of the frames, in a few whole stretches that are spread over the footage.

    If they can, they take some labels but no more than a quarter. They never take a class away.
    """
    total = sum(map(len, times))
    frames = np.clip(_HELD_SHARE * total, min(_LEAST_HELD_FRAMES, total / 3), _MOST_HELD_FRAMES)
    count = int(np.clip(frames // _GOOD_STRETCH, 1, _MOST_STRETCHES))
    count = max(count, round(frames / max(map(len, times))))  # short drives are held back whole
    stretches = []
    for drive, own in enumerate(times):
        for part in np.array_split(own, np.clip(round(len(own) * count / frames), 1, len(own))):
            bare = HeldBack(drive, names[drive], float(part[0]), float(part[-1]), 0)
            stretches.append(replace(bare, labelled_frames=sum(map(bare.holds, labelled))))
    shown = [(frame, _classes(frame)) for frame in labelled]
    every_class = set().union(*(classes for _, classes in shown))
    held: list[HeldBack] = []

    def cost(stretch: HeldBack) -> tuple[bool, bool, bool]:
        left = [c for frame, c in shown if not any(x.holds(frame) for x in (*held, stretch))]
        loses_a_class = set().union(*left) != every_class
        return loses_a_class, 4 * len(left) < 3 * len(labelled), not stretch.labelled_frames

    for group in np.array_split(np.arange(len(stretches)), min(count, len(stretches))):
        # Of equals the last is taken, which has training frames on one side only.
        best = min((stretches[i] for i in group[::-1]), key=cost)
        held += [] if cost(best)[0] else [best]
    if not held:
        raise InputError(
            "every stretch of the footage holds labels that training needs, so none can be held "
            "back to check the result: give more footage, with or without labels"
        )
    return held


def read_footage(paths: Sequence[Path], options: ReplayOptions, info: ModelInfo) -> SiteFootage:
    if len(paths) > 1 and options.labels and Path(options.labels).exists():
        check_labels(paths, Path(options.labels))
    reader = _Reader(options, info, in_fleet=len(paths) > 1)
    for path in paths:
        reader.read(path)
    unlabelled, labelled = (reader.samples[kind].frames for kind in (False, True))
    if options.labels and not labelled:
        raise InputError(NO_MATCH)
    held = hold_back(reader.times, reader.names, labelled)
    frames = [x for x in labelled if not any(stretch.holds(x) for stretch in held)]
    frames += [x for x in unlabelled if not any(stretch.holds(x, _GAP) for stretch in held)]
    if len(frames) < MIN_DISTINCT_FRAMES:
        raise InputError(
            f"adapting needs {MIN_DISTINCT_FRAMES} frames that differ from each other, besides "
            f"those that are held back, and this footage has {len(frames)}: give a longer drive"
        )
    frames.sort(key=lambda frame: (frame.drive, frame.index))
    return SiteFootage(frames, held, sum(own[-1] - own[0] for own in reader.times))
