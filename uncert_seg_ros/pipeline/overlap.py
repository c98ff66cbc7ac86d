"""Several frames of a recording at once, with the results of one at a time."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any, TypeVar

import cv2
import numpy as np

from uncert_seg_ros.perception.backends.choice import open_backend
from uncert_seg_ros.perception.backends.interface import Backend, BackendSettings
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.segmenter import Outputs, Prepared, Segmenter

Item = TypeVar("Item")
Result = TypeVar("Result")

LANES = 2  # passes at once on a CPU: a second thread in one pass adds under half
_UNDER_WAY = LANES + 1  # one more is being decoded, or judged


def threads_of_a_lane(settings: BackendSettings) -> int:
    """0 if there are too few cores for two passes at once."""
    return (settings.threads or cv2.getNumberOfCPUs()) // LANES  # it knows a container's quota


class SharedSegmenter(Segmenter):
    """Any number of threads may call it, and `lanes` of them are in the network at once."""

    def __init__(self, model: ModelFile, backend: Backend, lanes: int) -> None:
        super().__init__(model, backend)
        self._lanes = threading.Semaphore(lanes)

    @classmethod
    def open(cls, model: ModelFile, settings: BackendSettings) -> "SharedSegmenter":
        """For the most frames a second. `Segmenter.load` gives the shortest time for one."""
        threads = threads_of_a_lane(settings)
        backend = open_backend(model, replace(settings, threads=max(1, threads)))
        return cls(model, backend, LANES if threads and backend.on_cpu else 1)

    def run(self, frame: Prepared) -> Outputs:
        with self._lanes:
            return super().run(frame)


def in_order(
    work: Callable[[Item, Callable[[], object]], Result], items: Iterable[Item]
) -> Iterator[tuple[Item, Result]]:
    """Each item with `work(item, wait_for_turn)`, which runs on other threads, a few at once.

    `wait_for_turn()` returns when the work on all earlier items has ended. `items` is read in
    the caller's thread, a few ahead. An error is raised where a plain loop would raise it.
    """
    pool = ThreadPoolExecutor(_UNDER_WAY, "frame")
    pending: deque[tuple[Item, Future[Result]]] = deque()

    def begin(item: Item) -> None:
        earlier: list[Future[Any]] = [future for _, future in pending]
        pending.append((item, pool.submit(work, item, lambda: wait(earlier))))

    def results(but_last: int) -> Iterator[tuple[Item, Result]]:
        while len(pending) > but_last:
            item, future = pending.popleft()
            yield item, future.result()

    unread = iter(items)
    try:
        while True:
            try:
                begin(next(unread))
            except StopIteration:
                break
            except Exception:
                yield from results(but_last=0)
                raise
            yield from results(but_last=_UNDER_WAY)
        yield from results(but_last=0)
    finally:
        pool.shutdown(cancel_futures=True)


def segmented(
    segmenter: Segmenter, items: Iterable[Item], picture: Callable[[Item], np.ndarray]
) -> Iterator[tuple[Item, Prediction]]:
    return in_order(lambda item, _: segmenter(picture(item)), items)
