"""The readable frames of a recording, between two times."""

import logging
import math
from collections.abc import Container, Iterator
from dataclasses import dataclass

import numpy as np

from uncert_seg_ros.recordings.labels import Labels, check_same_size
from uncert_seg_ros.recordings.recording import Frame, Recording
from uncert_seg_ros.support.errors import InputError, one_line

log = logging.getLogger(__name__)
_LONGEST_STEP = 2.0  # a gap in a recording is not time spent without an alarm


@dataclass(frozen=True)
class Stretch:
    start: float = 0.0
    end: float = math.inf

    def frames(
        self, recording: Recording, among: Container[int] | None = None
    ) -> Iterator[tuple[int, Frame, np.ndarray, float]]:
        """Each with its number, its picture, and the seconds since the one before.

        Only the numbers that are `among` those given are decoded.
        """
        last, first_fault, unreadable = None, "", []
        for frame in recording.timed(self.start, self.end):
            if among is not None and frame.index not in among:
                continue
            try:
                rgb = frame.read()
            except InputError as error:
                first_fault = first_fault or one_line(error)
                unreadable.append(frame.index)
                continue
            step = 0.0 if last is None else min(frame.time - last, _LONGEST_STEP)
            yield frame.index, frame, rgb, step
            last = frame.time
        if last is None and (among is None or unreadable):
            cause = first_fault or "none lies between --start and --end"
            raise InputError(f"{recording.name} has no usable frame: {cause}")
        if unreadable:
            named = ", ".join(map(str, unreadable[:10]))
            log.warning(
                "%s: left out %d unreadable frames (%s): %s",
                recording.name,
                len(unreadable),
                first_fault,
                named,
            )
        for note in recording.notes:
            log.warning("%s: %s", recording.name, note)

    def labelled(
        self, recording: Recording, labels: Labels
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for index, frame, rgb, _ in self.frames(recording):
            if (truth := labels(index, frame)) is not None:
                check_same_size(truth, rgb, frame.name or str(index))
                yield rgb, truth
        for note in labels.leftovers() if self == Stretch() else ():
            log.warning("%s: %s", recording.name, note)
